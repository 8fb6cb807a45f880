cmake_minimum_required(VERSION 3.25)
file(STRINGS include/encoding/core/version.hpp version REGEX "version = ")
string(REGEX MATCH "[0-9][0-9.]+" version "${version}")
project(encoding
  VERSION ${version}
  DESCRIPTION "A header-only C++20 library for training and running segmentation networks"
  LANGUAGES CXX)

option(ENCODING_CPU "Build the CPU back end, which needs oneDNN" ON)
set(cuda_by_default ON)
if(DEFINED ENV{ENCODING_CUDA})
  set(cuda_by_default $ENV{ENCODING_CUDA})
endif()
option(ENCODING_CUDA "Use CUDA where the toolkit, cuDNN and NCCL are found" ${cuda_by_default})
option(ENCODING_MPI "Use MPI where it is found" ON)
set(ENCODING_ARCH native CACHE STRING
  "The processor for encoding::cpu: native, x86-64-v3 (any with AVX2), or empty for no -march")

# The oneDNN that cmake/setup.sh installed, here or, for a project that fetches a copy of this one,
# in the checkout that was last set up.
set(user_cache "$ENV{HOME}/.cache")
if(DEFINED ENV{XDG_CACHE_HOME})
  set(user_cache "$ENV{XDG_CACHE_HOME}")
endif()
foreach(folder IN ITEMS "${PROJECT_SOURCE_DIR}/.deps/dnnl" "${user_cache}/encoding/dnnl")
  if(NOT DEFINED DNNL_ROOT AND NOT DEFINED ENV{DNNL_ROOT} AND EXISTS "${folder}/lib/libdnnl.so")
    file(REAL_PATH "${folder}" DNNL_ROOT)
  endif()
  if(PROJECT_IS_TOP_LEVEL)
    break()  # A checkout never depends on another.
  endif()
endforeach()

include(cmake/dependencies.cmake)
include(cmake/library.cmake)
include(cmake/precompiled.cmake)

if(PROJECT_IS_TOP_LEVEL)
  include(cmake/checkout.cmake)
  include(cmake/cuda.cmake)
  include(cmake/programs.cmake)
  include(cmake/package.cmake)
  enable_testing()
  add_subdirectory(tests)
else()
  encoding_add_precompiled("${PROJECT_SOURCE_DIR}/include")
  encoding_warn_if_unoptimised()
endif()
