#pragma once

// Settles what kind of pixels a data set has, and finds the files that have another.

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "encoding/data/batch.hpp"
#include "encoding/data/check/sample_facts.hpp"

namespace encoding::detail {

inline std::optional<Problem> pixel_problem(const Entry& entry, const std::string& reason) {
  if (reason.empty()) return std::nullopt;
  return bad_sample("other pixels", entry.image, entry.image + ": " + reason, "convert the file");
}

class PixelCheck {
 public:
  void add(const SampleFacts& facts) {
    if (facts.pixels.bands == 0) return;  // The image could not be read.
    ++types_[facts.pixels.type];
    ++bands_[facts.pixels.bands];
    ++channels_[facts.pixels.channels];
    needs_depth_ = needs_depth_ || facts.pixels.needs_depth;
    add_bands(statistics_[facts.pixels.type], facts.bands);
  }

  /// That of most files. Among 8-bit ones, deeper files that span their range are scaled to 8 bits.
  [[nodiscard]] PixelFormat format(const ImageOptions& options) const {
    PixelFormat common{commonest(types_, PixelType::bytes), commonest<Index>(bands_, 0),
                       options.bands, options.no_data};
    if (options.depth == Depth::eight_bits ||
        (types_.contains(PixelType::bytes) && !needs_depth_)) {
      common.type = PixelType::bytes;
    }
    const bool any_count = options.bands.empty() ? options.channels != 0 : bands_.size() > 1;
    if (any_count) common.file_bands = 0;
    return common;
  }
  [[nodiscard]] Index channels() const { return commonest<Index>(channels_, 3); }

  /// `wanted` is the format of `others`.
  [[nodiscard]] std::optional<Problem> problem(const Entry& entry, const SampleFacts& facts,
                                               const PixelFormat& wanted,
                                               const char* others) const {
    std::string reason = misfit(facts.pixels, wanted, others);
    const PixelType usual = commonest(types_, PixelType::bytes);
    if (reason.empty() && wanted.is_deep() && facts.pixels.type != usual) {
      const Normalization units = Normalization::of(statistics_.at(usual));
      const UnitVerdict verdict =
          judge_units(facts.bands, units.mean, units.deviation, true, "most images");
      if (verdict.differ) reason = verdict.message;
    }
    return pixel_problem(entry, reason);
  }

 private:
  template <class Key>
  static Key commonest(const std::map<Key, Index>& counts, Key otherwise) {
    const auto most =
        std::ranges::max_element(counts, {}, [](const auto& one) { return one.second; });
    return most == counts.end() ? otherwise : most->first;
  }

  std::map<PixelType, Index> types_;
  std::map<Index, Index> bands_;
  std::map<Index, Index> channels_;
  std::map<PixelType, std::vector<BandStatistics>> statistics_;
  bool needs_depth_ = false;
};

}  // namespace encoding::detail
