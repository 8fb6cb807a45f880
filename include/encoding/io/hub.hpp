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
#include <vector>

#include "encoding/io/atomic_file.hpp"
#include "encoding/io/environment.hpp"
#include "encoding/io/file_bytes.hpp"
#include "encoding/io/read_weights.hpp"
#include "encoding/io/text_lines.hpp"
#include "encoding/io/weights/download.hpp"
#include "encoding/io/weights/hub_files.hpp"
#include "encoding/io/weights/url_secrets.hpp"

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
  std::function<void(Index done, Index total)> progress{};
};

namespace detail {

/// A model's folder in the cache: `refs/main` names a commit, and `snapshots/COMMIT` has its files.
/// An empty file in `.no_exist/COMMIT` says that the model has no file of that name.
class HubModel {
 public:
  HubModel(const std::string& name, const HubOptions& options)
      : name_(name),
        options_(options),
        folder_(options.cache / ("models--" + std::string(name).replace(name.find('/'), 1, "--"))) {
  }

  std::filesystem::path fetch() {
    if (const auto path = cached(); path && (options_.offline || !lacks_configs())) return *path;
    require(!options_.offline, name_, " is not in ", options_.cache.string(),
            ", and HF_HUB_OFFLINE forbids downloading it; unset that, or give a file");
    // Ranks and runs that start together download once.
    std::error_code ignored;
    std::filesystem::create_directories(options_.cache, ignored);
    const std::unique_ptr<DIR, Unlock> lock(::opendir(options_.cache.c_str()));
    if (lock) ::flock(::dirfd(lock.get()), LOCK_EX);
    if (const auto path = cached()) {
      complete_cached_model();
      return *path;
    }
    // These come first, so that a failure does not leave weights behind that lack their config.
    const std::vector<ConfigAnswer> configs = ask_for_configs("main", download_patience());
    for (const std::string_view file : hub_weights_names) {
      if (const auto path = download(file, configs)) return *path;
    }
    refuse(name_, " is not a file, and ", without_secrets(site()), " has no ", hub_weights_names[0],
           " or ", hub_weights_names[1], " for a model of that name; check the spelling");
  }

 private:
  /// What the server says to a request for one of the files that describe a model.
  struct ConfigAnswer {
    std::string_view file;
    std::string commit{};  // empty if the server names none
    long status = 0;
    std::string json{};  // empty if it sends none
  };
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

  static void note_commit(std::string_view header, std::string& commit) {
    constexpr std::string_view field = "x-repo-commit: ";
    if (!lower_case(header).starts_with(field)) return;
    if (const auto named = header.substr(field.size(), 40); is_commit(named)) commit = named;
  }

  static long seconds_in(const char* variable, long fallback) {
    const long seconds = std::strtol(environment({variable}).c_str(), nullptr, 10);
    return seconds > 0 ? seconds : fallback;
  }
  static long download_patience() { return seconds_in("HF_HUB_DOWNLOAD_TIMEOUT", 30); }

  static bool has_file(const std::filesystem::path& path) {
    std::error_code ignored;
    return std::filesystem::is_regular_file(path, ignored);
  }

  static bool is_of_transformers(std::string_view config) {
    return config.find("\"model_type\"") != std::string_view::npos;
  }

  [[nodiscard]] std::string site() const {
    return options_.endpoint.substr(0, options_.endpoint.find_last_not_of('/') + 1);
  }
  [[nodiscard]] std::string url_of(std::string_view file, std::string_view revision) const {
    return text(site(), '/', name_, "/resolve/", revision, '/', file);
  }
  [[noreturn]] static void fail(const std::string& url, const std::string& cause) {
    throw DownloadError(text("cannot download ", without_secrets(url), ": ", cause));
  }

  [[nodiscard]] std::optional<std::filesystem::path> cached() const {
    for (const std::string_view file : hub_weights_names) {
      std::filesystem::path path = folder_ / "snapshots" / cached_commit() / file;
      if (has_file(path)) return path;
    }
    return std::nullopt;
  }

  [[nodiscard]] bool lacks_configs() const {
    const std::filesystem::path snapshot = folder_ / "snapshots" / cached_commit();
    const auto lacks = [&](std::string_view file) {
      return !has_file(snapshot / file) &&
             !has_file(folder_ / ".no_exist" / cached_commit() / file);
    };
    return lacks(hub_config_name) ||
           (has_file(snapshot / hub_config_name) && lacks(hub_preprocessor_name) &&
            is_of_transformers(file_bytes(snapshot / hub_config_name)));
  }

  [[nodiscard]] ConfigAnswer ask_for(std::string_view file, std::string_view revision,
                                     long patience) const {
    constexpr std::size_t most_bytes = std::size_t{256} << 20;
    const std::string url = url_of(file, revision);
    ConfigAnswer answer{file};
    answer.status = Download(url, options_.token, patience)
                        .run([&](std::string_view header) { note_commit(header, answer.commit); },
                             [&](std::string_view piece) {
                               answer.json += piece;
                               if (answer.json.size() > most_bytes) fail(url, "it is too large");
                             });
    // If the model is private or unknown, the request for its weights will say so.
    if (std::ranges::count(std::array{200, 401, 403, 404}, answer.status) == 0) {
      fail(url, text("the server sent no file (HTTP ", answer.status, ')'));
    }
    // Some mirrors send a page in place of a missing file.
    const std::size_t start = answer.json.find_first_not_of(" \t\r\n\xEF\xBB\xBF");
    if (start == std::string::npos || answer.json[start] != '{') {
      answer.json.clear();
    } else if (!nlohmann::json::accept(answer.json)) {
      fail(url, "its JSON is cut off or damaged");
    }
    return answer;
  }

  [[nodiscard]] std::vector<ConfigAnswer> ask_for_configs(std::string_view revision,
                                                          long patience) const {
    std::vector<ConfigAnswer> answers{ask_for(hub_config_name, revision, patience)};
    if (is_of_transformers(answers.front().json)) {
      answers.push_back(ask_for(hub_preprocessor_name, revision, patience));
    }
    return answers;
  }

  void keep(const std::vector<ConfigAnswer>& answers, const std::string& commit) const {
    for (const ConfigAnswer& answer : answers) {
      const std::filesystem::path path = folder_ / "snapshots" / commit / answer.file;
      if (has_file(path)) continue;  // It may be a link into the blobs of Hugging Face's client.
      if (!answer.json.empty()) write_file(path, answer.json);
      if (answer.status == 404) write_file(folder_ / ".no_exist" / commit / answer.file, "");
    }
  }

  // timm, and this library's first release, cache the weights of many models without their config.
  void complete_cached_model() const {
    if (!lacks_configs()) return;
    const std::string commit = cached_commit();
    const long patience = seconds_in("HF_HUB_ETAG_TIMEOUT", 10);
    try {
      std::vector<ConfigAnswer> answers = ask_for_configs("main", patience);
      const std::string& latest = answers.front().commit;
      if (!latest.empty() && latest != commit && commit != std::string(40, '0')) {
        answers = ask_for_configs(commit, patience);
      }
      keep(answers, commit);
    } catch (const Error&) {
      return;  // With no network the cached weights still serve, as a file with no config does.
    }
  }

  // Nothing if the model has no such file.
  std::optional<std::filesystem::path> download(std::string_view file,
                                                const std::vector<ConfigAnswer>& configs) {
    const std::string url = url_of(file, "main");
    Download transfer(url, options_.token, download_patience());

    std::string commit = cached_commit();
    const auto path = [&] { return folder_ / "snapshots" / commit / file; };
    std::optional<AtomicFile> draft;
    Index done = 0;
    const auto on_header = [&](std::string_view header) {
      if (!draft) note_commit(header, commit);
    };
    const long status = transfer.run(on_header, [&](std::string_view piece) {
      if (!draft) draft.emplace(path());
      draft->write(piece);
      done += std::ssize(piece);
      if (options_.progress) options_.progress(done, transfer.length());
    });

    if (status == 404) return std::nullopt;
    require(status != 401 && status != 403, name_, " is not a file, and ", without_secrets(site()),
            " refuses it (HTTP ", status,
            "); check the spelling, and set HF_TOKEN if the model is private or gated");
    if (status != 200 || !draft) fail(url, text("the server sent no file (HTTP ", status, ')'));
    draft->commit();
    try {
      read_weights(path());
    } catch (const InputError& error) {  // Such as a proxy's login page, which must not be kept.
      std::filesystem::remove(path());
      fail(url, error.what());
    }
    keep(configs, commit);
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
/// "timm/resnet50.a1_in1k", which is downloaded once, with the config that `read_hub_config` reads.
/// The prefix "hf-hub:" rules out a file.
inline std::filesystem::path fetch_weights(const std::string& name,
                                           const HubOptions& options = {}) {
  constexpr std::string_view prefix = "hf-hub:";
  detail::require(name.find("://") == std::string::npos, detail::without_secrets(name),
                  " is a URL; download the file and give its path, or give a name on the hub");
  if (!name.starts_with(prefix)) {
    return detail::means_a_file(name) ? std::filesystem::path(name)
                                      : detail::HubModel(name, options).fetch();
  }
  const std::string model = name.substr(prefix.size());
  detail::require(detail::is_hub_name(model), name, " is no model's name; write hf-hub:OWNER/NAME");
  return detail::HubModel(model, options).fetch();
}

}  // namespace encoding
