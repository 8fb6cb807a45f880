#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "encoding/interactive/click_checks.hpp"
#include "encoding/interactive/sam/engine.hpp"
#include "encoding/interactive/sam/frame.hpp"

namespace encoding {

/// All that one of SAM's prompts leaves to the next. An earlier copy undoes the prompts since.
struct SamState {
  Clicks clicks{};
  std::optional<PixelBox> box{};
  std::vector<float> logits{};  ///< of the last mask, which the next prompt starts from
};

/// Cuts objects out of one image with SAM, from clicks and a box. The engine must outlive it, and
/// decode for nothing else meanwhile. A mask is 1 where the probability is above `threshold`.
///
///     SamPredictor predictor(sam, read_image("cat.jpg"));  // takes seconds on a CPU
///     predictor.box({.top = 20, .left = 40, .size = {300, 200}});
///     Image mask = predictor.click({.x = 60, .y = 40, .positive = false});
class SamPredictor {
 public:
  SamPredictor(SamEngine& engine, const Image& image, double threshold = 0.5)
      : SamPredictor(engine, image.size, embedding_of(engine, image), threshold) {}

  /// For an image whose `embedding_of` is at hand.
  SamPredictor(SamEngine& engine, Size size, std::span<const float> embedding,
               double threshold = 0.5)
      : engine_(&engine),
        frame_(engine.spec(), size),
        least_logit_(static_cast<float>(std::log(threshold / (1 - threshold)))) {
    detail::require_threshold(threshold);
    engine.set_embedding(embedding);
  }

  [[nodiscard]] static std::vector<float> embedding_of(SamEngine& engine, const Image& image) {
    const detail::SamFrame frame(engine.spec(), image.size);
    return engine.encode(frame.pixels(frame.resized(image)), nullptr);
  }

  /// Adds a click, and gives the mask. If it throws, the state is as before.
  Image click(const Click& click) {
    SamState next = state_;
    next.clicks.push_back(click);
    return advance(std::move(next));
  }
  /// Sets the box around the object, and gives the mask.
  Image box(const PixelBox& box) { return advance({state_.clicks, box, state_.logits}); }

  /// Each pixel's logit in one pass over all of these prompts. The state stays as it is.
  [[nodiscard]] Raster<float> logits(const Clicks& clicks,
                                     const std::optional<PixelBox>& box = {}) const {
    return frame_.enlarged<float>(decode({clicks, box}), [](float logit) { return logit; });
  }

  [[nodiscard]] const SamState& state() const { return state_; }
  /// Goes back to an earlier state, or by default on to a new object.
  void restore(SamState state = {}) { state_ = std::move(state); }

 private:
  Image advance(SamState next) {
    next.logits = decode(next);
    Image mask = frame_.enlarged<std::uint8_t>(
        next.logits, [least = least_logit_](float logit) { return logit > least ? 1 : 0; });
    state_ = std::move(next);
    return mask;
  }

  [[nodiscard]] std::vector<float> decode(const SamState& state) const {
    SamPrompt prompt{.earlier_logits = state.logits};
    for (const Click& click : state.clicks) {
      detail::require_click_inside(click, frame_.picture());
      prompt.clicks.push_back(frame_.seen(click));
    }
    if (const std::optional<PixelBox>& box = state.box) {
      detail::require_box_inside(*box, frame_.picture());
      const auto corner = [&](Index x, Index y) {
        return frame_.seen({static_cast<double>(x), static_cast<double>(y)});
      };
      prompt.box = {corner(box->left, box->top), corner(box->right() - 1, box->bottom() - 1)};
    }
    const auto [logits, scores] = engine_->decode(prompt);
    // A lone click may mean a part or the whole, so it gets the reading that SAM trusts most.
    const bool is_vague = !state.box && state.clicks.size() == 1;
    const Index chosen =
        is_vague ? std::max_element(scores.begin() + 1, scores.end()) - scores.begin() : 0;
    const Index area = std::ssize(logits) / SamMasks::count;
    return {logits.begin() + chosen * area, logits.begin() + (chosen + 1) * area};
  }

  SamEngine* engine_;
  detail::SamFrame frame_;
  float least_logit_;
  SamState state_;
};

}  // namespace encoding
