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
