// The built-in models on the CPU, for encoding::cli_precompiled. Without CMake, compile it and the
// files that use it with both ENCODING_CLI_PRECOMPILED and ENCODING_CPU_PRECOMPILED defined.

#include "encoding/cli/segment.hpp"
#include "encoding/cpu.hpp"

namespace encoding {

template ModelRegistry<Cpu> built_in_models<Cpu>();
template detail::program::ProgramBackend detail::program::segment_backend(
    const ModelRegistry<Cpu>&, const detail::OwnLoss<Cpu>&);

}  // namespace encoding
