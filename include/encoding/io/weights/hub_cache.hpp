#pragma once

#include <dirent.h>
#include <sys/file.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>

#include "encoding/io/atomic_file.hpp"
#include "encoding/io/weights/hub_files.hpp"
#include "encoding/io/weights/shards.hpp"

namespace encoding::detail {

/// A model's folder in the cache of Hugging Face's client. `refs/REVISION` names a commit, and
/// `snapshots/COMMIT` has its files, the large ones as links to `blobs/HASH`. An empty file in
/// `.no_exist/COMMIT` says that the commit has no file of that name.
class HubCache {
 public:
  struct Unlock {
    void operator()(DIR* folder) const { ::closedir(folder); }
  };
  using Lock = std::unique_ptr<DIR, Unlock>;

  HubCache(const std::filesystem::path& cache, std::string model)
      : folder_(cache / ("models--" + model.replace(model.find('/'), 1, "--"))) {}

  /// Stands in for the commit of a mirror that names none.
  static std::string unknown_commit() { return std::string(40, '0'); }

  static bool has_file(const std::filesystem::path& path) {
    std::error_code ignored;
    return std::filesystem::is_regular_file(path, ignored);
  }

  /// While the result lives, other ranks and runs wait to download.
  [[nodiscard]] Lock lock() const {
    std::error_code ignored;
    std::filesystem::create_directories(folder_.parent_path(), ignored);
    Lock held(::opendir(folder_.parent_path().c_str()));
    if (held) ::flock(::dirfd(held.get()), LOCK_EX);
    return held;
  }

  /// The commit at which a revision was last seen. Empty if it never was.
  [[nodiscard]] std::string commit_of(const std::string& revision) const {
    if (is_commit(revision)) return revision;
    std::string commit;
    std::ifstream(folder_ / "refs" / revision) >> commit;
    if (is_commit(commit)) return commit;
    return revision == hub_main_branch ? unknown_commit() : "";
  }
  void set_commit(const std::string& revision, const std::string& commit) const {
    if (is_commit(revision) || commit_of(revision) == commit) return;
    write_file(folder_ / "refs" / revision, commit);
  }

  [[nodiscard]] std::filesystem::path file(const std::string& commit, std::string_view name) const {
    return folder_ / "snapshots" / commit / name;
  }
  [[nodiscard]] std::filesystem::path absence(const std::string& commit,
                                              std::string_view name) const {
    return folder_ / ".no_exist" / commit / name;
  }
  [[nodiscard]] std::filesystem::path blob(const std::string& hash) const {
    return folder_ / "blobs" / hash;
  }

  /// Makes a blob a commit's file. Where there can be no links, the blob itself moves.
  void link(const std::string& hash, const std::filesystem::path& file) const {
    namespace fs = std::filesystem;
    std::error_code error;
    fs::create_directories(file.parent_path(), error);
    fs::remove(file, error);  // A link whose blob was deleted.
    fs::create_symlink(fs::path("../../blobs") / hash, file, error);
    if (error) fs::rename(blob(hash), file, error);
    if (error) throw Error(text("cannot write ", file.string(), ": ", error.message()));
  }

  /// A commit's weights, if all of them are here.
  [[nodiscard]] std::optional<std::filesystem::path> weights(const std::string& commit) const {
    const auto is_here = [&](const auto& shard) { return has_file(file(commit, shard.first)); };
    for (const std::string_view name : hub_weights_names) {
      std::filesystem::path path = file(commit, name);
      if (commit.empty() || !has_file(path)) continue;
      if (!is_shard_index(path) || std::ranges::all_of(read_shard_index(path), is_here))
        return path;
    }
    return std::nullopt;
  }

 private:
  std::filesystem::path folder_;
};

}  // namespace encoding::detail
