#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "encoding/data/labels/label_files.hpp"
#include "encoding/train/confusion.hpp"

namespace encoding {

/// The validation score by which the best weights are chosen.
enum class BestBy : std::uint8_t {
  accuracy_and_miou,  ///< Their mean, as in PyTorch-Encoding.
  class_iou           ///< The mIoU without the background, whose high IoU would hide a failure.
};

namespace detail {

/// The background is the class that is named so, or else one with most of the labelled pixels.
inline double mean_iou_without_background(const Confusion& counts,
                                          const std::vector<std::string>& names) {
  std::optional<Index> background = background_class(names);
  const std::int64_t total = counts.total();
  for (Index c = 0; c < counts.classes() && !background; ++c) {
    if (2 * counts.labelled(c) > total) background = c;
  }
  double sum = 0;
  double classes = 0;
  for (Index c = 0; c < counts.classes(); ++c) {
    if (const std::optional<double> iou = counts.iou(c); iou && c != background) {
      sum += *iou;
      ++classes;
    }
  }
  return classes > 0 ? sum / classes : counts.mean_iou();
}

}  // namespace detail

}  // namespace encoding
