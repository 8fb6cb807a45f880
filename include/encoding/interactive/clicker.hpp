#pragma once

// A simulated user, and the number of clicks that it needs.

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <optional>
#include <vector>

#include "encoding/interactive/click.hpp"
#include "encoding/interactive/morphology.hpp"
#include "encoding/interactive/object_masks.hpp"
#include "encoding/train/progress.hpp"

namespace encoding {
namespace detail {

inline void require_prediction_fits(const Mask& truth, const Image& prediction) {
  require(truth.size == prediction.size && prediction.channels == 1, "the prediction of ",
          prediction.size, " does not fit the mask of ", truth.size);
}

}  // namespace detail

/// Intersection over union, without the ignored pixels; 1 if both are empty.
inline double object_iou(const Mask& truth, const Image& prediction) {
  detail::require_prediction_fits(truth, prediction);
  Index both = 0;
  Index either = 0;
  for (Index i = 0; i < truth.size.area(); ++i) {
    const bool predicted = prediction.values[i] != 0 && truth.values[i] != ignored;
    both += predicted && truth.values[i] == 1 ? 1 : 0;
    either += predicted || truth.values[i] == 1 ? 1 : 0;
  }
  return either > 0 ? static_cast<double>(both) / static_cast<double>(either) : 1;
}

/// The pixel that lies deepest in an error and has no click yet, if there is one.
inline std::optional<Click> next_click(const Mask& truth, const Image& prediction,
                                       const Clicks& earlier = {}) {
  detail::require_prediction_fits(truth, prediction);
  std::optional<Click> best;
  Index deepest = 0;
  for (const bool positive : {false, true}) {  // A tie goes to the negative click.
    const Raster<Index> depths =
        detail::squared_depths(detail::pixels_where(truth.size, [&](Index i) {
          return truth.values[i] == (positive ? 1 : 0) && (prediction.values[i] != 0) != positive;
        }));
    for (Index i = 0; i < truth.size.area(); ++i) {
      if (depths.values[i] <= deepest) continue;
      const Index row = i / truth.size.width;
      const Click click{static_cast<double>(i % truth.size.width), static_cast<double>(row),
                        positive};
      const auto is_here = [&](const Click& other) {
        return other.x == click.x && other.y == click.y;
      };
      if (std::ranges::any_of(earlier, is_here)) continue;
      deepest = depths.values[i];
      best = click;
    }
  }
  return best;
}

struct ClickerOptions {
  Index max_clicks = 20;
  double stop_iou = 0.9;
};

/// The IoU after each simulated click on one object, and the time that they took.
struct ClickTrial {
  std::vector<double> ious{};  ///< after each click
  double seconds = 0;          ///< in the predictor
};

/// Clicks on an object until its prediction is good enough. `click` adds one and gives the mask.
template <std::invocable<const Click&> AddClick>
ClickTrial simulate_clicks(const Mask& truth, const AddClick& click,
                           const ClickerOptions& options = {}) {
  detail::require(std::ranges::count(truth.values, 1) > 0, "the mask has no object to click on");
  ClickTrial trial;
  Clicks clicks;
  Image prediction(truth.size);
  while (std::ssize(clicks) < options.max_clicks) {
    const std::optional<Click> next = next_click(truth, prediction, clicks);
    if (!next) break;
    clicks.push_back(*next);
    const detail::Stopwatch watch;
    prediction = click(*next);
    trial.seconds += watch.seconds();
    trial.ious.push_back(object_iou(truth, prediction));
    if (trial.ious.back() >= options.stop_iou) break;
  }
  return trial;
}

/// The scores of many objects.
struct ClickScores {
  Index max_clicks = 20;
  std::vector<ClickTrial> trials{};

  /// NoC: the mean number of clicks until the IoU is reached, or `max_clicks` if it never is.
  [[nodiscard]] double clicks_to_reach(double iou) const {
    return mean([&](const ClickTrial& trial) { return static_cast<double>(needed(trial, iou)); });
  }
  /// The objects that count `max_clicks`, even if the last one did reach the IoU.
  [[nodiscard]] Index failures(double iou) const {
    return std::ranges::count_if(
        trials, [&](const ClickTrial& trial) { return needed(trial, iou) == max_clicks; });
  }
  /// An object that was finished earlier keeps its last IoU.
  [[nodiscard]] double iou_after(Index clicks) const {
    return mean([clicks](const ClickTrial& trial) {
      return trial.ious.at(min_of<Index>(clicks, std::ssize(trial.ious)) - 1);
    });
  }
  [[nodiscard]] double seconds_per_click() const {
    return mean([](const ClickTrial& trial) { return trial.seconds; }) /
           mean([](const ClickTrial& trial) { return static_cast<double>(trial.ious.size()); });
  }

 private:
  [[nodiscard]] Index needed(const ClickTrial& trial, double iou) const {
    const auto first = std::ranges::find_if(trial.ious, [iou](double own) { return own >= iou; });
    return first == trial.ious.end() ? max_clicks : first - trial.ious.begin() + 1;
  }
  template <class Value>
  [[nodiscard]] double mean(const Value& value) const {
    double sum = 0;
    for (const ClickTrial& trial : trials) sum += value(trial);
    return sum / static_cast<double>(trials.size());
  }
};

}  // namespace encoding
