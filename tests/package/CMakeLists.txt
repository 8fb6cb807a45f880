# Another project, which takes the library in the way that WAY names. See run.sh.
cmake_minimum_required(VERSION 3.25)
project(user LANGUAGES CXX)

set(CPU cpu CACHE STRING "cpu or cpu_precompiled")

if(WAY STREQUAL find_package)
  find_package(encoding 0.1 REQUIRED COMPONENTS cpu io OPTIONAL_COMPONENTS cuda mpi)
elseif(WAY STREQUAL FetchContent)
  include(FetchContent)
  FetchContent_Declare(encoding GIT_REPOSITORY "file://${CHECKOUT}" GIT_TAG ${COMMIT})
  FetchContent_MakeAvailable(encoding)
else()
  add_subdirectory("${CHECKOUT}" encoding)
endif()

add_executable(user main.cpp train.cpp)
target_link_libraries(user PRIVATE
  encoding::${CPU} encoding::io $<TARGET_NAME_IF_EXISTS:encoding::mpi>)

if(CMAKE_CUDA_COMPILER)
  enable_language(CUDA)
  add_executable(user-gpu gpu.cu)
  target_link_libraries(user-gpu PRIVATE encoding::cpu encoding::cuda)
  target_compile_options(user-gpu PRIVATE --Werror=all-warnings)
endif()
