#pragma once

#include <cstring>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "encoding/data/digest.hpp"
#include "encoding/data/options.hpp"
#include "encoding/io/atomic_file.hpp"
#include "encoding/io/cache_folder.hpp"
#include "encoding/io/file_bytes.hpp"

namespace encoding::detail {

/// Rows of numbers by key, kept in the user's cache folder. A cache that is damaged, or cannot be
/// written, only costs time.
class Cache {
 public:
  using Rows = std::unordered_map<Index, std::vector<Index>>;

  Cache(const DataOptions& options, std::string_view purpose, const std::string& subject) {
    const std::filesystem::path folder =
        options.cache_dir.empty() ? in_cache_folder() : options.cache_dir;
    if (folder.empty()) return;
    std::error_code no_folder;
    const std::string absolute = std::filesystem::absolute(subject, no_folder).lexically_normal();
    path_ = folder / text(purpose, '-', Digest().add(absolute).hex());
    try {
      rows_ = parse(file_bytes(path_));
    } catch (const InputError&) {
      rows_.clear();
    }
  }

  /// The row of a key, or null.
  [[nodiscard]] const std::vector<Index>* find(const Digest& key) const {
    const auto row = rows_.find(key.value());
    return row == rows_.end() ? nullptr : &row->second;
  }

  /// Makes these rows the whole content.
  void replace(const Rows& rows) const {
    if (path_.empty() || rows == rows_) return;
    std::vector<Index> words;
    for (const auto& [key, row] : rows) {
      words.insert(words.end(), {key, std::ssize(row)});
      words.insert(words.end(), row.begin(), row.end());
    }
    words.push_back(checksum(words));
    try {
      write_file(path_, std::as_bytes(std::span(words)));
    } catch (const Error&) {
      return;
    }
  }

 private:
  static Index checksum(std::span<const Index> words) {
    Digest digest;
    digest.add("format 5");  // Change it with the meaning of any row.
    for (const Index word : words) digest.add(word);
    return digest.value();
  }

  static Rows parse(const std::string& bytes) {
    std::vector<Index> words(bytes.size() / sizeof(Index));
    if (words.empty()) return {};
    std::memcpy(words.data(), bytes.data(), words.size() * sizeof(Index));
    std::span<const Index> rest(words.data(), words.size() - 1);
    if (checksum(rest) != words.back()) return {};
    Rows rows;
    while (rest.size() >= 2 && rest[1] >= 0 && rest[1] <= std::ssize(rest) - 2) {
      rows[rest[0]].assign(rest.begin() + 2, rest.begin() + 2 + rest[1]);
      rest = rest.subspan(2 + rest[1]);
    }
    return rows;
  }

  std::filesystem::path path_;
  Rows rows_;
};

}  // namespace encoding::detail
