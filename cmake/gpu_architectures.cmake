# Chooses the GPUs that the checkout's programs are compiled for, unless the user has: those in this
# machine, or with none, ENCODING_DEFAULT_GPUS. Then ENCODING_NO_GPU is set. If nvcc knows none of
# this machine's, encoding_cuda_MISSING says so.

# sm_80's code also runs on sm_86 to sm_89. Dependent launch needs code compiled for sm_90, whose
# PTX serves all later GPUs.
set(ENCODING_DEFAULT_GPUS "75-real;80-real;90" CACHE STRING
  "CUDA architectures for a build on a machine without a GPU")

if(NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
  set(CMAKE_CUDA_COMPILER "${CUDAToolkit_NVCC_EXECUTABLE}")
endif()

block(PROPAGATE CMAKE_CUDA_ARCHITECTURES ENCODING_NO_GPU encoding_cuda_MISSING)
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
    OUTPUT_VARIABLE present ERROR_QUIET TIMEOUT 30 RESULT_VARIABLE failed)
  if(CMAKE_CUDA_ARCHITECTURES)
    # The user has chosen.
  elseif(NOT "$ENV{CUDAARCHS}" STREQUAL "")
    set(CMAKE_CUDA_ARCHITECTURES "$ENV{CUDAARCHS}")
  elseif(failed OR NOT present MATCHES "^([0-9]+\\.[0-9]\n)+$")
    set(CMAKE_CUDA_ARCHITECTURES ${ENCODING_DEFAULT_GPUS})
    set(ENCODING_NO_GPU ON)
  else()
    set(nvcc ${CMAKE_CUDA_COMPILER})
    if(NOT nvcc)
      separate_arguments(nvcc NATIVE_COMMAND "$ENV{CUDACXX}")
    endif()
    execute_process(COMMAND ${nvcc} --list-gpu-code OUTPUT_VARIABLE known ERROR_QUIET)
    string(REGEX MATCHALL "[0-9]+" known "${known}")
    string(REPLACE . "" present "${present}")
    string(REGEX MATCHALL "[0-9]+" present "${present}")
    list(REMOVE_DUPLICATES present)

    set(CMAKE_CUDA_ARCHITECTURES "")
    set(unknown "")
    foreach(gpu IN LISTS present)
      if(gpu IN_LIST known)
        list(APPEND CMAKE_CUDA_ARCHITECTURES ${gpu})
      else()
        list(APPEND unknown sm_${gpu})
      endif()
    endforeach()
    list(JOIN unknown " and " unknown)
    list(JOIN known ", " known)
    if(NOT CMAKE_CUDA_ARCHITECTURES)
      set(encoding_cuda_MISSING "an nvcc for this machine's ${unknown} (${nvcc} knows ${known}). \
Set CUDAToolkit_ROOT to another toolkit in a new build folder, or CUDAARCHS to build for other GPUs")
    elseif(unknown)
      message(WARNING "${nvcc} does not know this machine's ${unknown}, so the programs are built "
        "for its other GPUs. Choose those with CUDA_VISIBLE_DEVICES when you run them.")
    endif()
  endif()
endblock()
