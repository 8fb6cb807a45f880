# Targets that compile parts of the library once, in the project that links them and with that
# project's flags. Each is built only if something links it.
#
#   encoding::cpu_precompiled   encoding::cpu, with its common operations
#   encoding::cli_precompiled   encoding::cli, with its commands; and if there is a CPU back end,
#                               encoding::cpu_precompiled and the built-in models on it
function(encoding_add_precompiled include_folder)
  set(sources "${include_folder}/encoding")
  if(TARGET encoding::cpu AND NOT TARGET encoding::cpu_precompiled)
    add_library(encoding_cpu_precompiled STATIC EXCLUDE_FROM_ALL "${sources}/cpu_precompiled.cpp")
    add_library(encoding::cpu_precompiled ALIAS encoding_cpu_precompiled)
    target_link_libraries(encoding_cpu_precompiled PUBLIC encoding::cpu)
    target_compile_definitions(encoding_cpu_precompiled INTERFACE
      $<$<COMPILE_LANGUAGE:CXX>:ENCODING_CPU_PRECOMPILED>)
  endif()

  if(TARGET encoding::cli AND NOT TARGET encoding::cli_precompiled)
    add_library(encoding_cli_precompiled STATIC EXCLUDE_FROM_ALL "${sources}/cli_precompiled.cpp")
    add_library(encoding::cli_precompiled ALIAS encoding_cli_precompiled)
    target_link_libraries(encoding_cli_precompiled
      PUBLIC encoding::cli $<TARGET_NAME_IF_EXISTS:encoding::mpi>)
    target_compile_definitions(encoding_cli_precompiled PUBLIC ENCODING_CLI_PRECOMPILED)
    encoding_optimize_lightly("${sources}/cli_precompiled.cpp")
    if(TARGET encoding::cpu)
      target_sources(encoding_cli_precompiled PRIVATE "${sources}/cpu_precompiled_models.cpp")
      target_link_libraries(encoding_cli_precompiled PUBLIC encoding::cpu_precompiled)
    endif()
  endif()
endfunction()

# For a source with commands and no kernels. -O3 would take far longer and gain nothing, as long as
# the loops that resize pictures are still vectorised.
function(encoding_optimize_lightly source)
  set_source_files_properties("${source}" PROPERTIES COMPILE_OPTIONS
    "$<$<AND:$<CONFIG:Release>,$<CXX_COMPILER_ID:GNU>>:-O2;-fvect-cost-model=dynamic>")
endfunction()

function(encoding_warn_if_unoptimised)
  get_property(has_many_types GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
  if(NOT CMAKE_BUILD_TYPE AND NOT has_many_types AND NOT CMAKE_CXX_FLAGS MATCHES "-O")
    message(WARNING "No build type is set, so Encoding's kernels will be compiled without "
      "optimisation, and run many times slower. Configure with -DCMAKE_BUILD_TYPE=Release.")
  endif()
endfunction()
