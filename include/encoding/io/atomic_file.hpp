#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <random>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "encoding/core/error.hpp"

namespace encoding {
namespace detail {

/// A hidden name that no other process has, on this machine or on another that shares the folder.
inline std::string new_draft_name() {
  std::random_device chance;
  return text(".draft-", std::hex, chance(), chance());
}

/// A finished draft may be hours of work, so it is kept and named.
[[noreturn]] inline void fail_to_rename(const std::filesystem::path& draft,
                                        const std::filesystem::path& file, std::error_code cause) {
  throw Error(text("cannot write ", file.string(), ": renaming fails (", cause.message(),
                   "); the finished file is kept as ", draft.string()));
}

}  // namespace detail

/// A file that appears whole or not at all. Until `commit()` returns, an earlier file of that name
/// stays as it was, whether the disk fills, an exception passes or the process is killed.
/// Missing folders are made. A failure throws an Error that names the file and the cause.
///
///     AtomicFile file(path);
///     file.write(header);
///     file.write(std::as_bytes(std::span(values)));
///     file.commit();
class AtomicFile {
 public:
  explicit AtomicFile(std::filesystem::path path) : AtomicFile() {
    namespace fs = std::filesystem;
    path_ = std::move(path);
    std::error_code error;
    const fs::file_status earlier = fs::status(path_, error);
    detail::require(path_.has_filename() && !fs::is_directory(earlier), "cannot write '",
                    path_.string(), "': give the name of a file, not of a folder");
    if (fs::is_other(earlier)) {  // A pipe or a device must be written to, not replaced.
      descriptor_ = ::open(path_.c_str(), O_WRONLY | O_CLOEXEC);
      check(descriptor_ >= 0);
      return;
    }
    target_ = fs::weakly_canonical(fs::absolute(path_), error);  // A link keeps pointing at it.
    if (!error) fs::create_directories(target_.parent_path(), error);
    if (error) fail(error);
    // All else goes through this descriptor, and so follows a folder that is renamed meanwhile.
    folder_ = ::open(target_.parent_path().c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC);
    check(folder_ >= 0);
    open_draft();
    if (fs::exists(earlier)) ::fchmod(descriptor_, static_cast<mode_t>(earlier.permissions()));
  }
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile() {
    if (descriptor_ >= 0) ::close(descriptor_);
    if (!draft_.empty()) ::unlinkat(folder_, draft_.c_str(), 0);
    if (folder_ >= 0) ::close(folder_);
  }

  /// Appends to the file. Small pieces are buffered; large ones are not copied.
  void write(std::string_view text) {
    if (buffer_.size() + text.size() > buffer_size) flush();
    if (text.size() > buffer_size) {
      write_through(text);
    } else {
      buffer_ += text;
    }
  }
  void write(std::span<const std::byte> bytes) {
    write(std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size()));
  }

  /// Writes at a position, for formats whose start points to their end. Do not mix it with `write`.
  void write_at(std::uint64_t position, std::string_view bytes) {
    check(::lseek(descriptor_, static_cast<off_t>(position), SEEK_SET) >= 0);
    write_through(bytes);
  }

  /// Brings the content to the disk and puts it in place of any earlier file.
  void commit() {
    flush();
    if (target_.empty()) return;
    check(::fsync(descriptor_) == 0 || errno == EINVAL);  // Some file systems have no fsync.
    if (draft_.empty()) {
      draft_ = detail::new_draft_name();
      const std::string self = detail::text(open_files, '/', descriptor_);
      check(::linkat(AT_FDCWD, self.c_str(), folder_, draft_.c_str(), AT_SYMLINK_FOLLOW) == 0);
    }
    check(::close(std::exchange(descriptor_, -1)) == 0);
    const std::string finished = std::exchange(draft_, {});
    if (::renameat(folder_, finished.c_str(), folder_, target_.filename().c_str()) != 0) {
      const std::error_code cause(errno, std::generic_category());
      detail::fail_to_rename(target_.parent_path() / finished, path_, cause);
    }
    // The new name survives a power cut once its folder is on the disk too.
    const int folder = ::openat(folder_, ".", O_RDONLY | O_CLOEXEC);
    if (folder >= 0) {
      ::fsync(folder);
      ::close(folder);
    }
  }

 private:
  static constexpr std::size_t buffer_size = 1 << 16;
  static constexpr const char* open_files = "/proc/self/fd";

  // A constructor that delegates to this one runs the destructor if it throws.
  AtomicFile() = default;

  // Where the file system allows it the draft has no name, so that a kill leaves nothing behind.
  void open_draft() {
    if (::access(open_files, X_OK) == 0) {
      descriptor_ = ::openat(folder_, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
    }
    if (descriptor_ >= 0) return;
    draft_ = detail::new_draft_name();
    descriptor_ = ::openat(folder_, draft_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
    check(descriptor_ >= 0);
  }

  void flush() {
    if (failure_) fail(failure_);  // A caller that swallowed the error must not commit half a file.
    write_through(buffer_);
    buffer_.clear();
  }

  void write_through(std::string_view rest) {
    while (!rest.empty()) {
      const ssize_t written = ::write(descriptor_, rest.data(), rest.size());
      check(written >= 0 || errno == EINTR);
      if (written > 0) rest.remove_prefix(static_cast<std::size_t>(written));
    }
  }

  void check(bool succeeded) {
    if (!succeeded) fail({errno, std::generic_category()});
  }
  [[noreturn]] void fail(std::error_code cause) {
    failure_ = cause;
    throw Error(detail::text("cannot write ", path_.string(), ": ", cause.message()));
  }

  std::filesystem::path path_;    // As the user gave it.
  std::filesystem::path target_;  // Empty for a pipe or a device.
  std::string draft_;             // Empty while the draft has no name.
  int folder_ = -1;
  int descriptor_ = -1;
  std::string buffer_;
  std::error_code failure_;
};

/// Writes a whole file through an AtomicFile.
inline void write_file(const std::filesystem::path& path, std::span<const std::byte> bytes) {
  AtomicFile file(path);
  file.write(bytes);
  file.commit();
}
inline void write_file(const std::filesystem::path& path, std::string_view text) {
  write_file(path, std::as_bytes(std::span(text)));
}

}  // namespace encoding
