#include "encoding/interactive/learning/learner.hpp"

#include <doctest/doctest.h>

#include <atomic>
#include <thread>

#include "encoding/interactive/learning/proposal_scores.hpp"

namespace encoding::testing {
namespace {

/// A picture's features, and the doubt about it, are its grey value. The head is the labels seen.
class NotingNetwork final : public detail::ProposalNetwork {
 public:
  [[nodiscard]] Index width() const override { return 1; }
  detail::StoredFeatures features(Size size, std::span<const float> pixels) override {
    detail::StoredFeatures features{.image_size = size};
    for (std::size_t i = 2; i < 5; ++i) {
      features.maps[i].reset(
          {1, ceil_div(size.height, Index{14}), ceil_div(size.width, Index{14}), 1});
      features.maps[i].bytes[0] =
          static_cast<char>(std::lround((pixels[0] * 0.229F + 0.485F) * 255));
    }
    return features;
  }
  void start_fit(const std::vector<float>& class_weights) override {
    seen_.assign(class_weights.size(), 0);
  }
  void step(const detail::StoredFeatures& /*crops*/, const Batch& truth, Index /*number*/,
            double /*rate*/) override {
    if (truth.labels.front() >= 0) seen_.at(truth.labels.front()) = 1;
  }
  StateDict backbone_state() override { return {}; }
  StateDict head_state() override { return {{"seen", {std::ssize(seen_)}, seen_}}; }
  void load_head(Index /*classes*/, const StateDict& /*state*/) override {}
  Mask predict(const detail::StoredFeatures& /*features*/, Size size) override {
    return Mask(size);
  }
  double doubt(const detail::StoredFeatures& features) override {
    return features.maps[2].bytes[0];
  }

 private:
  std::vector<float> seen_;
};

struct Lessons {
  std::shared_ptr<detail::BackgroundTurns> turns = std::make_shared<detail::BackgroundTurns>();
  std::atomic<int> loads = 0;
  detail::Learner learner{
      [] { return std::make_unique<NotingNetwork>(); }, {"weights", {}, {{}, 0}}, turns};

  detail::Lesson::Picture picture(std::uint8_t grey, std::uint16_t label = ignored) {
    return {std::to_string(grey), detail::text(int{grey}, ' ', label), [this, grey, label] {
              ++loads;
              if (grey == 0) throw InputError("cut off");
              return Sample{.image = Image({1, 40}, 3, grey), .mask = Mask({1, 40}, 1, label)};
            }};
  }
  detail::LearningProgress after(detail::Lesson lesson) {
    learner.teach(std::move(lesson));
    while (!learner.progress().is_idle) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    REQUIRE(learner.progress().failure.empty());
    return learner.progress();
  }
};

TEST_CASE_FIXTURE(Lessons, "Learner: it refits when a mask changes, and reads each picture once") {
  const std::vector<std::string> classes{"a", "b", "c"};
  CHECK(after({classes, {}, {picture(7), picture(0), picture(9)}}).head == nullptr);

  const detail::Lesson lesson{
      classes, {picture(5, 2), picture(0, 1)}, {picture(7), picture(0), picture(9)}};
  const detail::LearningProgress first = after(lesson);
  CHECK(first.head->state[0].values == std::vector<float>{0, 0, 1});
  CHECK(first.head->pictures == 1);
  CHECK(first.doubts == std::map<std::string, double>{{"7", 7}, {"9", 9}});
  CHECK(after(lesson).head == first.head);
  CHECK(loads == 5);

  const detail::LearningProgress second =
      after({classes, {picture(5, 0), picture(7, 1)}, {picture(9)}});
  CHECK(second.head->state[0].values == std::vector<float>{1, 1, 0});
  CHECK(second.doubts == std::map<std::string, double>{{"9", 9}});
  CHECK_FALSE(second.is_fitting);
}

TEST_CASE_FIXTURE(Lessons,
                  "Learner: it takes up many masks in rounds, and can be closed while it waits") {
  detail::Lesson lesson{{"a", "b"}};
  for (std::uint8_t grey = 1; grey < 11; ++grey) lesson.labelled.push_back(picture(grey, grey % 2));
  CHECK(after(lesson).head->pictures == 10);
  CHECK_FALSE(turns->learner_is_busy);
  turns->encoder_is_urgent = true;
  lesson.labelled.push_back(picture(50, 1));
  learner.teach(lesson);
  CHECK(learner.progress().is_fitting);
  CHECK(loads == 10);
}

TEST_CASE("ProposalScores: the mIoU of the last five pictures, without unlabelled pixels") {
  const auto mask = [](std::vector<std::uint16_t> labels) {
    Mask made({1, 4});
    made.values = std::move(labels);
    return made;
  };
  detail::ProposalScores scores;
  scores.set("a", mask({0, 0, 0, 0}), mask({1, 1, 1, 1}));
  scores.set("a", mask({0, 0, 3, 9}), mask({0, 3, 3, ignored}));
  CHECK(scores.mean_iou() == 0.5);
  for (const char* id : {"b", "c", "d", "e", "f"})
    scores.set(id, mask({0, 1, 1, 1}), mask({0, 1, 1, 1}));
  CHECK(scores.pictures() == 5);
  CHECK(scores.mean_iou() == 1);
}

}  // namespace
}  // namespace encoding::testing
