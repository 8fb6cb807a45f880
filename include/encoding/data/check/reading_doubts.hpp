#pragma once

// Masks that a label reading explains, or nearly, and that yet may be meant in another way.

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "encoding/data/labels/reading_choice.hpp"

namespace encoding::detail {

/// Two tools may have saved the second of two classes, one as 1 and the other as 255.
class MixedBinaryCheck {
 public:
  void add(const std::string& file, const SampleFacts& facts) {
    const auto holds = [&](int value) {
      return std::ranges::any_of(facts.counts,
                                 [&](const auto& one) { return one.label.value == value; });
    };
    if (holds(1) && holds(255)) together_ = true;
    if (holds(1)) with_one_.push_back(file);
    if (holds(255)) with_white_.push_back(file);
  }

  /// Whether some masks hold 0 and 1 and others 0 and 255, with none holding both 1 and 255.
  [[nodiscard]] bool is_mixed() const {
    return !together_ && !with_one_.empty() && !with_white_.empty();
  }

  [[nodiscard]] Problem problem() const {
    return {
        "both 1 and 255", with_white_.front(),
        text(counted(std::ssize(with_white_), "mask"), " with 255 and no 1 (",
             listed(with_white_, 3), "), but ", counted(std::ssize(with_one_), "mask"),
             " with 1 and no 255 (", listed(with_one_, 3), ")"),
        "if both mean class 1, pass `label_map = FILE` with the lines '1 1' and '255 1'; if 255 "
        "means unlabelled, pass `ignore_index = 255`"};
  }

 private:
  Names with_one_;
  Names with_white_;
  bool together_ = false;
};

/// Whether masks with these labels may as well be numbered plainly, unlike those that the recorded
/// reading was made for.
inline bool may_be_numbered_plainly(const LabelReading& recorded, const LabelReading& plain,
                                    const LabelSet& labels, const DataOptions& options) {
  if (resumes(options) || !explains(plain, labels) || agree_on(recorded, plain, labels))
    return false;
  // Black and white masks fit a threshold. It is masks of 0 and 1 that it would turn all black.
  if (recorded.threshold && !labels.contains(grey_label(1))) return false;
  if (options.recorded && options.recorded->rules > 1) return !options.recorded->plain_reading_fits;
  // With no record of training's masks, the sign is a class whose value these would lack.
  return std::ranges::any_of(recorded.values, [&](const auto& rule) {
    return rule.second != ignored && !plain.target({rule.first});
  });
}

inline constexpr const char* how_to_state_a_reading =
    "say how these masks are read: with `ignore_index = 255` if each value is its class, or else "
    "with `reduce_zero_label` or `label_map = FILE`";

}  // namespace encoding::detail
