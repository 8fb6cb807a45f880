// The commands of encoding::cli_precompiled. Without CMake, compile it beside the files that define
// ENCODING_CLI_PRECOMPILED.

#include "encoding/cli/segment/program.hpp"

namespace encoding::detail::program {

int run_segment_commands(int count, char** arguments, ProgramBackends backends) {
  return segment::Program(std::move(backends)).run(count, arguments);
}

}  // namespace encoding::detail::program
