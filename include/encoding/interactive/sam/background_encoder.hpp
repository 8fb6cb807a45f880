#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstring>
#include <deque>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "encoding/interactive/background_thread.hpp"
#include "encoding/interactive/embedding_cache.hpp"
#include "encoding/interactive/sam/engine.hpp"
#include "encoding/interactive/sam/frame.hpp"

namespace encoding::detail {

struct EncodingJob {
  std::string picture{};          ///< Its id; empty for a part of one.
  std::string name{};             ///< It differs whenever the pixels do.
  std::function<Image()> load{};  ///< Runs on the encoder's thread.
};

struct EncodingProgress {
  std::set<std::string> ready{};                 ///< Ids of pictures.
  std::map<std::string, std::string> damaged{};  ///< Why each cannot be read, by id.
  bool is_busy = false;
};

/// Runs SAM's encoder ahead of the user. Only `progress` is for several threads.
class BackgroundEncoder {
 public:
  using Embedding = std::shared_ptr<const std::vector<float>>;
  using MakeEngine = std::function<std::unique_ptr<SamEngine>()>;

  /// `network` names the weights and the precision in the cache. `make` runs on the new thread.
  BackgroundEncoder(MakeEngine make, std::string network, EmbeddingCache cache,
                    std::shared_ptr<BackgroundTurns> turns)
      : make_(std::move(make)),
        network_(std::move(network)),
        cache_(std::move(cache)),
        turns_(std::move(turns)),
        thread_(background_thread([this] { run(); })) {}
  BackgroundEncoder(const BackgroundEncoder&) = delete;
  BackgroundEncoder& operator=(const BackgroundEncoder&) = delete;
  ~BackgroundEncoder() {
    {
      const std::lock_guard lock(mutex_);
      is_closed_ = true;
    }
    changed_.notify_all();
    thread_.join();
  }

  /// Replaces the jobs. The user needs the first one now, so any other is broken off for it.
  /// Those after the second wait for the learner.
  void plan(std::vector<EncodingJob> jobs) {
    const std::lock_guard lock(mutex_);
    jobs_ = std::move(jobs);
    announce_change();
  }
  /// Puts a job first, in place of any earlier one for a part of a picture.
  void hurry(const EncodingJob& job) {
    const std::lock_guard lock(mutex_);
    put_first(job);
  }

  /// Waits for a job's result, or throws its error.
  Embedding embedding(const EncodingJob& job) {
    std::unique_lock lock(mutex_);
    if (Embedding held = recent(job.name)) return held;
    if (const auto known = outcomes_.extract(job.name); known && !known.mapped().error) {
      if (Embedding stored = from_cache(known.mapped().key)) {
        outcomes_.emplace(job.name, known.mapped());
        return stored;
      }
    }
    put_first(job);
    changed_.wait(lock, [&] { return outcomes_.contains(job.name); });
    if (const std::exception_ptr error = outcomes_.at(job.name).error)
      std::rethrow_exception(error);
    return recent(job.name);
  }

  [[nodiscard]] EncodingProgress progress() const {
    const std::lock_guard lock(mutex_);
    return {ready_, damaged_, next_job() != jobs_.end()};
  }

 private:
  /// So many embeddings stay in memory, which is more than any plan has jobs.
  static constexpr std::size_t most_recent = 8;

  struct Outcome {
    std::string key{};  ///< in the cache
    std::exception_ptr error{};
    std::string damage{};  ///< The error's words, if the picture is at fault.
  };

  [[nodiscard]] std::vector<EncodingJob>::const_iterator next_job() const {
    return std::ranges::find_if(jobs_,
                                [&](const auto& job) { return !outcomes_.contains(job.name); });
  }
  [[nodiscard]] Embedding recent(const std::string& name) const {
    const auto found = std::ranges::find(recent_, name, &decltype(recent_)::value_type::first);
    return found == recent_.end() ? nullptr : found->second;
  }
  void put_first(const EncodingJob& job) {
    std::erase_if(
        jobs_, [&](const auto& other) { return other.picture.empty() || other.name == job.name; });
    jobs_.insert(jobs_.begin(), job);
    announce_change();
  }
  void announce_change() {
    turns_->encoder_is_urgent = next_job() != jobs_.end() && next_job() - jobs_.begin() < 2;
    changed_.notify_all();
  }

  void run() {
    std::unique_ptr<SamEngine> engine;
    std::unique_lock lock(mutex_);
    while (true) {
      changed_.wait(lock, [this] { return is_closed_ || next_job() != jobs_.end(); });
      if (is_closed_) return;
      if (!turns_->encoder_is_urgent && turns_->learner_is_busy) {
        changed_.wait_for(lock, std::chrono::milliseconds(100));
        continue;
      }
      const EncodingJob job = *next_job();
      lock.unlock();
      Outcome outcome;
      Embedding result;
      try {
        if (!engine) engine = make_();
        make_ = nullptr;  // It holds the weights' file in memory.
        result = compute(*engine, job, outcome);
      } catch (...) {
        outcome.error = std::current_exception();
      }
      lock.lock();
      if (result || outcome.error) record(job, std::move(outcome), std::move(result));
    }
  }

  /// Null if it was broken off.
  Embedding compute(SamEngine& engine, const EncodingJob& job, Outcome& outcome) const {
    Image image;
    try {
      image = job.load();
    } catch (const InputError& error) {
      outcome.damage = error.what();
      throw;
    }
    const SamFrame frame(engine.spec(), image.size);
    image = frame.resized(image);
    outcome.key = EmbeddingCache::key_of(network_, image);
    if (Embedding stored = from_cache(outcome.key)) return stored;
    std::vector<float> values = engine.encode(frame.pixels(image), [&] {
      const std::lock_guard lock(mutex_);
      return is_closed_ ||
             (!jobs_.empty() && next_job() == jobs_.begin() && jobs_.front().name != job.name);
    });
    if (values.empty()) return nullptr;
    cache_.store(outcome.key,
                 {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)});
    return std::make_shared<const std::vector<float>>(std::move(values));
  }

  [[nodiscard]] Embedding from_cache(const std::string& key) const {
    const std::optional<std::string> bytes = cache_.find(key);
    if (!bytes) return nullptr;
    auto values = std::make_shared<std::vector<float>>(bytes->size() / sizeof(float));
    std::memcpy(values->data(), bytes->data(), values->size() * sizeof(float));
    return values;
  }

  void record(const EncodingJob& job, Outcome outcome, Embedding result) {
    if (!job.picture.empty()) {
      ready_.erase(job.picture);
      damaged_.erase(job.picture);
      if (result) ready_.insert(job.picture);
      if (!outcome.damage.empty()) damaged_[job.picture] = outcome.damage;
    }
    if (result) recent_.emplace_back(job.name, std::move(result));
    if (recent_.size() > most_recent) recent_.pop_front();
    outcomes_[job.name] = std::move(outcome);
    announce_change();
  }

  MakeEngine make_;
  std::string network_;
  EmbeddingCache cache_;
  std::shared_ptr<BackgroundTurns> turns_;
  mutable std::mutex mutex_;  // guards all below
  std::condition_variable changed_;
  std::vector<EncodingJob> jobs_;
  std::map<std::string, Outcome> outcomes_;  // by the job's name
  std::deque<std::pair<std::string, Embedding>> recent_;
  std::set<std::string> ready_;
  std::map<std::string, std::string> damaged_;
  bool is_closed_ = false;
  std::thread thread_;
};

}  // namespace encoding::detail
