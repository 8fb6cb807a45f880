#pragma once

// How much computing a recipe may spend. It follows from counts and never from a clock, so one
// command on one machine always gives the same recipe.

#include <algorithm>
#include <cmath>
#include <optional>

#include "encoding/cli/launch.hpp"

namespace encoding::detail::program::segment {

struct RecipeBudget {
  double minutes = 0;
  double cores = 0;  ///< The job's speed, in CPU cores that lose nothing by sharing the work.

  /// With no time given, a run takes five minutes for 20 pictures, and twice that for four times as
  /// many.
  static RecipeBudget of(const ProgramProcess& process, std::optional<double> minutes,
                         Index pictures) {
    constexpr double cores_of_a_gpu = 64;  // A guess at a small GPU.
    const double usual = std::clamp(5 * std::sqrt(static_cast<double>(pictures) / 20), 5.0, 120.0);
    const double cores = process.cores;
    return {minutes.value_or(usual), process.on_gpus ? cores_of_a_gpu * process.ranks
                                                     : min_of(cores, 2 * std::pow(cores / 2, 0.8))};
  }

  [[nodiscard]] double core_minutes() const { return minutes * cores; }
  /// The factor on the sides of pictures: 1 for five minutes on two cores. It grows
  /// slowly, so that more time goes to more steps and to more detail alike.
  [[nodiscard]] double detail() const {
    return std::clamp(std::pow(core_minutes() / 10, 0.2), 0.7, 2.5);
  }
  /// The same for crops, which a small budget does not shrink: less context costs more than it
  /// saves.
  [[nodiscard]] double crop_factor() const { return max_of(detail(), 1.0); }
  /// Whether it pays for a deeper backbone and a larger batch, as a GPU does.
  [[nodiscard]] bool is_ample() const { return core_minutes() >= 300; }

  /// The pixels that can be trained on. The speeds are those of a Zen 3 core.
  [[nodiscard]] double pixels(bool unet) const {
    const double with_resnet18 = unet ? 170'000 : 280'000;      // a second
    const double slowing = !is_ample() ? 1 : (unet ? 2.5 : 6);  // by ResNet-50 and its wider head
    return 60 * core_minutes() * with_resnet18 / slowing;
  }
};

}  // namespace encoding::detail::program::segment
