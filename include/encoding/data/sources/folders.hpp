#pragma once

#include <dirent.h>

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "encoding/data/options.hpp"
#include "encoding/data/problem.hpp"
#include "encoding/io/environment.hpp"
#include "encoding/io/find_images.hpp"

// Finding a data set's folders, under the names that people and tools give them.
namespace encoding::detail {

using Names = std::vector<std::string>;

inline std::filesystem::path data_root(const DataOptions& options) {
  if (!options.root.empty()) return options.root;
  return std::filesystem::path(environment({"HOME"})) / ".encoding/data";
}

/// The names under which people and tools keep a split.
inline Names split_names(const std::string& split) {
  if (split == "train") return {"train", "training"};
  if (split == "val") return {"val", "valid", "validation"};
  if (split == "test") return {"test", "testing"};
  return {split};
}

/// Finds a name in a folder, ignoring case. The folder may hold many images, so no path is built
/// for each entry.
inline std::filesystem::path find_in_any_case(const std::filesystem::path& folder,
                                              const std::string& name) {
  const auto close = [](DIR* open) { ::closedir(open); };
  const std::unique_ptr<DIR, decltype(close)> entries(::opendir(folder.c_str()), close);
  const std::string wanted = lower_case(name);
  std::string found;
  while (const dirent* const entry = entries ? ::readdir(entries.get()) : nullptr) {
    if (lower_case(entry->d_name) == wanted && entry->d_name > found) found = entry->d_name;
  }
  return found.empty() ? "" : folder / found;
}

/// The first of the relative paths that exists under a folder, in any case of letters; else empty.
inline std::filesystem::path find_under(const std::filesystem::path& folder, const Names& names) {
  for (const std::string& name : names) {
    std::filesystem::path path = folder;
    for (const auto& part : std::filesystem::path(name)) {
      if (path.empty()) break;
      const bool exact = is_file(path / part) || is_folder(path / part);
      path = exact ? path / part : find_in_any_case(path, part.native());
    }
    if (!path.empty()) return path;
  }
  return {};
}

/// The patterns, with each of a split's names in place of the `*`.
inline Names for_split(const Names& patterns, const std::string& split) {
  Names names;
  for (const std::string& pattern : patterns) {
    for (const std::string& name : split_names(split)) {
      names.push_back(std::string(pattern).replace(pattern.find('*'), 1, name));
    }
  }
  return names;
}

/// The layout wanted, and what the root holds instead.
inline std::string layout_help(const std::filesystem::path& root, std::string_view layout) {
  Names found;
  for (const auto& entry : folder_entries(root)) {
    Names inner;
    for (const auto& child : folder_entries(entry.path())) inner.push_back(child.path().filename());
    found.push_back(entry.path().filename().string());
    if (is_folder(entry.path())) found.back() += "/{" + listed(inner, 4) + "}";
  }
  const std::string nothing = is_folder(root) ? "an empty folder" : "no such folder";
  return text("\n    wanted: ", layout, "\n    found: ", found.empty() ? nothing : listed(found));
}

[[noreturn]] inline void refuse_root(const std::filesystem::path& root, std::string_view layout) {
  refuse(root.string(), ": the data set is not here; check `root` and `dataset`",
         layout_help(root, layout));
}

}  // namespace encoding::detail
