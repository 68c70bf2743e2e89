# Copy this folder anywhere, then:
#   cmake -B build -DCMAKE_PREFIX_PATH=WHERE_ONCEGUARD_IS_INSTALLED && cmake --build build && ctest --test-dir build
cmake_minimum_required(VERSION 3.25)
project(onceguard_examples LANGUAGES CXX)
enable_testing()

if(NOT TARGET onceguard::onceguard)
  find_package(onceguard REQUIRED)
endif()
find_package(Threads REQUIRED)

function(example name)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE onceguard::onceguard Threads::Threads ${ARGN})
endfunction()

# Each takes a store's URL, `memory` by default, and exits non-zero if an outcome is not the one that it expects.
foreach(name tour no_repeat_submit repeat_submit dul_and_dcl idempotent redis_lock)
  example(${name})
  add_test(NAME example.${name} COMMAND ${name})
endforeach()

# The rest are built where their libraries are installed.
find_package(Boost 1.81 CONFIG QUIET)
if(Boost_FOUND)
  example(coroutine Boost::headers)
  add_test(NAME example.coroutine COMMAND coroutine)
  example(beast_server Boost::headers)
endif()

find_package(SQLite3 QUIET)
if(SQLite3_FOUND)
  example(consumer SQLite::SQLite3)
endif()

find_package(PkgConfig QUIET)
if(PkgConfig_FOUND)
  pkg_check_modules(httplib QUIET IMPORTED_TARGET cpp-httplib)
endif()
if(httplib_FOUND)
  example(httplib_server PkgConfig::httplib)
endif()
