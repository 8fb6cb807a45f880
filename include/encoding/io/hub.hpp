#pragma once

#include <dirent.h>
#include <sys/file.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>

#include "encoding/io/atomic_file.hpp"
#include "encoding/io/download.hpp"
#include "encoding/io/environment.hpp"
#include "encoding/io/read_weights.hpp"
#include "encoding/io/text_lines.hpp"

namespace encoding {
namespace detail {

inline std::filesystem::path hub_cache() {
  const std::string home = environment({"HOME"}, ".");
  const std::string caches = environment({"XDG_CACHE_HOME"}, home + "/.cache");
  const std::string folder =
      environment({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"},
                  environment({"HF_HOME"}, caches + "/huggingface") + "/hub");
  return folder.starts_with("~/") ? home + folder.substr(1) : folder;
}

inline bool hub_is_offline() {
  const std::string value = lower_case(environment({"HF_HUB_OFFLINE"}));
  return value == "1" || value == "true" || value == "yes" || value == "on";
}

}  // namespace detail

/// The defaults follow the variables of Hugging Face's own client, whose cache is shared.
struct HubOptions {
  std::string endpoint = detail::environment({"HF_ENDPOINT"}, "https://huggingface.co");
  std::filesystem::path cache = detail::hub_cache();
  std::string token = detail::environment({"HF_TOKEN"});
  bool offline = detail::hub_is_offline();
  /// Called as a download goes on, with the bytes so far and in all (0 if unknown).
  std::function<void(Index done, Index total)> progress;
};

namespace detail {

/// A model's folder in the cache: `refs/main` names a commit, and `snapshots/COMMIT` has its files.
class HubModel {
 public:
  HubModel(const std::string& name, const HubOptions& options)
      : name_(name),
        options_(options),
        folder_(options.cache / ("models--" + std::string(name).replace(name.find('/'), 1, "--"))) {
  }

  std::filesystem::path fetch() {
    if (const auto path = cached()) return *path;
    require(!options_.offline, name_, " is not in ", options_.cache.string(),
            ", and HF_HUB_OFFLINE forbids downloading it; unset that, or give a file");
    // Ranks and runs that start together download once.
    std::error_code ignored;
    std::filesystem::create_directories(options_.cache, ignored);
    const std::unique_ptr<DIR, Unlock> lock(::opendir(options_.cache.c_str()));
    if (lock) ::flock(::dirfd(lock.get()), LOCK_EX);
    if (const auto path = cached()) return *path;
    for (const char* file : files) {
      if (const auto path = download(file)) return *path;
    }
    refuse(name_, " is not a file, and ", options_.endpoint, " has no ", files[0], " or ", files[1],
           " for a model of that name; check the spelling");
  }

 private:
  static constexpr std::array files{"model.safetensors", "pytorch_model.bin"};
  struct Unlock {
    void operator()(DIR* folder) const { ::closedir(folder); }
  };

  static bool is_commit(std::string_view word) {
    return word.size() == 40 &&
           word.find_first_not_of("0123456789abcdef") == std::string_view::npos;
  }

  // A mirror that names no commit gets a stand-in.
  [[nodiscard]] std::string cached_commit() const {
    std::string commit;
    std::ifstream(folder_ / "refs/main") >> commit;
    return is_commit(commit) ? commit : std::string(40, '0');
  }

  [[nodiscard]] std::optional<std::filesystem::path> cached() const {
    for (const char* file : files) {
      std::filesystem::path path = folder_ / "snapshots" / cached_commit() / file;
      if (std::error_code ignored; std::filesystem::is_regular_file(path, ignored)) return path;
    }
    return std::nullopt;
  }

  // Nothing if the model has no such file.
  std::optional<std::filesystem::path> download(const char* file) {
    const std::string site =
        options_.endpoint.substr(0, options_.endpoint.find_last_not_of('/') + 1);
    const std::string url = text(site, '/', name_, "/resolve/main/", file);
    const long patience =
        std::strtol(environment({"HF_HUB_DOWNLOAD_TIMEOUT"}).c_str(), nullptr, 10);
    Download transfer(url, options_.token, patience > 0 ? patience : 30);

    std::string commit = cached_commit();
    const auto path = [&] { return folder_ / "snapshots" / commit / file; };
    std::optional<AtomicFile> draft;
    Index done = 0;
    const auto on_header = [&](std::string_view line) {
      constexpr std::string_view field = "x-repo-commit: ";
      if (draft || !lower_case(line).starts_with(field)) return;
      if (const auto named = line.substr(field.size(), 40); is_commit(named)) commit = named;
    };
    const long status = transfer.run(on_header, [&](std::string_view piece) {
      if (!draft) draft.emplace(path());
      draft->write(piece);
      done += std::ssize(piece);
      if (options_.progress) options_.progress(done, transfer.length());
    });

    if (status == 404) return std::nullopt;
    require(status != 401 && status != 403, name_, " is not a file, and ", site,
            " refuses it (HTTP ", status,
            "); check the spelling, and set HF_TOKEN if the model is private or gated");
    if (status != 200 || !draft) {
      throw Error(text("cannot download ", url, ": the server sent no file (HTTP ", status, ')'));
    }
    draft->commit();
    try {
      read_weights(path());
    } catch (const InputError& error) {  // Such as a proxy's login page, which must not be kept.
      std::filesystem::remove(path());
      throw Error(text("cannot download ", url, ": ", error.what()));
    }
    write_file(folder_ / "refs/main", commit);
    return path();
  }

  std::string name_;
  const HubOptions& options_;
  std::filesystem::path folder_;
};

/// OWNER/NAME, in the letters that the hub allows.
inline bool is_hub_name(std::string_view name) {
  const auto is_part = [](std::string_view part) {
    const auto allowed = [](unsigned char c) {
      return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.';
    };
    return !part.empty() && part.front() != '.' && std::ranges::all_of(part, allowed);
  };
  const std::size_t slash = name.find('/');
  return slash != std::string_view::npos && is_part(name.substr(0, slash)) &&
         is_part(name.substr(slash + 1));
}

/// Whether the user more likely means a file, perhaps mistyped, than a model on the hub.
inline bool means_a_file(const std::filesystem::path& path) {
  constexpr std::array<std::string_view, 8> endings{".safetensors", ".pth",  ".pt",  ".th",
                                                    ".tar",         ".ckpt", ".bin", ".zip"};
  std::error_code ignored;
  return !is_hub_name(path.native()) || std::filesystem::exists(path.parent_path(), ignored) ||
         std::ranges::count(endings, lower_case(path.extension().native())) > 0;
}

}  // namespace detail

/// The path of the weights that a user names: a file, or a model on the Hugging Face hub, such as
/// "timm/resnet50.a1_in1k", which is downloaded once. The prefix "hf-hub:" rules out a file.
inline std::filesystem::path fetch_weights(const std::string& name,
                                           const HubOptions& options = {}) {
  constexpr std::string_view prefix = "hf-hub:";
  if (!name.starts_with(prefix)) {
    return detail::means_a_file(name) ? std::filesystem::path(name)
                                      : detail::HubModel(name, options).fetch();
  }
  const std::string model = name.substr(prefix.size());
  detail::require(detail::is_hub_name(model), name, " is no model's name; write hf-hub:OWNER/NAME");
  return detail::HubModel(model, options).fetch();
}

}  // namespace encoding
