# How the checkout's own programs and tests are compiled. None of it reaches the library's users.

foreach(component IN ITEMS cpu io cli)
  if(encoding_${component}_MISSING)
    message(FATAL_ERROR
      "Not found: ${encoding_${component}_MISSING}. cmake/setup.sh installs what is missing.")
  endif()
endforeach()
list(TRANSFORM ENCODING_COMPONENTS PREPEND encoding:: OUTPUT_VARIABLE ENCODING_TARGETS)
list(REMOVE_ITEM ENCODING_TARGETS encoding::cuda)  # Only what has a .cu file links it.
if(NOT TARGET encoding::cpu AND NOT TARGET encoding::cuda)
  message(FATAL_ERROR "ENCODING_CPU is off, and CUDA is off or lacks: ${encoding_cuda_MISSING}")
endif()

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Release, RelWithDebInfo, Debug or None" FORCE)
endif()
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

set(options -Wall -Wextra -Wpedantic -Wshadow
  "-fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=")
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  list(APPEND options -Wno-restrict)  # False alarms on "text" + string: GCC bug 105651.
elseif(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  list(APPEND options -Wno-deprecated-declarations)  # False alarms in GCC 12's stable_sort.
endif()

set(ENCODING_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined or thread")
if(ENCODING_SANITIZE)
  list(APPEND options -fsanitize=${ENCODING_SANITIZE} -fno-sanitize-recover=all
    -fno-omit-frame-pointer -g1)
  add_link_options(-fsanitize=${ENCODING_SANITIZE})
endif()
add_compile_definitions(ENCODING_ALLOW_UNOPTIMISED)  # Many tests are, on purpose.
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${options}>")

# With paths made relative, all checkouts on a machine share one cache.
find_program(ENCODING_CCACHE ccache)
if(ENCODING_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER env "CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}" ${ENCODING_CCACHE})
endif()

# Unoptimised and sanitized builds are of a few tests, which use too little of it to repay it.
encoding_add_precompiled("${PROJECT_SOURCE_DIR}/include")
if(CMAKE_BUILD_TYPE STREQUAL Release AND NOT ENCODING_SANITIZE)
  list(TRANSFORM ENCODING_TARGETS REPLACE "^encoding::cpu$" encoding::cpu_precompiled)
endif()
