# Programs are found by where their sources lie, so a new one needs no line here.
#
#   sources              target          group       result
#   examples/NAME/*.cpp  encoding-NAME   programs    bin/encoding-NAME  with cuda.cu, if CUDA is on
#   examples/common/     program-common              linked into each of those
#   examples/NAME.cpp    example-NAME    examples    examples/NAME
#   bench/NAME.cpp       bench-NAME      benchmarks  bench/NAME

add_custom_target(programs ALL)
add_custom_target(examples)
add_custom_target(benchmarks)

find_path(ENCODING_CLI11_INCLUDE_DIR CLI/CLI.hpp REQUIRED)
find_path(ENCODING_TOML_INCLUDE_DIR toml++/toml.h REQUIRED)

function(encoding_use_library target)
  target_link_libraries(${target} PRIVATE ${ENCODING_TARGETS})
  target_include_directories(${target} PRIVATE "${PROJECT_SOURCE_DIR}/examples")
  target_include_directories(${target} SYSTEM PRIVATE ${ENCODING_CLI11_INCLUDE_DIR})
  target_compile_definitions(${target} PRIVATE ENCODING_VERSION="${PROJECT_VERSION}")
endfunction()

function(encoding_add_program group target file)
  cmake_path(GET file PARENT_PATH folder)
  cmake_path(GET file FILENAME name)
  add_executable(${target} ${ARGN})
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/${folder}")
  if(NOT group STREQUAL programs)
    set_target_properties(${target} PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
  encoding_use_library(${target})
  add_dependencies(${group} ${target})
endfunction()

function(encoding_add_folder target name)
  file(GLOB own CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" examples/${name}/*.cpp)
  if(NOT TARGET encoding::cpu)
    list(REMOVE_ITEM own examples/${name}/cpu.cpp)
  endif()
  target_sources(${target} PRIVATE ${own})
  target_compile_definitions(${target} PRIVATE $<$<TARGET_EXISTS:encoding::cpu>:ENCODING_WITH_CPU>)
  if(TARGET encoding::cuda AND EXISTS "${PROJECT_SOURCE_DIR}/examples/${name}/cuda.cu")
    encoding_add_cuda_objects(${name}-cuda examples/${name}/cuda.cu)
    target_include_directories(${name}-cuda PRIVATE examples)
    target_link_libraries(${target} PRIVATE ${name}-cuda)
    target_compile_definitions(${target} PRIVATE ENCODING_WITH_CUDA)
  endif()
  # The sources share their costly headers, so they are one unit; only the kernels need -O3.
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_compile_options(${target} PRIVATE
    $<$<AND:$<CONFIG:Release>,$<COMPILE_LANG_AND_ID:CXX,GNU>>:-O2 -fvect-cost-model=dynamic>)
  set_source_files_properties(examples/${name}/cpu.cpp PROPERTIES
    SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
endfunction()

add_library(program-common STATIC)
encoding_use_library(program-common)
encoding_add_folder(program-common common)
target_include_directories(program-common SYSTEM PRIVATE ${ENCODING_TOML_INCLUDE_DIR})

file(GLOB sources CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" examples/*/*.cpp)
list(TRANSFORM sources REPLACE "^examples/([^/]*)/.*" "\\1" OUTPUT_VARIABLE ENCODING_PROGRAMS)
list(REMOVE_DUPLICATES ENCODING_PROGRAMS)
list(REMOVE_ITEM ENCODING_PROGRAMS common)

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
  encoding_add_program(programs encoding-${name} bin/encoding-${name})
  encoding_add_folder(encoding-${name} ${name})
  target_link_libraries(encoding-${name} PRIVATE program-common)
endforeach()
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
