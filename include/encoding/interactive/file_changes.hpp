#pragma once

// Changing several files of a folder that other processes change too.

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "encoding/io/atomic_file.hpp"
#include "encoding/io/file_bytes.hpp"

namespace encoding::detail {

/// Waits until no other `FolderTurn` holds the folder, in any process. On a file system without
/// locks it does not wait.
class FolderTurn {
 public:
  explicit FolderTurn(const std::filesystem::path& folder)
      : descriptor_(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
    while (descriptor_ >= 0 && ::flock(descriptor_, LOCK_EX) != 0 && errno == EINTR) {
    }
  }
  FolderTurn(const FolderTurn&) = delete;
  FolderTurn& operator=(const FolderTurn&) = delete;
  ~FolderTurn() {
    if (descriptor_ >= 0) ::close(descriptor_);
  }

 private:
  int descriptor_;
};

/// Writes files, and puts all back as it was unless `keep()` is called. That includes the folders
/// made on the way, since even an empty one can change how a data set's layout is read.
class FileChanges {
 public:
  FileChanges() = default;
  FileChanges(const FileChanges&) = delete;
  FileChanges& operator=(const FileChanges&) = delete;
  ~FileChanges() {
    for (; !changes_.empty(); changes_.pop_back()) undo(changes_.back());
  }

  void write(const std::filesystem::path& path, std::string_view bytes) {
    note(path);
    write_file(path, bytes);
  }
  void keep() { changes_.clear(); }

 private:
  struct Change {
    std::filesystem::path path;
    std::optional<std::string> earlier;  ///< Nothing for a file or folder that is new.
  };

  void note(const std::filesystem::path& path) {
    if (std::filesystem::exists(path)) {
      if (std::filesystem::is_regular_file(path)) changes_.push_back({path, file_bytes(path)});
      return;
    }
    if (path.has_parent_path()) note(path.parent_path());
    changes_.push_back({path, std::nullopt});
  }

  /// Returns whether it succeeded. One failure must not keep the other files from being restored.
  static bool undo(const Change& change) {
    std::error_code error;
    if (!change.earlier) return std::filesystem::remove(change.path, error);
    try {
      if (file_bytes(change.path) != *change.earlier) write_file(change.path, *change.earlier);
      return true;
    } catch (const Error&) {
      return false;
    }
  }

  std::vector<Change> changes_;
};

}  // namespace encoding::detail
