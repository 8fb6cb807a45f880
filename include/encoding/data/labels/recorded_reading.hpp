#pragma once

// Whether, and how, the label reading that weights record applies to the set at hand.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "encoding/data/labels/recorded.hpp"

namespace encoding::detail {

struct RecordedReading {
  enum class Force : std::uint8_t {
    binding,   ///< Masks that do not fit it are refused.
    fallback,  ///< Training found it in its set's own files, and this set's come first.
  };
  LabelReading reading;  ///< In the order of this set's classes.
  Force force = Force::binding;
};

/// Whether each class is stored as its own number. Other values may be ignored.
inline bool is_plain(const LabelReading& reading) {
  Index classes = 0;
  for (const auto& [value, target] : reading.values) {
    if (target != ignored && target != value) return false;
    classes += Index{target != ignored};
  }
  return reading.colors.empty() && !reading.threshold && classes == reading.classes;
}

inline LabelReading black_and_white_reading() { return {2, {{0, 0}, {255, 1}}}; }

/// Whether options gave the reading, rather than the files of the set that it was chosen for.
inline bool was_given(const LabelReading& reading, const DataOptions& options) {
  if (options.recorded && options.recorded->reading_given) return *options.recorded->reading_given;
  const bool is_default = is_plain(reading) && std::ssize(reading.values) <= reading.classes + 1;
  return !is_default && reading != black_and_white_reading();
}

/// The weights' rule for decoding masks, if it applies to a set with these classes.
inline std::optional<RecordedReading> recorded_reading_for(const std::vector<std::string>& classes,
                                                           const DataOptions& options) {
  if (options.recorded_reading.empty()) return std::nullopt;
  using Force = RecordedReading::Force;
  LabelReading reading = reading_from_text(options.recorded_reading);
  const std::vector<std::string>& trained = options.recorded_classes;
  const Index count = std::ssize(classes);
  const ClassIndex index(trained);
  const auto is_trained = [&](const auto& name) { return index.find(name).has_value(); };
  const bool same_names = std::ranges::all_of(classes, is_trained);
  const bool same_order =
      reading.classes == count &&
      (trained.empty() ||
       (agree_in_order(classes, trained) && (same_names || resumes(options) || !options.recorded)));
  const bool given = was_given(reading, options);
  if (same_order) {
    if (given || resumes(options)) return RecordedReading{std::move(reading)};
    // Each set of two classes shows for itself whether 255 is the second or is unlabelled.
    if (reading.colors.empty() && (count == 2 || !is_plain(reading))) return std::nullopt;
    return RecordedReading{std::move(reading), Force::fallback};
  }
  if (!same_names || std::ssize(trained) != reading.classes) return std::nullopt;

  // A colour keeps its class, wherever a list has that. So do black and white.
  if (!reading.colors.empty() || reading.threshold) {
    return RecordedReading{renumbered(reading, class_positions(trained, classes), count),
                           given ? Force::binding : Force::fallback};
  }
  if (!given) return std::nullopt;
  require(is_plain(reading), "the weights read their masks as '", options.recorded_reading,
          "' with the classes ", listed(trained), ", but this set lists ", listed(classes),
          "; say how its masks are read, with `label_map`, `reduce_zero_label` or `ignore_index`");
  LabelReading own = LabelReading::counting_from(0, count);
  for (const auto& [value, target] : reading.values) {
    if (target == ignored) own.values[value] = ignored;
  }
  return RecordedReading{std::move(own)};
}

/// Whether a threshold reads the masks, by the options or else by the weights' record.
inline bool has_mask_threshold(const std::vector<std::string>& classes,
                               const DataOptions& options) {
  if (options.mask_threshold) return true;
  if (options.ignore_index || options.reduce_zero_label || !options.label_map.empty()) return false;
  const std::optional<RecordedReading> recorded = recorded_reading_for(classes, options);
  return recorded && recorded->reading.threshold;
}

}  // namespace encoding::detail
