#pragma once

// The program's one way to data sets, so that their readers compile once.

#include <functional>
#include <string>
#include <vector>

#include "common/loading.hpp"
#include "segment/options.hpp"

namespace segment {

struct Split {
  DatasetInfo info;
  std::vector<std::string> names;
  std::vector<std::string> image_files;
  std::function<Sample(Index)> load;

  [[nodiscard]] Index size() const { return std::ssize(names); }
};

/// Checks and opens the splits, and says their notices.
std::vector<Split> open_splits(const DataOptions& options, const std::vector<std::string>& names,
                               const Process& process);
std::vector<Index> pixels_per_class(const DataOptions& options,
                                    const std::vector<std::string>& names);

}  // namespace segment
