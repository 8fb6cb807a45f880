#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <tuple>
#include <utility>
#include <vector>

#include "encoding/data/digest.hpp"
#include "encoding/io/atomic_file.hpp"
#include "encoding/io/file_bytes.hpp"
#include "encoding/io/image.hpp"

namespace encoding::detail {

/// What networks have computed of pictures, in files that only the user can read. Those that were
/// used longest ago make room. Threads and processes may share the folder. An entry that is
/// damaged, or cannot be written, only costs time.
class EmbeddingCache {
 public:
  /// With no folder, it keeps nothing.
  EmbeddingCache(std::filesystem::path folder, std::uintmax_t most_bytes)
      : folder_(std::move(folder)), most_bytes_(most_bytes) {
    make_room(0);
  }

  /// It goes by the pixels, so a picture that is moved or copied keeps its entry.
  static std::string key_of(const std::string& network, const Image& input) {
    const std::string_view pixels(reinterpret_cast<const char*>(input.values.data()),
                                  input.values.size());
    return Digest().add(network, input.size.width, pixels).hex();
  }

  [[nodiscard]] std::optional<std::string> find(const std::string& key) const {
    if (folder_.empty()) return std::nullopt;
    std::string bytes;
    try {
      bytes = file_bytes(file_of(key));
    } catch (const Error&) {
      return std::nullopt;
    }
    const std::size_t end = bytes.rfind('\n');
    if (end == std::string::npos || bytes.substr(end) != seal_of({bytes.data(), end}))
      return std::nullopt;
    bytes.resize(end);
    std::error_code read_only;
    last_write_time(file_of(key), std::filesystem::file_time_type::clock::now(), read_only);
    return bytes;
  }

  void store(const std::string& key, std::string bytes) const {
    bytes += seal_of(bytes);
    if (folder_.empty() || bytes.size() > most_bytes_) return;
    std::error_code error;
    create_directories(folder_, error);
    permissions(folder_, std::filesystem::perms::owner_all, error);
    if (error) return;
    make_room(bytes.size());
    try {
      write_file(file_of(key), bytes);
    } catch (const Error&) {
      return;
    }
  }

 private:
  static constexpr std::string_view extension = ".embedding";

  /// An entry ends with a line that holds its checksum.
  static std::string seal_of(std::string_view bytes) { return '\n' + Digest().add(bytes).hex(); }
  [[nodiscard]] std::filesystem::path file_of(const std::string& key) const {
    return folder_ / text(key, extension);
  }

  void make_room(std::uintmax_t wanted) const {
    std::vector<std::tuple<std::filesystem::file_time_type, std::uintmax_t, std::filesystem::path>>
        entries;
    std::error_code error;
    for (const auto& entry : std::filesystem::directory_iterator(folder_, error)) {
      const std::uintmax_t size = entry.file_size(error);
      if (error || entry.path().extension() != extension) continue;
      entries.emplace_back(entry.last_write_time(error), size, entry.path());
      wanted += size;
    }
    std::ranges::sort(entries);
    for (const auto& [time, size, file] : entries) {
      if (wanted <= most_bytes_) break;
      remove(file, error);
      wanted -= size;
    }
  }

  std::filesystem::path folder_;
  std::uintmax_t most_bytes_;
};

}  // namespace encoding::detail
