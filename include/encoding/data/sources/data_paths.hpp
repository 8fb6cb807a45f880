#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace encoding::detail {

/// Collects `DatasetInfo::paths`: what the root holds directly of the data set, and any file of it
/// that lies elsewhere.
class DataPaths {
 public:
  explicit DataPaths(const std::filesystem::path& root) : root_((root / "").native()) {}

  /// A file or a folder of the set. The root itself is passed over.
  void add(std::string_view path) {
    if (path.empty() || root_.starts_with(path)) return;
    if (path.starts_with(root_)) {
      const std::string_view top = path.substr(0, path.find('/', root_.size()));
      const std::string_view name = top.substr(root_.size());
      if (name != "." && name != "..") path = top;
    }
    if (!paths_.contains(path)) paths_.emplace(path);
  }

  [[nodiscard]] std::vector<std::filesystem::path> paths() const {
    return {paths_.begin(), paths_.end()};
  }

 private:
  std::string root_;
  std::set<std::string, std::less<>> paths_;
};

}  // namespace encoding::detail
