# Programs are found by where their sources lie, so a new one needs no line here.
#
#   sources              target          group       result
#   examples/NAME/       encoding-NAME   programs    bin/encoding-NAME
#   examples/NAME.cpp    example-NAME    examples    examples/NAME
#   bench/NAME.cpp       bench-NAME      benchmarks  bench/NAME

add_custom_target(programs ALL)
add_custom_target(examples)
add_custom_target(benchmarks)

option(ENCODING_PROGRAMS_CUDA "Give the programs the CUDA back end, if the library has it" ON)

function(encoding_add_program group target file)
  cmake_path(GET file PARENT_PATH folder)
  cmake_path(GET file FILENAME name)
  add_executable(${target} ${ARGN})
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/${folder}")
  if(NOT group STREQUAL programs)
    set_target_properties(${target} PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
  target_link_libraries(${target} PRIVATE ${ENCODING_TARGETS})
  add_dependencies(${group} ${target})
endfunction()

# main.cpp has the commands, and cpu.cpp and cuda.cu the networks on each back end.
function(encoding_add_task_program name)
  set(target encoding-${name})
  encoding_add_program(programs ${target} bin/${target} examples/${name}/main.cpp)
  encoding_optimize_lightly(examples/${name}/main.cpp)
  if(TARGET encoding::cpu)
    target_sources(${target} PRIVATE examples/${name}/cpu.cpp)
    set_property(SOURCE examples/${name}/main.cpp APPEND PROPERTY COMPILE_DEFINITIONS WITH_CPU)
  endif()
  if(TARGET encoding::cuda AND ENCODING_PROGRAMS_CUDA)
    encoding_add_cuda_objects(${name}-cuda examples/${name}/cuda.cu)
    target_compile_definitions(${name}-cuda PRIVATE ENCODING_CLI_PRECOMPILED)
    target_link_libraries(${target} PRIVATE ${name}-cuda)
    set_property(SOURCE examples/${name}/main.cpp APPEND PROPERTY COMPILE_DEFINITIONS WITH_CUDA)
  endif()
endfunction()

file(GLOB sources CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" examples/*/main.cpp)
list(TRANSFORM sources REPLACE "^examples/([^/]*)/.*" "\\1" OUTPUT_VARIABLE ENCODING_PROGRAMS)

# A compiled cpp-httplib must be used with the definitions that it was built with.
find_package(PkgConfig QUIET)
if(PkgConfig_FOUND)
  pkg_check_modules(httplib QUIET IMPORTED_TARGET cpp-httplib)
endif()
if(NOT TARGET encoding::interactive OR NOT TARGET PkgConfig::httplib)
  message(WARNING "encoding-interact is left out; it needs liblbfgsb, cpp-httplib and pkg-config")
  list(REMOVE_ITEM ENCODING_PROGRAMS interact)
endif()

foreach(name IN LISTS ENCODING_PROGRAMS)
  encoding_add_task_program(${name})
endforeach()
target_link_libraries(encoding-segment PRIVATE encoding::cli_precompiled)
if(TARGET encoding-interact)
  target_link_libraries(encoding-interact PRIVATE PkgConfig::httplib)
endif()

file(GLOB sources CONFIGURE_DEPENDS examples/*.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  encoding_add_program(examples example-${name} examples/${name} "${source}")
  target_compile_options(example-${name} PRIVATE $<$<CONFIG:Release>:-O1>)  # They compute little.
  list(APPEND ENCODING_EXAMPLES ${name})
endforeach()
target_link_libraries(example-own_model PRIVATE encoding::cli_precompiled)

file(GLOB sources CONFIGURE_DEPENDS bench/*.cpp)
if(NOT TARGET encoding::interactive)
  list(FILTER sources EXCLUDE REGEX "/click\\.cpp$")
endif()
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  encoding_add_program(benchmarks bench-${name} bench/${name} "${source}")
endforeach()

if(TARGET encoding::cuda)
  encoding_add_cuda_objects(gpu_step-cuda bench/gpu_step.cu)
  add_executable(bench-gpu_step EXCLUDE_FROM_ALL)
  target_link_libraries(bench-gpu_step PRIVATE gpu_step-cuda)
  set_target_properties(bench-gpu_step PROPERTIES
    OUTPUT_NAME gpu_step RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bench")
endif()
