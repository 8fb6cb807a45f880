#pragma once

// Asking the hub for a model's files, with retries.

#include <algorithm>
#include <chrono>
#include <concepts>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <utility>

#include "encoding/io/atomic_file.hpp"
#include "encoding/io/weights/download.hpp"
#include "encoding/io/weights/hub_files.hpp"
#include "encoding/io/weights/hub_options.hpp"
#include "encoding/io/weights/shards.hpp"

namespace encoding::detail {

/// What the hub says of a file.
struct HubAnswer {
  long status = 0;       ///< 200 if it has the file
  std::string error{};   ///< its name for a refusal, such as "GatedRepo"
  std::string commit{};  ///< empty if it names none, as some mirrors do
  std::string hash{};    ///< of the content, which names its blob in the cache; it may be empty
  std::optional<Index> size{};

  /// Takes what an answer says. A large file is described by the redirect to its storage.
  void add(const HttpAnswer& answer) {
    status = answer.redirects() || answer.has_body() ? 200 : answer.status;
    error = answer.field("x-error-code");
    const std::string named = answer.field("x-repo-commit");
    if (commit.empty() && is_commit(named)) commit = named;
    if (hash.empty()) hash = hash_in(answer.field("x-linked-etag"));
    if (!size) size = parse_number(answer.field("x-linked-size"));
    if (answer.status != 200) return;
    if (hash.empty()) hash = hash_in(answer.field("etag"));
    if (!size) size = parse_number(answer.field("content-length"));
    if (size <= 0) size.reset();
  }

 private:
  static std::string hash_in(std::string tag) {
    if (tag.starts_with("W/")) tag.erase(0, 2);
    std::erase(tag, '"');
    return is_hexadecimal(tag, 40) || is_hexadecimal(tag, 64) ? tag : "";
  }
};

/// Counts failures, and waits after each.
class Retries {
 public:
  Retries(const HubOptions& options, int allowed) : options_(&options), allowed_(allowed) {}

  template <std::invocable Attempt>
  auto run(const std::string& url, const Attempt& attempt) {
    while (true) {
      try {
        return attempt();
      } catch (const TransientError& error) {
        if (failures_ >= allowed_) throw;
        wait_after(error, url);
      }
    }
  }

  /// Starts the count again, for a download that has come further than before.
  void forgive() { failures_ = 0; }

 private:
  void wait_after(const TransientError& error, const std::string& url) {
    constexpr Index longest = 600;
    if (error.wait > longest) {
      throw DownloadError(
          url, text(error.cause, ", and asks to wait ", *error.wait, " seconds; try again then"));
    }
    const double own = options_->retry_pause * (1 << std::min(failures_++, 3));
    const double seconds = std::max(own, static_cast<double>(error.wait.value_or(0)));
    if (options_->notice) {
      options_->notice(text(without_secrets(url), ": ", error.cause, "; retry ", failures_, " of ",
                            allowed_, " in ", seconds, " s"));
    }
    std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
  }

  const HubOptions* options_;
  int allowed_;
  int failures_ = 0;
};

/// One revision of a model on the hub. Once `pin` has been called, all files are of one commit.
class HubServer {
 public:
  HubServer(std::string model, std::string revision, const HubOptions& options)
      : model_(std::move(model)), revision_(std::move(revision)), options_(&options) {
    require(std::ranges::all_of(options.token, [](char c) { return c > ' ' && c <= '~'; }),
            "the token for the hub has a blank or a letter that no token has; mend HF_TOKEN, or "
            "log in again");
  }

  [[nodiscard]] std::string site() const {
    return options_->endpoint.substr(0, options_->endpoint.find_last_not_of('/') + 1);
  }
  [[nodiscard]] std::string url_of(std::string_view file) const {
    std::string revision;
    for (const char c : revision_) revision += c == '/' ? "%2F" : std::string(1, c);
    return text(site(), '/', model_, "/resolve/", revision, '/', file);
  }

  void pin(std::string commit) { commit_ = std::move(commit); }

  /// For when the cache can serve: a failure then costs no retries, and little waiting.
  void set_hasty(bool hasty) { hasty_ = hasty; }

  /// Asks about a file without fetching it.
  HubAnswer describe(std::string_view file) {
    return retries().run(url_of(file), [&] { return ask(file, {.head = true}, {}); });
  }

  /// Fetches a small file into `content`.
  HubAnswer read(std::string_view file, std::string& content) {
    constexpr std::size_t most_bytes = std::size_t{256} << 20;
    return retries().run(url_of(file), [&] {
      content.clear();
      return ask(file, {}, [&](const HttpAnswer& /*answer*/, std::string_view piece) {
        content += piece;
        if (content.size() > most_bytes) throw DownloadError(url_of(file), "it is too large");
      });
    });
  }

  /// Fetches a file of that size, if it is known. After a cut, it asks for the rest.
  void download(std::string_view file, std::optional<Index> size, const std::filesystem::path& to) {
    const std::string url = url_of(file);
    std::optional<AtomicFile> draft;
    Index done = 0;
    Index furthest = 0;
    Retries tries = retries();
    tries.run(url, [&] {
      if (done > 0 && done == size) return;
      bool begun = false;
      const auto receive = [&](const HttpAnswer& answer, std::string_view piece) {
        if (!std::exchange(begun, true)) {
          if (answer.status == 200) {  // Some servers send all, whatever range is asked for.
            done = 0;
          } else if (!answer.field("content-range").starts_with(text("bytes ", done, '-'))) {
            done = 0;
            throw TransientError(url, "the server sent another part than was asked for");
          }
          if (done == 0) draft.emplace(to);
        }
        draft->write(piece);
        done += std::ssize(piece);
        if (size && done > *size) throw DownloadError(url, "it is larger than the server said");
        if (done > furthest) tries.forgive();
        furthest = std::max(furthest, done);
        if (options_->progress && !is_shard_index(file)) options_->progress(done, size.value_or(0));
      };
      const long status = ask(file, {.from = done}, receive).status;
      if (status != 200 || !begun) fail_with(file, status);
      if (done < size) throw TransientError(url, "the connection was cut");
    });
    draft->commit();
  }

  [[noreturn]] void fail_with(std::string_view file, long status) const {
    throw DownloadError(url_of(file), text("the server sent no file (HTTP ", status, ')'));
  }

 private:
  struct Method {
    bool head = false;
    Index from = 0;
  };

  [[nodiscard]] Retries retries() const { return {*options_, hasty_ ? 0 : options_->retries}; }

  /// Asks by the revision's name, which every mirror knows, until that leads to another commit.
  HubAnswer ask(std::string_view file, Method method, const BodyReceiver& receive) {
    HubAnswer result;
    const auto has_moved = [&] {
      return !commit_.empty() && revision_ != commit_ && !result.commit.empty() &&
             result.commit != commit_;
    };
    const auto stops_at = [&](const HttpAnswer& redirect, bool leaves) {
      result.add(redirect);
      return has_moved() ||
             (method.head && (!result.hash.empty() || (leaves && !result.commit.empty())));
    };
    const auto receive_if_pinned = [&](const HttpAnswer& answer, std::string_view piece) {
      if (result.commit.empty()) result.add(answer);
      if (!has_moved()) receive(answer, piece);
    };
    const long patience = method.head || hasty_ ? hub_patience("HF_HUB_ETAG_TIMEOUT", 10)
                                                : hub_patience("HF_HUB_DOWNLOAD_TIMEOUT", 30);
    result.add(http_request({url_of(file), options_->token, patience, method.head, method.from},
                            receive_if_pinned, stops_at));
    if (!has_moved()) return result;
    revision_ = commit_;
    return ask(file, method, receive);
  }

  std::string model_;
  std::string revision_;
  std::string commit_;
  bool hasty_ = false;
  const HubOptions* options_;
};

}  // namespace encoding::detail
