#pragma once

// The limits that a container or a batch scheduler sets through Linux's control groups.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <fstream>
#include <optional>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

namespace encoding::detail {

/// The control groups of this process, in versions 1 and 2, and all groups above them: the tightest
/// limit holds. A file that is missing or says "max" sets no limit.
class ControlGroups {
 public:
  /// `root` is the folder that holds proc/ and sys/; tests give a made-up one.
  explicit ControlGroups(const std::string& root = "")
      : cpu_folders_(find_folders(root, "cpu")), memory_folders_(find_folders(root, "memory")) {}

  /// The cores that the quota of processor time keeps busy, rounded up.
  [[nodiscard]] std::optional<std::int64_t> core_limit() const {
    std::optional<std::int64_t> least;
    for (const std::string& folder : cpu_folders_) {
      std::int64_t quota = 0;
      std::int64_t period = 0;
      if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
        std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
        std::ifstream(folder + "/cpu.cfs_period_us") >> period;
      }
      if (quota > 0 && period > 0) keep_least(least, (quota - 1) / period + 1);
    }
    return least;
  }

  /// The bytes above which the kernel kills a process of the group.
  [[nodiscard]] std::optional<std::int64_t> memory_limit() const {
    std::optional<std::int64_t> least;
    for (const std::string& folder : memory_folders_) {
      if (const auto limit = memory_limit_of(folder)) keep_least(least, *limit);
    }
    return least;
  }

  /// The bytes that are left under the limits, after all the groups' processes. Cached files count
  /// as free, since the kernel drops them before it kills.
  [[nodiscard]] std::optional<std::int64_t> free_memory() const {
    std::optional<std::int64_t> least;
    for (const std::string& folder : memory_folders_) {
      const auto limit = memory_limit_of(folder);
      if (!limit) continue;
      // Version 1's totals include the groups below, as version 2's plain names do.
      std::int64_t used = sum_statistics(folder, {"total_rss", "total_shmem"});
      if (used == 0) used = sum_statistics(folder, {"anon", "shmem"});
      keep_least(least, std::max<std::int64_t>(*limit - used, 0));
    }
    return least;
  }

 private:
  static void keep_least(std::optional<std::int64_t>& least, std::int64_t value) {
    least = std::min(least.value_or(value), value);
  }

  static std::optional<std::int64_t> memory_limit_of(const std::string& folder) {
    constexpr std::int64_t unlimited = std::int64_t{1} << 62U;  // version 1 writes nearly 2^63
    std::int64_t limit = 0;
    if (!(std::ifstream(folder + "/memory.max") >> limit) &&
        std::ifstream(folder + "/memory.limit_in_bytes") >> limit) {
      // This statistic also has the limits of the parent groups, whose folders a container hides.
      const std::int64_t inherited = sum_statistics(folder, {"hierarchical_memory_limit"});
      if (inherited > 0) limit = std::min(limit, inherited);
    }
    return limit > 0 && limit < unlimited ? std::optional(limit) : std::nullopt;
  }

  static std::int64_t sum_statistics(const std::string& folder,
                                     const std::vector<std::string>& names) {
    std::ifstream file(folder + "/memory.stat");
    std::int64_t sum = 0;
    std::string name;
    for (std::int64_t value = 0; file >> name >> value;) {
      if (std::ranges::count(names, name) > 0) sum += value;
    }
    return sum;
  }

  static bool lists(const std::string& names, const std::string& name) {
    return (',' + names + ',').find(',' + name + ',') != std::string::npos;
  }

  /// mountinfo writes a space or a backslash in a path as a backslash and three octal digits.
  static std::string unescaped(std::string path) {
    for (std::size_t at = 0; at + 3 < path.size(); ++at) {
      if (path[at] != '\\') continue;
      const int code = (path[at + 1] - '0') * 64 + (path[at + 2] - '0') * 8 + (path[at + 3] - '0');
      path.replace(at, 4, 1, static_cast<char>(code));
    }
    return path;
  }

  /// This process's group for a controller of version 1, or with no name, its group in version 2.
  static std::optional<std::string> own_group(const std::string& root,
                                              const std::string& controller) {
    std::ifstream file(root + "/proc/self/cgroup");
    for (std::string number, names, group; std::getline(file, number, ':') &&
                                           std::getline(file, names, ':') &&
                                           std::getline(file, group);) {
      if (lists(names, controller)) return group;
    }
    return std::nullopt;
  }

  static std::vector<std::string> find_folders(const std::string& root,
                                               const std::string& controller) {
    std::vector<std::string> folders;
    std::ifstream mounts(root + "/proc/self/mountinfo");
    // A line is: ID PARENT DEVICE TOP_GROUP MOUNT_POINT ... - TYPE SOURCE OPTIONS
    for (std::string line; std::getline(mounts, line);) {
      std::istringstream words(line);
      std::string skipped;
      std::string top;
      std::string mount;
      std::string type;
      words >> skipped >> skipped >> skipped >> top >> mount;
      while (skipped != "-" && words) words >> skipped;
      words >> type;
      const std::string options = line.substr(line.rfind(' ') + 1);
      if (type != "cgroup2" && (type != "cgroup" || !lists(options, controller))) continue;
      const auto group = own_group(root, type == "cgroup2" ? "" : controller);
      if (!group) continue;

      // A container mounts only its own part of the tree, so the path counts from that part's top.
      top = top == "/" ? "" : unescaped(std::move(top));
      std::string below = (*group + '/').starts_with(top + '/') ? group->substr(top.size()) : "";
      if (!below.starts_with('/') || below == "/" || below.starts_with("/..")) below.clear();
      const std::string base = root + unescaped(std::move(mount));
      for (; !below.empty(); below.resize(below.rfind('/'))) folders.push_back(base + below);
      folders.push_back(base);
    }
    return folders;
  }

  std::vector<std::string> cpu_folders_;
  std::vector<std::string> memory_folders_;
};

}  // namespace encoding::detail
