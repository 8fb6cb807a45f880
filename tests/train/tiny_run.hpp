#pragma once

// A run of the tiny model. It also compiles at commit 8c139fb, which wrote format_1_run/ with it.

#include "encoding/cpu.hpp"
#include "encoding/train.hpp"
#include "train/tiny_model.hpp"

namespace encoding::testing {

/// Learns which of a pixel's three channels is the largest.
class TinyRun {
 public:
  TinyRun() : sgd_(context_, initialize(context_, model_), {.momentum = 0.9F}) {}

  void load(const Checkpoint& checkpoint) {
    load_state_dict(context_, parameters_of(model_), checkpoint.weights.state);
    load_state_dict(context_, sgd_.state(), checkpoint.optimizer);
    steps_ = checkpoint.run->step;
  }

  static RunOptions options(const std::filesystem::path& folder) {
    return {.folder = {folder},
            .schedule = {.base = 0.1, .steps = 10},
            .steps_per_epoch = 2,
            .validate_every = 2,
            .out = nullptr};
  }

  static std::vector<std::string> feed() { return {"noise"}; }
  std::function<double()> step(Index step, double rate) {
    const Shape shape{2, 6, 6, 3};
    Random random(RandomKey(5).fork(step));
    std::vector<float> values(shape.count());
    for (float& value : values) value = static_cast<float>(random.uniform(-1, 1));
    std::vector<std::int32_t> classes;
    for (auto pixel = values.begin(); pixel != values.end(); pixel += 3) {
      classes.push_back(static_cast<std::int32_t>(std::max_element(pixel, pixel + 3) - pixel));
    }
    const Tensor images = context_.upload_images(shape, values);
    const Labels labels(context_, shape, classes, TinyModel::classes);
    const Tensor loss =
        train_step(context_, {}, sgd_, {.step = step, .rate = static_cast<float>(rate)},
                   [&](Tape<Cpu>& tape, Index /*pass*/) {
                     return cross_entropy(tape, model_(tape, images).main, labels);
                   });
    steps_ = step + 1;
    return [value = context_.download(loss).front()] { return value; };
  }
  /// The best score is that of step 2.
  [[nodiscard]] std::optional<Validation> validate() const {
    const double score = 1 / static_cast<double>(steps_);
    return Validation{score, {{"score", score}}};
  }

  LazyStateDict weights() { return lazy_state_dict(context_, parameters_of(model_)); }
  LazyStateDict optimizer_state() { return lazy_state_dict(context_, sgd_.state()); }
  static Metadata metadata() {
    SegmenterCard card{.spec = {.classes = TinyModel::classes}, .base_size = 48, .crop = {6, 6}};
    card.number_classes();
    card.dataset = "folder";
    return to_metadata(card);
  }

 private:
  Context<Cpu> context_;
  TinyModel model_;
  Sgd<Cpu> sgd_;
  Index steps_ = 0;
};

}  // namespace encoding::testing
