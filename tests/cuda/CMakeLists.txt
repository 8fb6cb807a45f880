#   target               CTest name     runs
#   tests-cuda-emulated  cuda/emulated  operations and the back end, emulated, under ASan
#   tests-cuda-parity    cuda/parity    whole networks, emulated; only in the full run
#   tests-cuda-gpu       cuda/gpu       both of those on a GPU, if there is one
#   tests-cuda-step      cuda/step      counts the launches and graphs of the headline step
#   tests-cuda-plans     cuda/plans     the real cuDNN, planning for an H100, an RTX 3090 and a T4
#                        cuda/configure  CMake, with stand-ins for nvidia-smi and an old cuDNN

add_custom_target(cuda-tests)
add_dependencies(all-tests cuda-tests)

add_library(cuda-test-support INTERFACE)
target_include_directories(cuda-test-support INTERFACE ..)
target_include_directories(cuda-test-support SYSTEM INTERFACE ${ENCODING_DOCTEST_INCLUDE_DIR})
target_compile_definitions(cuda-test-support INTERFACE DOCTEST_CONFIG_SUPER_FAST_ASSERTS
  ENCODING_TESTS_DIR="${PROJECT_SOURCE_DIR}/tests" ENCODING_TEST_BACKEND_HEADER="cuda/backend.hpp")
target_compile_options(cuda-test-support INTERFACE
  $<$<COMPILE_LANGUAGE:CXX>:-Wno-missing-field-initializers>)
target_link_libraries(cuda-test-support INTERFACE encoding::io)

function(encoding_add_cuda_test name group)
  encoding_add_test(cuda/${name} tests-cuda-${name})
  if(group STREQUAL full AND NOT DEFINED ENV{ENCODING_FULL_TESTS})
    set_tests_properties(cuda/${name} PROPERTIES DISABLED ON)
  else()
    add_dependencies(cuda-tests tests-cuda-${name})
  endif()
endfunction()

# The sources as one unit, so that each kernel is compiled once.
function(encoding_join_sources file)
  list(TRANSFORM ARGN REPLACE "(.+)" "#include \"\\1\"\n")
  list(JOIN ARGN "" text)
  file(CONFIGURE OUTPUT ${file} CONTENT "${text}")
endfunction()

file(GLOB shared CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}/tests"
  ../ops/*_test.cpp ../*/ops/*_test.cpp)
list(APPEND shared cuda/backend_test.cpp cuda/products_test.cpp cuda/switches_test.cpp)

add_executable(tests-cuda-plans EXCLUDE_FROM_ALL plans_test.cpp $<TARGET_OBJECTS:test-main>)
target_link_libraries(tests-cuda-plans PRIVATE cuda-test-support encoding::cuda)
target_compile_options(tests-cuda-plans PRIVATE -O0)
encoding_add_cuda_test(plans quick)

add_library(gpu-main OBJECT EXCLUDE_FROM_ALL gpu_main.cpp)
target_link_libraries(gpu-main PUBLIC cuda-test-support encoding::cuda)
target_compile_options(gpu-main PRIVATE -O0)
encoding_join_sources(gpu.cu ${shared})
add_executable(tests-cuda-gpu EXCLUDE_FROM_ALL "${CMAKE_CURRENT_BINARY_DIR}/gpu.cu")
# With no GPU to run them on, the programs already show that nvcc takes whole networks.
if(NOT ENCODING_NO_GPU OR DEFINED ENV{ENCODING_FULL_TESTS})
  encoding_join_sources(gpu_parity.cu cuda/parity_test.cpp)
  target_sources(tests-cuda-gpu PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/gpu_parity.cu")
  add_dependencies(cuda-tests bench-gpu_step)
endif()
target_link_libraries(tests-cuda-gpu PRIVATE gpu-main)
if(ENCODING_NO_GPU)  # The oldest GPU shows that the kernels need nothing newer.
  set_target_properties(tests-cuda-gpu PROPERTIES CUDA_ARCHITECTURES OFF)
  target_compile_options(tests-cuda-gpu PRIVATE -arch=sm_75)
endif()
encoding_add_cuda_test(gpu quick)
if(TARGET encoding::cpu)  # It expects the build to fall back on that.
  encoding_add_test(cuda/configure bash tests/cuda/configure.sh "${PROJECT_BINARY_DIR}")
endif()

# The stand-in for cuDNN multiplies with oneDNN, and threads switch stacks in x86-64 assembly.
if(NOT TARGET encoding::cpu OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  return()
endif()

add_library(emulation INTERFACE)
target_include_directories(emulation INTERFACE emulator)
target_include_directories(emulation SYSTEM INTERFACE
  $<TARGET_PROPERTY:encoding::cuda_dependencies,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_definitions(emulation INTERFACE ENCODING_EMULATED_DEVICE)
target_link_libraries(emulation INTERFACE cuda-test-support encoding::cpu)

set(emulator emulator/cudnn.cpp emulator/nccl.cpp emulator/runtime.cpp emulator/simt.cpp)
list(TRANSFORM emulator PREPEND cuda/ OUTPUT_VARIABLE joined)
encoding_join_sources(emulated.cc ${shared} cuda/emulator_test.cpp cuda/machines_test.cpp
  cuda/engines_test.cpp cuda/step_graphs_test.cpp)
encoding_join_sources(emulator.cc ${joined})
add_executable(tests-cuda-emulated EXCLUDE_FROM_ALL "${CMAKE_CURRENT_BINARY_DIR}/emulated.cc")
add_executable(tests-cuda-parity EXCLUDE_FROM_ALL parity_test.cpp)
add_executable(tests-cuda-step EXCLUDE_FROM_ALL step_test.cpp)
foreach(name IN ITEMS emulated parity step)
  target_sources(tests-cuda-${name} PRIVATE
    "${CMAKE_CURRENT_BINARY_DIR}/emulator.cc" $<TARGET_OBJECTS:test-main>)
  target_link_libraries(tests-cuda-${name} PRIVATE emulation)
endforeach()
target_compile_options(tests-cuda-parity PRIVATE -O1)
encoding_add_cuda_test(parity full)
if(DEFINED ENV{ENCODING_FULL_TESTS})
  # The one network that has all the layers which the switches are about.
  encoding_add_test(cuda/parity-switches env ENCODING_CUDA_SWITCHES=all=1
    bash tests/cuda/emulate.sh $<TARGET_FILE:tests-cuda-parity> --test-case=*deeplab-resnest50)
endif()
target_compile_options(tests-cuda-step PRIVATE -O0)
encoding_add_cuda_test(step quick)

set(sanitizers -fsanitize=address,alignment -fno-sanitize-recover=all)
# ASan's checks are calls, since inline ones take longer to compile than they save in the run.
target_compile_options(tests-cuda-emulated PRIVATE -O0 ${sanitizers}
  $<$<CXX_COMPILER_ID:GNU>:--param=asan-instrumentation-with-call-threshold=0>)
target_link_options(tests-cuda-emulated PRIVATE ${sanitizers})
add_dependencies(cuda-tests tests-cuda-emulated)
encoding_add_test(cuda/emulated bash tests/cuda/emulate.sh $<TARGET_FILE:tests-cuda-emulated>)

# Only listed, for the linter.
add_library(emulated-sources OBJECT EXCLUDE_FROM_ALL ${emulator} backend_test.cpp emulator_test.cpp)
target_sources(emulated-sources PRIVATE engines_test.cpp machines_test.cpp step_graphs_test.cpp
  products_test.cpp switches_test.cpp)
target_link_libraries(emulated-sources PRIVATE emulation)
target_compile_options(emulated-sources PRIVATE -O1)
