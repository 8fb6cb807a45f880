#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "encoding/data/batch.hpp"
#include "encoding/interactive/click_checks.hpp"
#include "encoding/interactive/refine.hpp"
#include "encoding/interactive/zoom.hpp"

namespace encoding {

struct ClickPredictorOptions {
  Refinement refinement = Refinement::fbrs_b;
  bool flip = true;  ///< average the logits with the mirror image's
  ZoomOptions zoom{};
  /// Where the whole image is looked at, it shrinks to this longer side; 0 for its own size.
  Index max_size = 0;
  /// How many clicks the network sees; later ones act through the refinement alone. By default 8
  /// for f-BRS, 5 for RGB-BRS and DistMap-BRS, and all without a refinement.
  std::optional<Index> network_clicks{};
  double threshold = 0.49;  ///< the object is where the probability is higher
  LbfgsOptions lbfgs{};
  Normalization normalization{};
};

/// All that one click leaves to the next. An earlier copy undoes the clicks since.
struct ClickState {
  Clicks clicks{};
  std::optional<PixelBox> object{};  ///< around the last prediction
  std::optional<PixelBox> region{};  ///< the zoom
  std::vector<double> variables{};   ///< of the refinement
};

/// Cuts objects out of one image, click by click. The engine must outlive it, and serve nothing
/// else meanwhile.
///
///     ClickPredictor predictor(engine, read_image("cat.jpg"));
///     predictor.click({.x = 210, .y = 140});
///     Image mask = predictor.click({.x = 30, .y = 40, .positive = false});
template <ClickEngine Engine>
class ClickPredictor {
 public:
  ClickPredictor(Engine& engine, Image image, ClickPredictorOptions options = {})
      : engine_(&engine), image_(std::move(image)), options_(std::move(options)) {
    detail::require(image_.channels == 3 && image_.size.area() > 0 &&
                        options_.normalization.mean.size() == 3 &&
                        options_.normalization.deviation.size() == 3,
                    "ClickPredictor: the image is ", image_.size, " with ", image_.channels,
                    " channels, but it and the normalisation must be RGB");
    detail::require_threshold(options_.threshold);
    detail::require(options_.network_clicks.value_or(1) > 0, "the network must see a click");
  }

  /// Adds a click. The mask is 1 on the object and 0 elsewhere.
  Image click(const Click& click) {
    const Raster<float> chances = probabilities(click);
    Image mask(chances.size);
    std::ranges::transform(chances.values, mask.values.begin(),
                           [least = options_.threshold](float chance) { return chance > least; });
    return mask;
  }

  /// Adds a click, and gives each pixel's probability. If it throws, the state is as before.
  Raster<float> probabilities(const Click& click) {
    detail::require_click_inside(click, image_.size);
    ClickState next = state_;
    next.clicks.push_back(click);
    const detail::ZoomView view = choose_view(next);
    std::vector<float> logits = predict(view, next);
    if (options_.flip) logits = detail::sum_of_mirror_images(logits, view.size);

    Raster<float> seen(view.size);
    const float share = options_.flip ? 0.5F : 1;
    std::ranges::transform(logits, seen.values.begin(),
                           [share](float logit) { return 1 / (1 + std::exp(-share * logit)); });
    Raster<float> chances(image_.size);
    detail::resize_box(seen, PixelBox{.size = view.size}, chances, view.region);
    next.object = likely_box(chances, view.region);
    state_ = std::move(next);
    return chances;
  }

  [[nodiscard]] const Image& image() const { return image_; }
  [[nodiscard]] const ClickState& state() const { return state_; }
  /// Goes back to an earlier state, or by default on to a new object.
  void restore(ClickState state = {}) { state_ = std::move(state); }

 private:
  detail::ZoomView choose_view(ClickState& next) const {
    next.region.reset();
    if (options_.zoom.size > 0 && next.object) {
      next.region =
          detail::zoom_region(*next.object, next.clicks, state_.region, image_.size, options_.zoom);
    }
    if (next.region != state_.region && detail::refines_input(options_.refinement))
      next.variables.clear();
    if (next.region) return detail::ZoomView::fitted(*next.region, options_.zoom.size);
    const Index longer = max_of(image_.size.height, image_.size.width);
    return detail::ZoomView::fitted(
        PixelBox{.size = image_.size},
        options_.max_size > 0 ? min_of(longer, options_.max_size) : longer);
  }

  /// Each copy's logits.
  std::vector<float> predict(const detail::ZoomView& view, ClickState& next) {
    const Clicks clicks = view.seen(next.clicks);
    const Refinement refinement = options_.refinement;
    const Index all = std::ssize(clicks);
    const Index usual = detail::refines_input(refinement) ? 5 : 8;
    const Index shown =
        options_.network_clicks.value_or(refinement == Refinement::none ? all : usual);
    prepare(view, Clicks(clicks.begin(), clicks.begin() + min_of(shown, all)));
    if (refinement == Refinement::none || all == 1) return engine_->forward({}, false);

    next.variables.resize(variable_count_);
    detail::RefinementLoss loss(*engine_, {view.size, {}, clicks, options_.flip, refinement},
                                options_.threshold);
    detail::minimize_lbfgs(next.variables, loss, options_.lbfgs);
    return std::move(loss).best_logits();
  }

  void prepare(const detail::ZoomView& view, Clicks clicks) {
    if (prepared_ == view && input_.clicks == clicks) return;
    std::vector<float> pixels = prepared_ == view ? std::move(input_.image) : normalized(view);
    prepared_.reset();
    input_ = {view.size, std::move(pixels), std::move(clicks), options_.flip, options_.refinement};
    variable_count_ = engine_->prepare(input_);
    prepared_ = view;
  }

  [[nodiscard]] std::vector<float> normalized(const detail::ZoomView& view) const {
    Raster<float> levels(view.size, 3);
    detail::resize_box(image_, view.region, levels, PixelBox{.size = view.size});
    const auto& [mean, deviation] = options_.normalization;
    for (Index i = 0; i < view.size.area(); ++i) {
      float* const pixel = levels.at(0, i);
      for (Index c = 0; c < 3; ++c) pixel[c] = (pixel[c] / 255 - mean[c]) / deviation[c];
    }
    return std::move(levels.values);
  }

  /// The zoom follows probabilities above one half, whatever the mask's threshold.
  static std::optional<PixelBox> likely_box(const Raster<float>& chances, const PixelBox& region) {
    std::optional<PixelBox> box;
    for (Index y = region.top; y < region.bottom(); ++y) {
      for (Index x = region.left; x < region.right(); ++x) {
        if (*chances.at(y, x) > 0.5F) box = detail::box_with_pixel(box, y, x);
      }
    }
    return box;
  }

  Engine* engine_;
  Image image_;
  ClickPredictorOptions options_;
  ClickState state_;
  std::optional<detail::ZoomView> prepared_;  // with `input_`, what the engine holds
  ClickInput input_;
  Index variable_count_ = 0;
};

}  // namespace encoding
