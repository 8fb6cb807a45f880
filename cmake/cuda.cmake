# Turns on nvcc for the checkout's own programs, if the toolkit, cuDNN and NCCL were found.

if(NOT TARGET encoding::cuda)
  return()
endif()
if(NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
  set(CMAKE_CUDA_COMPILER "${CUDAToolkit_NVCC_EXECUTABLE}")
endif()

# Code for the GPUs that are here. With none, sm_90 and PTX for sm_75 and up, which one pass of the
# compiler gives, since no kernel uses anything newer.
set(ENCODING_CUDA_CODE "")
if(NOT CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES OFF)
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
    OUTPUT_VARIABLE present ERROR_QUIET TIMEOUT 30 RESULT_VARIABLE failed)
  if(NOT failed AND present MATCHES "^([0-9]+\\.[0-9]\n)+$")
    string(REPLACE . "" present "${present}")
    string(REGEX MATCHALL "[0-9]+" CMAKE_CUDA_ARCHITECTURES "${present}")
    list(REMOVE_DUPLICATES CMAKE_CUDA_ARCHITECTURES)
  else()
    set(ENCODING_CUDA_CODE "--generate-code=arch=compute_75,code=[sm_90,compute_75]")
  endif()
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
  target_compile_options(${target} PRIVATE ${ENCODING_CUDA_CODE})
endfunction()
