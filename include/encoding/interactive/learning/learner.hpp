#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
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
#include "encoding/interactive/learning/fit_head.hpp"
#include "encoding/train/progress.hpp"

namespace encoding::detail {

/// What the learner is to do. All of it may be read on its thread.
struct Lesson {
  struct Picture {
    std::string id{};
    std::string version{};  ///< It differs whenever the picture or its mask does.
    std::function<Sample()> load{};
  };

  std::vector<std::string> classes{};
  std::vector<Picture> labelled{};    ///< To learn from, the most urgent first.
  std::vector<Picture> candidates{};  ///< To rank by doubt.
};

struct FittedHead {
  std::vector<std::string> classes{};
  StateDict state{};
  Index pictures = 0;
  Size median_size{};
  double seconds = 0;  ///< From the start of the refit, with its features and any waiting.
};

struct LearningProgress {
  std::shared_ptr<const FittedHead> head{};  ///< Null before the first fit.
  std::map<std::string, double> doubts{};    ///< Of candidates, by id.
  bool is_fitting = false;                   ///< Whether a newer head is on its way.
  bool is_idle = true;
  std::string failure{};  ///< Why it has given up.
};

/// Refits the head whenever the masks change, on a thread of its own, and then ranks the
/// candidates.
class Learner {
 public:
  using MakeNetwork = std::function<std::unique_ptr<ProposalNetwork>()>;

  /// `make` runs on the new thread.
  Learner(MakeNetwork make, PictureFeatures features, std::shared_ptr<BackgroundTurns> turns)
      : make_(std::move(make)),
        features_of_(std::move(features)),
        turns_(std::move(turns)),
        thread_(background_thread([this] { run(); })) {}
  Learner(const Learner&) = delete;
  Learner& operator=(const Learner&) = delete;
  ~Learner() {
    {
      const std::lock_guard lock(mutex_);
      is_closed_ = true;
    }
    changed_.notify_all();
    thread_.join();
  }

  /// A fit that is under way is finished first.
  void teach(Lesson lesson) {
    const std::lock_guard lock(mutex_);
    if (!progress_.failure.empty()) return;
    progress_.is_fitting = progress_.is_fitting || !lesson.labelled.empty();
    progress_.is_idle = false;
    turns_->learner_is_busy = true;
    lesson_ = std::make_shared<const Lesson>(std::move(lesson));
    changed_.notify_all();
  }

  [[nodiscard]] LearningProgress progress() const {
    const std::lock_guard lock(mutex_);
    return progress_;
  }

 private:
  /// A folder with many masks gets its first head early: a fit takes up only so many new pictures.
  static constexpr Index most_new_pictures = 8;

  void run() {
    try {
      network_ = std::exchange(make_, nullptr)();
      while (const std::shared_ptr<const Lesson> lesson = await_lesson()) {
        forget_all_but(*lesson);
        if (refit(*lesson)) continue;
        report(lesson, [](LearningProgress& progress) { progress.is_fitting = false; });
        if (!rank_next_candidate(*lesson))
          report(lesson, [](LearningProgress& progress) { progress.is_idle = true; });
      }
    } catch (const std::exception& error) {
      const std::lock_guard lock(mutex_);
      progress_ = {.head = progress_.head, .failure = error.what()};
      turns_->learner_is_busy = false;
    }
    network_.reset();
  }

  /// Null when the learner is closed.
  std::shared_ptr<const Lesson> await_lesson() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return is_closed_ || !progress_.is_idle; });
    return is_closed_ ? nullptr : lesson_;
  }
  /// What is true of one lesson is not reported once there is another.
  template <std::invocable<LearningProgress&> Change>
  void report(const std::shared_ptr<const Lesson>& lesson, const Change& change) {
    const std::lock_guard lock(mutex_);
    if (lesson == lesson_) change(progress_);
    turns_->learner_is_busy = !progress_.is_idle;
  }
  /// Waits while others have priority. False when the learner is closed.
  bool goes_on() {
    std::unique_lock lock(mutex_);
    while (!is_closed_ && turns_->encoder_is_urgent)
      changed_.wait_for(lock, std::chrono::milliseconds(50));
    return !is_closed_;
  }

  void forget_all_but(const Lesson& lesson) {
    const auto keep = [](auto& known, const std::vector<Lesson::Picture>& wanted) {
      std::erase_if(known, [&](const auto& entry) {
        return std::ranges::count(wanted, entry.first, &Lesson::Picture::version) == 0;
      });
    };
    if (lesson.classes != classes_) {
      examples_.clear();
      unreadable_.clear();
      fitted_.clear();
    }
    classes_ = lesson.classes;
    keep(examples_, lesson.labelled);
    keep(candidates_, lesson.candidates);
  }

  /// Calls `use(sample)`. A picture that cannot be read is passed over from then on.
  template <std::invocable<const Sample&> Use>
  void read(const Lesson::Picture& picture, const Use& use) {
    Sample sample;
    try {
      sample = picture.load();
    } catch (const InputError&) {
      unreadable_.insert(picture.version);
      return;
    }
    use(sample);
  }

  /// Says whether there was anything to do.
  bool refit(const Lesson& lesson) {
    const Stopwatch watch;
    Index added = 0;
    std::set<std::string> versions;
    std::vector<const FitExample*> examples;
    for (const Lesson::Picture& picture : lesson.labelled) {
      const bool is_new =
          !examples_.contains(picture.version) && !unreadable_.contains(picture.version);
      if (is_new && added < most_new_pictures && goes_on()) {
        read(picture, [&](const Sample& sample) {
          examples_.try_emplace(picture.version, features_of_(*network_, sample.image),
                                sample.mask);
          ++added;
        });
      }
      if (!examples_.contains(picture.version)) continue;
      versions.insert(picture.version);
      examples.push_back(&examples_.at(picture.version));
    }
    if (examples.empty() || versions == fitted_) return false;
    if (!HeadFit(examples, std::ssize(classes_)).run(*network_, [this] { return goes_on(); }))
      return true;
    fitted_ = std::move(versions);
    std::map<std::string, double> doubts;
    for (const Lesson::Picture& picture : lesson.candidates) {
      if (candidates_.contains(picture.version))
        doubts[picture.id] = network_->doubt(candidates_.at(picture.version));
    }
    std::ranges::sort(examples, {},
                      [](const FitExample* example) { return example->picture.area(); });
    auto head = std::make_shared<const FittedHead>(
        FittedHead{classes_, network_->head_state(), std::ssize(examples),
                   examples[examples.size() / 2]->picture, watch.seconds()});
    const std::lock_guard lock(mutex_);
    progress_.head = std::move(head);
    progress_.doubts = std::move(doubts);
    return true;
  }

  /// Says whether there was one.
  bool rank_next_candidate(const Lesson& lesson) {
    const auto next = std::ranges::find_if(lesson.candidates, [&](const Lesson::Picture& picture) {
      return !candidates_.contains(picture.version) && !unreadable_.contains(picture.version);
    });
    if (next == lesson.candidates.end() || !goes_on()) return false;
    read(*next, [&](const Sample& sample) {
      const StoredFeatures& features = candidates_[next->version] =
          features_of_(*network_, sample.image);
      if (fitted_.empty()) return;
      const double doubt = network_->doubt(features);
      const std::lock_guard lock(mutex_);
      progress_.doubts[next->id] = doubt;
    });
    return true;
  }

  // These belong to the thread. Pictures go by their versions.
  MakeNetwork make_;
  PictureFeatures features_of_;
  std::shared_ptr<BackgroundTurns> turns_;
  std::unique_ptr<ProposalNetwork> network_;
  std::vector<std::string> classes_;
  std::map<std::string, FitExample> examples_;
  std::map<std::string, StoredFeatures> candidates_;
  std::set<std::string> fitted_;
  std::set<std::string> unreadable_;

  mutable std::mutex mutex_;  // guards all below
  std::condition_variable changed_;
  std::shared_ptr<const Lesson> lesson_;
  LearningProgress progress_;
  bool is_closed_ = false;
  std::thread thread_;
};

}  // namespace encoding::detail
