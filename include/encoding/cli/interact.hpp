#pragma once

#include <vector>

#include "encoding/cli/interact/backend.hpp"
#include "encoding/cli/interact/program.hpp"

namespace encoding::cli {

/// All of encoding-interact. Give it `main`'s arguments, and return its result.
inline int run_interact(int count, char** arguments, const std::vector<InteractBackend>& backends) {
  return detail::program::interact::Program(backends).run(count, arguments);
}

}  // namespace encoding::cli
