#pragma once

#include <zlib.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "encoding/io/file_bytes.hpp"
#include "encoding/io/read_weights.hpp"
#include "encoding/io/weights/hub_cache.hpp"
#include "encoding/io/weights/hub_server.hpp"

namespace encoding::detail {

/// Brings the weights of one revision of a model into the cache, with their configs.
class HubModel {
 public:
  HubModel(const HubName& name, const HubOptions& options)
      : name_(name),
        options_(options),
        cache_(options.cache, name.model),
        commit_(cache_.commit_of(name.revision)) {}

  std::filesystem::path fetch() {
    const std::optional<std::filesystem::path> cached = cache_.weights(commit_);
    if (options_.offline) {
      require(cached.has_value(), name_.shown(), " is not in ", options_.cache.string(),
              ", and HF_HUB_OFFLINE or TRANSFORMERS_OFFLINE forbids downloading it; unset that, or "
              "give a file");
      return *cached;
    }
    HubServer server(name_.model, name_.revision, options_);
    if (cached && is_commit(name_.revision)) return with_configs(server, *cached);

    server.set_hasty(cached.has_value());
    std::pair<std::string_view, HubAnswer> found;
    try {
      found = find_weights(server);
    } catch (const Error& error) {
      // A hub that answers has the last word on what it holds.
      if (!cached || is_gone_) throw;
      if (options_.notice) {
        options_.notice(text("the cached ", name_.shown(), " is used, as the hub did not say ",
                             "whether there is a newer one: ", error.what()));
      }
      return *cached;
    }
    const auto& [file, answer] = found;
    if (!answer.commit.empty()) commit_ = answer.commit;
    if (commit_.empty()) commit_ = stand_in_commit();
    server.pin(answer.commit);
    if (const auto path = cache_.weights(commit_)) return with_configs(server, *path);

    server.set_hasty(false);
    const HubCache::Lock lock = cache_.lock();  // Ranks and runs that start together download once.
    if (const auto path = cache_.weights(commit_)) return with_configs(server, *path);
    return download(server, file, answer);
  }

 private:
  /// One of the files that describe a model.
  struct Config {
    std::string_view file;
    long status = 0;
    std::string json{};  // empty if the server sends none
  };

  /// Keeps revisions apart on a mirror that names no commit.
  [[nodiscard]] std::string stand_in_commit() const {
    const auto* const letters = reinterpret_cast<const Bytef*>(name_.revision.data());
    const std::string digits = text(std::hex, ::crc32_z(0, letters, name_.revision.size()));
    return HubCache::unknown_commit().substr(digits.size()) + digits;
  }

  /// The first of the weights' usual names that the model has.
  std::pair<std::string_view, HubAnswer> find_weights(HubServer& server) {
    const std::string site = without_secrets(server.site());
    HubAnswer answer;
    for (const std::string_view file : hub_weights_names) {
      answer = server.describe(file);
      if (answer.status == 200) return {file, answer};
      require(answer.error != "GatedRepo", name_.shown(), " is gated on ", site,
              "; ask for access on its page, then run 'hf auth login' or set HF_TOKEN");
      require(answer.status != 401 && answer.status != 403, name_.shown(), " is not a file, and ",
              site, " refuses it (HTTP ", answer.status, "); check the spelling, and ",
              options_.token.empty()
                  ? "run 'hf auth login' or set HF_TOKEN if the model is private or gated"
                  : "that the token of HF_TOKEN or 'hf auth login' is valid and may read it");
      if (answer.status != 404) server.fail_with(file, answer.status);
      is_gone_ = answer.error == "RevisionNotFound";
      require(!is_gone_, name_.model, " has no revision '", name_.revision, "' on ", site,
              "; name a branch, a tag or a commit after the @");
    }
    is_gone_ = answer.error == "EntryNotFound";
    require(!is_gone_, name_.shown(), " is on ", site, ", but has no ", hub_weights_names[0],
            " or ", hub_weights_names[2],
            ", whole or in shards; download its weights and give their path");
    refuse(name_.shown(), " is not a file, and ", site, " has no ", hub_weights_names[0], " or ",
           hub_weights_names[2], " for a model of that name; check the spelling");
  }

  std::filesystem::path download(HubServer& server, std::string_view file,
                                 const HubAnswer& answer) const {
    // These come first, so that a failure does not leave weights behind that lack their config.
    const std::vector<Config> configs = read_configs(server);
    std::filesystem::path path = cache_.file(commit_, file);
    download_file(server, file, answer);
    if (is_shard_index(path)) {
      for (const auto& entry : read_shard_index(path)) {
        const std::string& shard = entry.first;
        if (HubCache::has_file(cache_.file(commit_, shard))) continue;
        const HubAnswer of_shard = server.describe(shard);
        if (of_shard.status != 200) server.fail_with(shard, of_shard.status);
        download_file(server, shard, of_shard);
      }
    }
    keep(configs);
    cache_.set_commit(name_.revision, commit_);
    return path;
  }

  /// A file that an earlier commit had too is not fetched again.
  void download_file(HubServer& server, std::string_view file, const HubAnswer& answer) const {
    const std::filesystem::path path = cache_.file(commit_, file);
    const std::filesystem::path content = answer.hash.empty() ? path : cache_.blob(answer.hash);
    if (!HubCache::has_file(content)) {
      server.download(file, answer.size, content);
      try {
        if (is_shard_index(path)) {
          read_shard_index(content);
        } else {
          read_weights(content);
        }
      } catch (const InputError& error) {  // Such as a proxy's login page, which must not be kept.
        std::filesystem::remove(content);
        throw DownloadError(server.url_of(file), error.what());
      }
    }
    if (content != path) cache_.link(answer.hash, path);
  }

  static bool is_of_transformers(std::string_view config) {
    return config.find("\"model_type\"") != std::string_view::npos;
  }

  static Config read_config(HubServer& server, std::string_view file) {
    Config config{file};
    config.status = server.read(file, config.json).status;
    // A mirror may refuse what it lacks.
    if (std::ranges::count(std::array{200, 401, 403, 404}, config.status) == 0) {
      server.fail_with(file, config.status);
    }
    // Some mirrors send a page in place of a missing file.
    const std::size_t start = config.json.find_first_not_of(" \t\r\n\xEF\xBB\xBF");
    if (start == std::string::npos || config.json[start] != '{') {
      config.json.clear();
    } else if (!nlohmann::json::accept(config.json)) {
      throw DownloadError(server.url_of(file), "its JSON is cut off or damaged");
    }
    return config;
  }

  static std::vector<Config> read_configs(HubServer& server) {
    std::vector<Config> configs{read_config(server, hub_config_name)};
    if (is_of_transformers(configs.front().json)) {
      configs.push_back(read_config(server, hub_preprocessor_name));
    }
    return configs;
  }

  void keep(const std::vector<Config>& configs) const {
    for (const Config& config : configs) {
      const std::filesystem::path path = cache_.file(commit_, config.file);
      if (HubCache::has_file(path)) continue;  // It may be a link that Hugging Face's client made.
      if (!config.json.empty()) write_file(path, config.json);
      if (config.status == 404) write_file(cache_.absence(commit_, config.file), "");
    }
  }

  [[nodiscard]] bool lacks_configs() const {
    const auto lacks = [&](std::string_view file) {
      return !HubCache::has_file(cache_.file(commit_, file)) &&
             !HubCache::has_file(cache_.absence(commit_, file));
    };
    const std::filesystem::path config = cache_.file(commit_, hub_config_name);
    return lacks(hub_config_name) || (HubCache::has_file(config) && lacks(hub_preprocessor_name) &&
                                      is_of_transformers(file_bytes(config)));
  }

  /// Gives weights that are cached. timm caches those of many models without their config.
  std::filesystem::path with_configs(HubServer& server, std::filesystem::path weights) const {
    server.set_hasty(true);
    try {
      cache_.set_commit(name_.revision, commit_);
      if (lacks_configs()) keep(read_configs(server));
    } catch (const Error&) {
      return weights;  // They serve with no network too, and from a cache that is read-only.
    }
    return weights;
  }

  HubName name_;
  const HubOptions& options_;
  HubCache cache_;
  std::string commit_;
  bool is_gone_ = false;  // whether the hub has said that it lacks the revision or its weights
};

}  // namespace encoding::detail
