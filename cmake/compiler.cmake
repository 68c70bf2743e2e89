if(PROJECT_IS_TOP_LEVEL AND NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
  find_program(CCACHE ccache)
  if(CCACHE)
    set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
  endif()
endif()

# Designated initializers leave out members on purpose, which -Wextra would report.
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-missing-field-initializers)
# g++ 12 reports overlaps that are not there when it inlines std::string's operator+.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)

# Otherwise g++ clears a struct of a hundred bytes with `rep stos`, which is slow to start.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_compile_options($<$<CONFIG:Release>:-mstringop-strategy=libcall>)
endif()

if(ONCEGUARD_WARNINGS_AS_ERRORS)
  add_compile_options(-Werror)
endif()

if(ONCEGUARD_SANITIZERS)
  add_compile_options(-fsanitize=${ONCEGUARD_SANITIZERS} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${ONCEGUARD_SANITIZERS})
  # Asio uses fences that ThreadSanitizer does not model, and g++ says so at each of them.
  add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-tsan>)
endif()
