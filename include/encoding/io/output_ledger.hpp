#pragma once

#include <zlib.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "encoding/io/file_bytes.hpp"

namespace encoding::detail {

/// Tells a command's own unedited files from all others. Each folder that is written to has a
/// hidden list, with a line for each file: its kind, its name's CRC-32, its size and its content's
/// CRC-32. Lines are only ever appended, so that ranks and processes can share a folder.
class OutputLedger {
 public:
  static constexpr const char* file_name = ".encoding-outputs";

  [[nodiscard]] bool lists(const std::string& kind, const std::filesystem::path& file) {
    const std::string line = line_for(kind, file, file);
    const std::scoped_lock guard(mutex_);
    return lines_beside(file).contains(line);
  }

  /// Enters `file` as it will be once `content` has been renamed to it.
  void add(const std::string& kind, const std::filesystem::path& file,
           const std::filesystem::path& content) {
    const std::string line = line_for(kind, file, content);
    const std::scoped_lock guard(mutex_);
    if (!lines_beside(file).insert(line).second) return;
    // Some mounts cannot append. A line that is lost only makes a later call ask for --overwrite.
    std::ofstream(file.parent_path() / file_name, std::ios::app) << line + '\n';
  }

 private:
  static uLong extend_checksum(uLong checksum, std::string_view bytes) {
    return ::crc32_z(checksum, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
  }

  static std::string line_for(const std::string& kind, const std::filesystem::path& file,
                              const std::filesystem::path& content) {
    const InputFile input = open_input(content);
    std::vector<char> block(1 << 16);
    uLong checksum = 0;
    std::size_t size = 0;
    while (const std::size_t count = std::fread(block.data(), 1, block.size(), input.get())) {
      checksum = extend_checksum(checksum, {block.data(), count});
      size += count;
    }
    if (std::ferror(input.get()) != 0) refuse_unreadable(content, errno);
    return text(kind, ' ', extend_checksum(0, file.filename().native()), ' ', size, ' ', checksum);
  }

  std::set<std::string>& lines_beside(const std::filesystem::path& file) {
    const auto [folder, is_new] = lines_.try_emplace(file.parent_path());
    if (is_new) {
      std::ifstream list(file.parent_path() / file_name);
      for (std::string line; std::getline(list, line);) folder->second.insert(line);
    }
    return folder->second;
  }

  std::mutex mutex_;
  std::map<std::filesystem::path, std::set<std::string>> lines_;  // by folder
};

}  // namespace encoding::detail
