#pragma once

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <system_error>
#include <utility>
#include <vector>

#include "encoding/io/atomic_file.hpp"

namespace encoding::detail {

/// Holds a folder against other runs, and knows where it is after a rename. The lock is on a file
/// of its own, because on an SMB share a locked file cannot be read. The system drops the lock
/// however the process ends; some file systems have none to give.
class FolderLock {
 public:
  /// Makes the folder if it is missing, and removes it again if it is still empty at the end.
  explicit FolderLock(const std::filesystem::path& folder) : FolderLock() {
    folder_ = folder;
    std::error_code error;
    for (auto part = folder; !part.empty() && !exists(part, error) && !error;) {
      made_.push_back(std::exchange(part, part.parent_path()));
    }
    create_directories(folder, error);
    require(!error, "cannot make the folder ", folder.string(), ": ", error.message(),
            "; give another `out`");
    lock();
    require_renaming();
  }
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock() {
    if (descriptor_ >= 0) {
      const std::filesystem::path place = find();
      if (!place.empty()) ::unlink((place / file_name).c_str());
      ::close(descriptor_);
    }
    for (const std::filesystem::path& folder : made_) ::rmdir(folder.c_str());
  }

  /// The folder's path at this moment. Throws an Error if it has been deleted.
  [[nodiscard]] std::filesystem::path place() const {
    std::filesystem::path found = find();
    if (!found.empty()) return found;
    throw Error(text("the run's folder ", folder_.string(),
                     " is gone, so the run has nowhere to save and stops"));
  }

 private:
  static constexpr const char* file_name = ".lock";

  // A constructor that delegates to this one runs the destructor if it throws.
  FolderLock() = default;

  void lock() {
    int tries = 0;
    do {  // A run that ends removes the file, perhaps just after this one has opened it.
      if (descriptor_ >= 0) ::close(descriptor_);
      descriptor_ = ::open((folder_ / file_name).c_str(), O_CREAT | O_RDWR | O_CLOEXEC, 0666);
      if (descriptor_ < 0) {
        const std::error_code cause(errno, std::generic_category());
        throw Error(text("cannot write to ", folder_.string(), ": ", cause.message()));
      }
      if (::flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EAGAIN) {
        ::close(std::exchange(descriptor_, -1));
        refuse("another run is writing to ", folder_.string(), "; give another `out`");
      }
    } while (!is_in(folder_) && ++tries < 3);
  }

  /// Checkpoints replace each other by renaming, which some mounts of object stores cannot do.
  void require_renaming() const {
    const std::filesystem::path from = folder_ / new_draft_name();
    const std::filesystem::path to = folder_ / new_draft_name();
    std::ofstream(from).close();
    std::ofstream(to).close();
    std::error_code error;
    std::filesystem::rename(from, to, error);
    ::unlink(from.c_str());
    ::unlink(to.c_str());
    require(!error, "a file cannot be renamed in ", folder_.string(), " (", error.message(),
            "), so no checkpoint could be saved there; give an `out` on another disk");
  }

  [[nodiscard]] bool is_in(const std::filesystem::path& folder) const {
    struct stat held{};
    struct stat named{};
    return ::fstat(descriptor_, &held) == 0 && ::stat((folder / file_name).c_str(), &named) == 0 &&
           held.st_dev == named.st_dev && held.st_ino == named.st_ino;
  }

  [[nodiscard]] std::filesystem::path find() const {
    if (is_in(folder_)) return folder_;
    std::error_code error;
    const std::filesystem::path moved =
        std::filesystem::read_symlink(text("/proc/self/fd/", descriptor_), error).parent_path();
    return !error && is_in(moved) ? moved : std::filesystem::path();
  }

  std::filesystem::path folder_;
  std::vector<std::filesystem::path> made_;  // the deepest first
  int descriptor_ = -1;
};

}  // namespace encoding::detail
