#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "encoding/io/atomic_file.hpp"
#include "encoding/io/file_bytes.hpp"

namespace encoding::detail {

inline constexpr std::string_view events_prefix = "events.out.tfevents.";
inline constexpr std::string_view events_suffix = ".encoding";

/// The files for TensorBoard that runs have written into a folder.
inline std::vector<std::filesystem::path> event_files(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> files;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (name.starts_with(events_prefix) && name.ends_with(events_suffix)) files.push_back(entry);
  }
  return files;
}

/// Copies of the log, the report and the like of a run that is being replaced. The new run writes
/// its own from its first step, but the old checkpoint stays until the new one is whole. If that
/// never happens, the copies go back beside it.
class RunBackup {
 public:
  explicit RunBackup(const std::filesystem::path& folder)
      : folder_(folder), copies_(folder / ".replaced") {}

  /// `mark` tells the old checkpoint from any that replaces it.
  void make(const std::vector<std::filesystem::path>& files, const std::string& mark) const {
    create_directory(copies_);
    for (const std::filesystem::path& file : files) {
      if (is_regular_file(file)) copy_file(file, copies_ / file.filename());
    }
    // Under their own names, TensorBoard would show them as another run.
    for (const std::filesystem::path& file : event_files(folder_)) {
      copy_file(file, copies_ / file.filename().string().substr(events_prefix.size()));
    }
    write_file(copies_ / mark_name, mark);
  }

  /// Puts the copies back if the folder's checkpoint still has that mark, and removes the backup.
  void settle(const std::string& mark) const {
    if (exists(copies_ / mark_name) && file_bytes(copies_ / mark_name) == mark) {
      for (const std::filesystem::path& file : event_files(folder_)) remove(file);
      for (const auto& entry : std::filesystem::directory_iterator(copies_)) {
        std::string name = entry.path().filename();
        if (name.ends_with(events_suffix)) name.insert(0, events_prefix);
        if (name != mark_name) write_file(folder_ / name, file_bytes(entry.path()));
      }
    }
    discard();
  }

  void discard() const {
    remove(copies_ / mark_name);
    remove_all(copies_);
  }

 private:
  static constexpr const char* mark_name = "checkpoint-mark";

  std::filesystem::path folder_;
  std::filesystem::path copies_;
};

}  // namespace encoding::detail
