#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "encoding/train/segmentation/scoring.hpp"

namespace encoding::detail::program::segment {

/// Refuses a file whose pixels are not of the kind that the weights were trained on. A scene comes
/// tile by tile, and its tiles are judged together, since one alone may well be unusual.
class InputCheck {
 public:
  /// `given` are the user's own options. The card must outlive this object.
  InputCheck(const SegmenterCard& card, const ImageOptions& given, std::filesystem::path file)
      : card_(&card), file_(std::move(file)) {
    if (card.pixels) format_ = card.pixels->for_reading(given);
  }

  void add(const Photograph& part) {
    if (!format_) return;
    const std::string reason = misfit(pixel_facts(part), *format_, "the weights' training images");
    require(reason.empty(), file_.string(), ": ", reason);
    if (!is_deep(part)) return;
    type_ = part.kind.type;
    const std::vector<BandStatistics> bands = measure_bands(part.deep_image);
    add_bands(bands_, bands);
    // A scene in other units should not take hours to be refused.
    constexpr Index enough_tiles = 32;
    if (bands.front().count > 0 && ++tiles_with_data_ == enough_tiles) static_cast<void>(doubt());
  }

  /// Judges the units of all that was added. Returns a doubt for the user; empty if there is none.
  [[nodiscard]] std::string doubt() const {
    if (bands_.empty()) return {};
    const UnitVerdict units = judge_units(type_, bands_, *card_);
    require(!units.differ, file_.string(), ": ", units.message);
    return units.message.empty() ? "" : file_.string() + ": " + units.message;
  }

 private:
  const SegmenterCard* card_;
  std::filesystem::path file_;
  std::optional<PixelFormat> format_;
  PixelType type_{};
  std::vector<BandStatistics> bands_;
  Index tiles_with_data_ = 0;
};

}  // namespace encoding::detail::program::segment
