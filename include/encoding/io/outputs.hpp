#pragma once

// The one rule for what a command may replace.

#include <sys/stat.h>

#include <algorithm>
#include <concepts>
#include <filesystem>
#include <set>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "encoding/io/atomic_file.hpp"
#include "encoding/io/output_ledger.hpp"

namespace encoding {

struct OutputOptions {
  /// What the files are, in the plural: "predictions", "drawings" or "exports".
  std::string kind{};
  bool overwrite = false;  ///< whether any file but an input may be replaced
  /// The files that the command reads, and the folders of its data set.
  std::vector<std::filesystem::path> inputs{};
};

namespace detail {

/// The files that a command must never replace, and the folders that it must never write into.
/// They are known by device and inode, so a link or another spelling of the path is no way round.
class ProtectedInputs {
 public:
  explicit ProtectedInputs(const std::vector<std::filesystem::path>& inputs) {
    for (const std::filesystem::path& input : inputs) {
      struct stat status{};
      if (::stat(input.c_str(), &status) == 0) known_.emplace(status.st_dev, status.st_ino);
    }
  }

  void require_spared(const std::filesystem::path& file) const {
    require(!holds(file), "the output ", file.string(),
            " would replace an input of this command; give another `out`");
    std::error_code unreachable;  // Writing the file will name that cause.
    for (std::filesystem::path folder = weakly_canonical(absolute(file), unreachable);
         folder.has_relative_path();) {
      folder = folder.parent_path();
      require(!holds(folder), "the output ", file.string(), " would be written into ",
              folder.string(), ", which is part of the data set; give another `out`");
    }
  }

  [[nodiscard]] bool holds(const std::filesystem::path& path) const {
    struct stat status{};
    return ::stat(path.c_str(), &status) == 0 && known_.contains({status.st_dev, status.st_ino});
  }

 private:
  std::set<std::pair<dev_t, ino_t>> known_;
};

}  // namespace detail

/// Writes a command's files. It replaces only earlier files of the same kind that nobody has edited
/// since, or any with `overwrite`, and never an input. Several threads may use one at once.
///
///     const Outputs outputs({.kind = "predictions", .inputs = images});
///     for (const auto& file : files) outputs.check(file);
///     outputs.write(files[0], [&](const auto& draft) { write_png(draft, mask, palette); });
class Outputs {
 public:
  explicit Outputs(const OutputOptions& options)
      : kind_(options.kind), overwrite_(options.overwrite), inputs_(options.inputs) {}

  /// Throws an InputError if the file may not be written. Check all files before writing the
  /// first, so that a refused call changes nothing.
  void check(const std::filesystem::path& file) const {
    inputs_.require_spared(file);
    std::error_code absent;
    detail::require(!is_directory(file, absent), "the output ", file.string(),
                    " is a folder; move it, or give another `out`");
    detail::require(overwrite_ || !is_regular_file(file, absent) || ledger_.lists(kind_, file),
                    file.string(), " exists, and is not one of this program's unedited ", kind_,
                    "; give another `out`, or replace it with `overwrite`");
  }

  /// `write_to(draft)` writes the content to the path that it is given, which has the file's
  /// extension. The draft is entered in the ledger before it takes the file's place, so a command
  /// that is killed at any moment can be run again.
  template <std::invocable<const std::filesystem::path&> Write>
  void write(const std::filesystem::path& file, Write write_to) const {
    namespace fs = std::filesystem;
    check(file);  // Someone may have edited it since the command began.
    std::error_code error;
    const fs::file_status earlier = fs::status(file, error);
    if (fs::is_other(earlier)) {  // A pipe or a device.
      write_to(file);
      return;
    }
    const fs::path target = weakly_canonical(absolute(file), error);
    const fs::path draft = (error ? file : target).parent_path() /
                           (detail::new_draft_name() + file.extension().string());
    try {
      write_to(draft);
      ledger_.add(kind_, file, draft);
    } catch (const InputError& failure) {
      throw InputError(abandon(draft, file, failure.what()));
    } catch (const OutOfMemory&) {
      throw;
    } catch (const Error& failure) {
      throw Error(abandon(draft, file, failure.what()));
    }
    if (fs::exists(earlier)) fs::permissions(draft, earlier.permissions(), error);
    fs::rename(draft, target, error);
    if (error) detail::fail_to_rename(draft, file, error);
  }

 private:
  /// Removes the draft, and returns the message with the name that the user knows.
  static std::string abandon(const std::filesystem::path& draft, const std::filesystem::path& file,
                             std::string message) {
    std::error_code absent;
    std::filesystem::remove(draft, absent);
    const std::size_t at = message.find(draft.native());
    if (at != std::string::npos) message.replace(at, draft.native().size(), file.native());
    return message;
  }

  std::string kind_;
  bool overwrite_;
  detail::ProtectedInputs inputs_;
  mutable detail::OutputLedger ledger_;
};

}  // namespace encoding
