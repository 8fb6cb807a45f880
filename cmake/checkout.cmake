# How the checkout's own programs and tests are compiled. None of it reaches the library's users.

foreach(component IN ITEMS cpu io)
  if(encoding_${component}_MISSING)
    message(FATAL_ERROR
      "Not found: ${encoding_${component}_MISSING}. cmake/setup.sh installs what is missing.")
  endif()
endforeach()
list(TRANSFORM ENCODING_COMPONENTS PREPEND encoding:: OUTPUT_VARIABLE ENCODING_TARGETS)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Release, RelWithDebInfo, Debug or None" FORCE)
endif()
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers
  "-fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=")
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  add_compile_options(-Wno-restrict)  # False alarms on "text" + string: GCC bug 105651.
endif()

set(ENCODING_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined or thread")
if(ENCODING_SANITIZE)
  add_compile_options(-fsanitize=${ENCODING_SANITIZE} -fno-sanitize-recover=all
    -fno-omit-frame-pointer -g1)
  add_link_options(-fsanitize=${ENCODING_SANITIZE})
endif()

# With paths made relative, all checkouts on a machine share one cache.
find_program(ENCODING_CCACHE ccache)
if(ENCODING_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER env "CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}" ${ENCODING_CCACHE})
endif()
