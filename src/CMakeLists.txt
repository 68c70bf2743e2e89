# One target a layer, made of every source in its folder. A layer may use only those that it names here.
function(onceguard_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "ABOVE;USES")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
  add_library(onceguard_${name} STATIC ${sources})
  target_include_directories(onceguard_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
  list(TRANSFORM layer_ABOVE PREPEND onceguard_)
  target_link_libraries(onceguard_${name} PUBLIC ${layer_ABOVE} PRIVATE fmt::fmt ${layer_USES})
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
  # A tenth of a request's time goes to glibc's allocator. The sanitizers bring their own.
  if(NOT ONCEGUARD_SANITIZERS)
    target_link_libraries(onceguard_cli PRIVATE PkgConfig::jemalloc)
  endif()
  onceguard_embed(onceguard_cli cli starter cli/starter.yaml)
endif()
