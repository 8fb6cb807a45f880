#pragma once

// What `eval` and `predict` share: the flags that change how a picture meets the network.

#include <algorithm>
#include <numeric>
#include <string>
#include <vector>

#include "encoding/cli/idle_flags.hpp"
#include "encoding/cli/segment/options.hpp"

namespace encoding::detail::program::segment {

/// The protocol that the weights were trained for, as the flags change it.
inline ScoringProtocol protocol_of(const ProtocolOptions& options, const SegmenterCard& card) {
  ScoringProtocol protocol{Protocol::of(card)};
  PredictOptions& predict = protocol.predict;
  predict.scales = options.scales;
  predict.flip = options.flip || options.multi_scale;
  if (options.crop.area() > 0) predict.crop = options.crop;
  if (options.multi_scale && options.scales.empty()) {
    predict.scales = card.dataset == "citys" ? std::vector{0.75, 1.0, 1.25, 1.5, 1.75, 2.0, 2.25}
                                             : std::vector{0.5, 0.75, 1.0, 1.25, 1.5, 1.75};
  }
  if (options.tile) protocol.tiles = {*options.tile, options.tile_overlap};
  if (options.native_size) protocol.scale = {};
  if (options.base_size) {
    predict.base_size = *options.base_size;
    const bool is_benchmark = !card.dataset.empty() && card.dataset != "folder";
    if (card.scale.resizes() || (!is_benchmark && predict.scales.empty())) {
      protocol.scale.frame = {predict.base_size, predict.base_size};
    }
  }
  return protocol;
}

inline void notice_idle_protocol_flags(const CommandOptions& options,
                                       const ScoringProtocol& protocol, const Process& process) {
  const auto idle = [&](std::initializer_list<const char*> flags, const char* why) {
    notice_idle(options, process, flags, why);
  };
  if (!protocol.predict.scales.empty()) return;
  if (protocol.center_crop) {
    idle({"--base-size"}, "--center-crop resizes to --crop-size");
    return;
  }
  idle({"--crop-size"}, "it needs --scales or --multi-scale");
  if (!protocol.scale.resizes()) {
    idle({"--base-size"}, "on a benchmark it needs --scales or --multi-scale");
  } else if (protocol.tiles && protocol.scale.median.area() == 0) {
    idle({"--base-size"}, "the weights do not record the size of their training pictures");
  }
}

/// Finds the pictures that are probably larger scenes, which fitting them to the frame would spoil.
class ShrunkPictures {
 public:
  void add(const PreparedPicture& picture, const std::string& name) {
    const InputScale& scale = picture.protocol.scale;
    if (picture.protocol.tiles || !scale.shrinks_far_more(picture.size())) return;
    if (count_++ > 0) return;
    first_ = text(name, " (", picture.size(), ", against ", scale.median, " in training)");
  }

  /// Every rank calls it.
  void notice(const Rank& rank) const {
    const std::vector<Index> counts = gather(rank.host, count_);
    const std::string first = std::ranges::max(gather(rank.host, first_));
    if (first.empty()) return;
    rank.say(text("notice: shrank ",
                  counted(std::accumulate(counts.begin(), counts.end(), Index{0}), "picture"),
                  " over four times more than training did, such as ", first,
                  "; for a larger scene, add --tile 1024"));
  }

 private:
  Index count_ = 0;
  std::string first_;
};

}  // namespace encoding::detail::program::segment
