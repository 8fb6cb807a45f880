#pragma once

// The model that turns the page's clicks into masks.

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "encoding/cli/interact/annotate/object_prompt.hpp"
#include "encoding/interactive/predictor.hpp"
#include "encoding/interactive/sam/background_encoder.hpp"
#include "encoding/interactive/training/network.hpp"

namespace encoding::detail::program::interact {

struct OpenPicture {
  std::string id{};
  std::string stamp{};
  std::shared_ptr<const Image> image{};
};

class ObjectCutter {
 public:
  ObjectCutter() = default;
  ObjectCutter(const ObjectCutter&) = delete;
  ObjectCutter& operator=(const ObjectCutter&) = delete;
  virtual ~ObjectCutter() = default;

  [[nodiscard]] virtual std::string name() const = 0;
  /// `ahead` are the pictures that the user may open next.
  virtual void open(const OpenPicture& picture, std::vector<EncodingJob> ahead) = 0;
  /// The user has zoomed to this part of the open picture.
  virtual void look_at(const PixelBox& /*view*/) {}
  /// The object's mask, at the size of the open picture.
  [[nodiscard]] virtual Image cut(const ObjectPrompt& prompt) = 0;
  /// Any thread may ask.
  [[nodiscard]] virtual EncodingProgress progress() const { return {}; }
};

/// The mask for any list of clicks. It goes on from the start that the list shares with the last.
template <class Predictor>
class ClickHistory {
 public:
  /// The predictor's present state is that before the first click.
  explicit ClickHistory(Predictor predictor)
      : predictor_(std::move(predictor)), states_{predictor_.state()} {}

  Image mask_after(const Clicks& clicks) {
    require(!clicks.empty(), "an object needs a click");
    const Clicks& known = states_.back().clicks;
    const auto shared = std::mismatch(clicks.begin(), clicks.end() - 1, known.begin(), known.end());
    states_.resize(shared.first - clicks.begin() + 1);
    predictor_.restore(states_.back());
    Image mask;
    for (auto next = shared.first; next != clicks.end(); ++next) {
      mask = predictor_.click(*next);
      states_.push_back(predictor_.state());
    }
    return mask;
  }

 private:
  Predictor predictor_;
  std::vector<std::decay_t<decltype(predictor_.state())>> states_;  // after 0, 1, 2, ... clicks
};

class FbrsCutter final : public ObjectCutter {
 public:
  FbrsCutter(std::unique_ptr<FbrsNetwork> network, ClickPredictorOptions options)
      : network_(std::move(network)), options_(std::move(options)) {}

  [[nodiscard]] std::string name() const override { return "fbrs"; }
  void open(const OpenPicture& picture, std::vector<EncodingJob> /*ahead*/) override {
    history_.emplace(ClickPredictor(*network_, *picture.image, options_));
  }
  [[nodiscard]] Image cut(const ObjectPrompt& prompt) override {
    require(!prompt.box, "f-BRS takes clicks, and no box");
    return history_.value().mask_after(prompt.clicks);
  }

 private:
  std::unique_ptr<FbrsNetwork> network_;
  ClickPredictorOptions options_;
  std::optional<ClickHistory<ClickPredictor<FbrsNetwork>>> history_;
};

}  // namespace encoding::detail::program::interact
