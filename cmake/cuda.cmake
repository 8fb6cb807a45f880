# Turns on nvcc for the checkout's own programs, if the toolkit, cuDNN and NCCL were found.

if(NOT TARGET encoding::cuda)
  return()
endif()

set(CMAKE_CUDA_RUNTIME_LIBRARY None)  # encoding::cuda links it.
set(CMAKE_CUDA_FLAGS_RELEASE "-O2 -DNDEBUG" CACHE STRING "nvcc's flags in a Release build")
set(CMAKE_CUDA_COMPILER_LAUNCHER ${CMAKE_CXX_COMPILER_LAUNCHER})
enable_language(CUDA)

if(CMAKE_COMPILE_WARNING_AS_ERROR)
  add_compile_options($<$<COMPILE_LANGUAGE:CUDA>:-Xptxas=--warn-on-spills,--warning-as-error>)
endif()

# encoding_add_cuda_objects(TARGET SOURCE...) keeps .cu files apart from the CPU's flags.
function(encoding_add_cuda_objects target)
  add_library(${target} OBJECT EXCLUDE_FROM_ALL ${ARGN})
  target_link_libraries(${target} PUBLIC encoding::cuda encoding::io)
endfunction()
