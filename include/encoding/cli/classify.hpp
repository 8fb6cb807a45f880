#pragma once

#include <vector>

#include "encoding/cli/classify/backend.hpp"
#include "encoding/cli/classify/program.hpp"

namespace encoding::cli {

/// All of encoding-classify. Give it `main`'s arguments, and return its result.
inline int run_classify(int count, char** arguments, const std::vector<ClassifyBackend>& backends) {
  return detail::program::classify::Program({backends.begin(), backends.end()})
      .run(count, arguments);
}

}  // namespace encoding::cli
