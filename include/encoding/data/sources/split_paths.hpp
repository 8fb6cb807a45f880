#pragma once

// Paths and endings that name one split, such as training/images or _training, and so show where
// the other splits are.

#include <algorithm>
#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>

#include "encoding/data/sources/folders.hpp"

namespace encoding::detail {

inline constexpr std::string_view word_breaks = "/_-. 0123456789";

/// Which of train, val and test the last such word in a path stands for; empty if it has none.
inline std::string split_in(std::string_view path) {
  const std::string lower = lower_case(path);
  std::string found;
  for (const std::string_view word : split(lower, word_breaks)) {
    for (const char* name : {"train", "val", "test"}) {
      if (std::ranges::count(split_names(name), word) > 0) found = name;
    }
  }
  return found;
}

/// The path with each name of another split in place of the split that it names. Nothing, if it
/// names none.
inline Names spelled_for(std::string_view path, const std::string& other) {
  const std::string named = split_in(path);
  if (named.empty()) return {};
  if (named == other) return {std::string(path)};
  Names spellings;
  for (const std::string& name : split_names(other)) {
    std::string& spelled = spellings.emplace_back();
    for (std::size_t begin = 0, end = 0; begin < path.size(); begin = end + 1) {
      end = min_of(path.find_first_of(word_breaks, begin), path.size());
      const std::string_view word = path.substr(begin, end - begin);
      spelled += split_in(word) == named ? std::string_view(name) : word;
      spelled += path.substr(end, 1);
    }
  }
  return spellings;
}

/// A folder that the user gave, as a plain path from the root. It may have been given in full, or
/// from the working folder.
inline std::filesystem::path relative_to_root(const std::filesystem::path& root,
                                              const std::filesystem::path& given) {
  if (given.empty()) return given;
  std::filesystem::path path = given.lexically_normal();
  if (!path.has_filename() && path.has_relative_path()) path = path.parent_path();
  if (path.is_relative() && (is_folder(root / path) || !is_folder(path))) return path;
  std::error_code unknown;
  const std::filesystem::path inner = std::filesystem::relative(path, root, unknown);
  return inner.empty() || *inner.begin() == ".." ? path : inner;
}

/// The folder at such a path; empty if there is none.
inline std::filesystem::path given_folder(const std::filesystem::path& parent,
                                          const std::filesystem::path& path) {
  if (path.empty()) return {};
  const std::filesystem::path folder = path == "." ? parent : find_under(parent, {path});
  return is_folder(folder) ? folder : "";
}

}  // namespace encoding::detail
