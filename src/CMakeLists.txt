# Fails the build if a file of the layer includes a header of a layer that the target does not link, directly or not.
function(onceguard_check_layer target name)
  set(allowed ${name})
  get_target_property(linked ${target} LINK_LIBRARIES)
  list(FILTER linked INCLUDE REGEX "^onceguard_")
  foreach(lower IN LISTS linked)
    get_target_property(reached ${lower} ONCEGUARD_LAYERS)
    list(APPEND allowed ${reached})
  endforeach()
  list(REMOVE_DUPLICATES allowed)
  set_target_properties(${target} PROPERTIES ONCEGUARD_LAYERS "${allowed}")

  set(script ${PROJECT_SOURCE_DIR}/cmake/check_layer.cmake)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${name}/*.cpp ${name}/*.h)
  list(JOIN allowed , allowed)
  add_custom_command(
    OUTPUT ${name}.checked
    COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}/${name} -DALLOWED=${allowed} -P ${script}
    COMMAND ${CMAKE_COMMAND} -E touch ${name}.checked
    DEPENDS ${files} ${script}
    COMMENT "Checking the includes of ${name}")
  target_sources(${target} PRIVATE ${name}.checked)
endfunction()

# One target a layer, made of every source in its folder. A layer may use only those that it names here.
function(onceguard_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "ABOVE;USES")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
  add_library(onceguard_${name} STATIC ${sources})
  target_include_directories(onceguard_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
  list(TRANSFORM layer_ABOVE PREPEND onceguard_)
  target_link_libraries(onceguard_${name} PUBLIC ${layer_ABOVE} PRIVATE fmt::fmt ${layer_USES})
  onceguard_check_layer(onceguard_${name} ${name})
  onceguard_precompile(onceguard_${name} onceguard_core)
endfunction()

# Defines the string views onceguard::NAMESPACE::NAME_text and NAME_sha1, from a file.
function(onceguard_embed target NAMESPACE NAME file)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} TEXT)
  string(SHA1 SHA1 "${TEXT}")
  configure_file(${PROJECT_SOURCE_DIR}/cmake/embedded.cpp.in ${NAME}_text.cpp @ONLY)
  target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${NAME}_text.cpp)
endfunction()

onceguard_layer(core USES OpenSSL::Crypto)
onceguard_layer(net ABOVE core USES Boost::headers OpenSSL::SSL Threads::Threads)
onceguard_layer(stores ABOVE core net USES Boost::headers PkgConfig::hiredis SQLite::SQLite3 Threads::Threads)
onceguard_layer(runtime ABOVE core USES OpenSSL::Crypto)
onceguard_layer(http ABOVE runtime USES Boost::json OpenSSL::Crypto cpp-jwt::cpp-jwt EXPAT::EXPAT ZLIB::ZLIB)
onceguard_layer(config ABOVE http stores USES yaml-cpp::yaml-cpp)

onceguard_embed(onceguard_stores stores::redis script stores/redis/scripts/transition.lua)

# Shared, so that a user's build needs none of our dependencies and their versions cannot clash with ours.
file(GLOB library_sources CONFIGURE_DEPENDS library/*.cpp)
add_library(onceguard SHARED ${library_sources})
add_library(onceguard::onceguard ALIAS onceguard)
set_target_properties(onceguard PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_compile_features(onceguard PUBLIC cxx_std_20)
target_include_directories(onceguard PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(onceguard PRIVATE onceguard_config fmt::fmt yaml-cpp::yaml-cpp Threads::Threads)
onceguard_check_layer(onceguard library)
onceguard_precompile(onceguard onceguard_core)
target_link_options(onceguard PRIVATE LINKER:--exclude-libs,ALL)

if(ONCEGUARD_BUILD_GATEWAY)
  onceguard_layer(gateway ABOVE config USES Boost::headers)
  onceguard_layer(admin ABOVE gateway USES Boost::json OpenSSL::Crypto PkgConfig::prometheus)
  onceguard_embed(onceguard_admin admin page admin/page.html)

  file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cpp)
  add_executable(onceguard_cli ${cli_sources})
  set_target_properties(onceguard_cli PROPERTIES OUTPUT_NAME onceguard)
  target_compile_definitions(onceguard_cli PRIVATE ONCEGUARD_VERSION="${PROJECT_VERSION}")
  target_link_libraries(onceguard_cli PRIVATE onceguard_admin Boost::json CLI11::CLI11 fmt::fmt spdlog::spdlog)
  onceguard_check_layer(onceguard_cli cli)
  # A tenth of a request's time goes to glibc's allocator. The sanitizers bring their own.
  if(NOT ONCEGUARD_SANITIZERS)
    target_link_libraries(onceguard_cli PRIVATE PkgConfig::jemalloc)
  endif()
  onceguard_embed(onceguard_cli cli starter cli/starter.yaml)
endif()
