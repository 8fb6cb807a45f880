#pragma once

#include <vector>

#include "encoding/cli/detect3d/backend.hpp"
#include "encoding/cli/detect3d/program.hpp"

namespace encoding::cli {

/// All of encoding-detect3d. Give it `main`'s arguments, and return its result.
inline int run_detect3d(int count, char** arguments, const std::vector<Detect3dBackend>& backends) {
  return detail::program::detect3d::Program({backends.begin(), backends.end()})
      .run(count, arguments);
}

}  // namespace encoding::cli
