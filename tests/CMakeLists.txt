# Tests are found by where they lie, so a new one needs no line here.
#
#   sources                   target                 CTest name
#   FOLDER/**/*_test.cpp      tests-FOLDER           FOLDER      compiled as one unit
#   FOLDER/NAME_test.cpp      test-FOLDER-NAME       none        for work on one file
#   cli/NAME.sh               the programs           cli/NAME    given their folder; exit 77 skips
#   ../examples/NAME.cpp      example-NAME           examples/NAME
#   fuzz/NAME_fuzz.cpp        fuzz-NAME              none        links under Clang only

find_path(ENCODING_DOCTEST_INCLUDE_DIR doctest/doctest.h)
if(NOT ENCODING_DOCTEST_INCLUDE_DIR)
  message(STATUS "The tests are left out; not found: doctest/doctest.h")
  return()
endif()

add_library(test-main OBJECT EXCLUDE_FROM_ALL main.cpp)
target_include_directories(test-main SYSTEM PUBLIC ${ENCODING_DOCTEST_INCLUDE_DIR})
target_include_directories(test-main INTERFACE .)
target_compile_options(test-main PRIVATE -O0 INTERFACE $<$<CONFIG:Release>:-O1>
  -Wno-missing-field-initializers)
target_compile_definitions(test-main INTERFACE
  DOCTEST_CONFIG_SUPER_FAST_ASSERTS ENCODING_TESTS_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(test-main INTERFACE ${ENCODING_TARGETS})

add_custom_target(all-tests)
add_dependencies(all-tests programs examples)

function(encoding_add_test name)
  add_test(NAME ${name} COMMAND ${ARGN} WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
  # Open MPI otherwise refuses to run as root, or with more ranks than cores.
  set(environment OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
    OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe)
  if(NOT name MATCHES "^cuda/")
    list(APPEND environment CUDA_VISIBLE_DEVICES=)  # They expect --device auto to take the CPU.
  endif()
  list(APPEND environment "XDG_CACHE_HOME=${CMAKE_CURRENT_BINARY_DIR}/cache")
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "${environment}" SKIP_RETURN_CODE 77 TIMEOUT 2400)
endfunction()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *_test.cpp)
list(FILTER sources EXCLUDE REGEX "^cuda/")
if(TARGET encoding::cuda)
  add_subdirectory(cuda)
endif()
if(NOT TARGET encoding::interactive)
  list(FILTER sources EXCLUDE REGEX "^interactive/")
endif()
if(NOT TARGET encoding-interact)
  list(FILTER sources EXCLUDE REGEX "^cli/interact_")
endif()
if(NOT TARGET encoding::mpi)
  list(FILTER sources EXCLUDE REGEX "^mpi/")
endif()
foreach(source IN LISTS sources)
  string(REGEX REPLACE "_test\\.cpp$" "" name ${source})
  string(REPLACE / - name ${name})
  add_executable(test-${name} EXCLUDE_FROM_ALL ${source})
  target_link_libraries(test-${name} PRIVATE test-main)

  string(REGEX MATCH "^[^/]*" folder ${source})
  if(NOT TARGET tests-${folder})
    add_executable(tests-${folder} EXCLUDE_FROM_ALL)
    set_target_properties(tests-${folder} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
    target_link_libraries(tests-${folder} PRIVATE test-main)
    add_dependencies(all-tests tests-${folder})
    if(folder STREQUAL mpi)
      encoding_add_test(mpi bash tests/mpi/run.sh $<TARGET_FILE:tests-mpi> "${MPIEXEC_EXECUTABLE}")
    else()
      encoding_add_test(${folder} tests-${folder})
    endif()
  endif()
  target_sources(tests-${folder} PRIVATE ${source})
endforeach()

set_tests_properties(cli PROPERTIES COST 1000)  # The longest starts first.

# These run the built programs.
get_target_property(targets tests-cli SOURCES)
list(TRANSFORM targets REPLACE "^cli/(.*)_test\\.cpp$" "test-cli-\\1")
foreach(target IN LISTS targets ITEMS tests-cli)
  add_dependencies(${target} programs example-make_shapes example-own_model)
  target_compile_definitions(${target} PRIVATE
    ENCODING_BUILD_DIR="${PROJECT_BINARY_DIR}" ENCODING_MPIEXEC="${MPIEXEC_EXECUTABLE}")
endforeach()

add_executable(one-machine EXCLUDE_FROM_ALL comm/one_machine.cpp)
target_link_libraries(one-machine PRIVATE encoding::core)
target_compile_options(one-machine PRIVATE -O0)
add_dependencies(all-tests one-machine)
encoding_add_test(comm/subnets bash tests/comm/subnets.sh $<TARGET_FILE:one-machine>)

file(GLOB sources CONFIGURE_DEPENDS fuzz/*.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  string(REGEX REPLACE "_fuzz$" "" name ${name})
  add_executable(fuzz-${name} EXCLUDE_FROM_ALL "${source}")
  target_include_directories(fuzz-${name} PRIVATE .)
  target_link_libraries(fuzz-${name} PRIVATE encoding::io)
  target_compile_options(fuzz-${name} PRIVATE -O1 $<$<CXX_COMPILER_ID:Clang>:-fsanitize=fuzzer>)
  target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
endforeach()

# CI builds this one as another project would; here it is only listed, for the linter.
add_library(package-user OBJECT EXCLUDE_FROM_ALL package/main.cpp package/train.cpp)
target_link_libraries(package-user PRIVATE ${ENCODING_TARGETS})

file(GLOB scripts CONFIGURE_DEPENDS cli/*.sh)
foreach(script IN LISTS scripts)
  cmake_path(GET script STEM name)
  encoding_add_test(cli/${name} bash "${script}" "${PROJECT_BINARY_DIR}/bin")
endforeach()

# Each example checks its own result.
set(convert_weights_arguments tests/io/torch_files/model.pth "${CMAKE_CURRENT_BINARY_DIR}/model.pt")
set(make_shapes_arguments "${CMAKE_CURRENT_BINARY_DIR}/shapes" 2 1 32)
set(own_model_arguments --help)  # tests/cli/own_model_test.cpp runs its commands.
foreach(name IN LISTS ENCODING_EXAMPLES)
  encoding_add_test(examples/${name} example-${name} ${${name}_arguments})
endforeach()
