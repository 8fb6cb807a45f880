#pragma once

// From a detector's maps to boxes.

#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>
#include <span>
#include <vector>

#include "encoding/autograd/context.hpp"
#include "encoding/detection/anchor_maps.hpp"
#include "encoding/detection/nms.hpp"

namespace encoding {

/// How boxes are chosen from a detector's maps. The defaults are SECOND's for cars.
struct DecodeOptions {
  float min_score = 0.3F;
  Index max_candidates = 1000;  ///< before suppression
  double nms_threshold = 0.01;  ///< on the IoU of the rotated footprints
  /// Soft-NMS in place of the greedy kind. Boxes whose scores fall below `min_score` are dropped.
  std::optional<ScoreDecay> soft_nms{};
  Index max_boxes = 100;
  /// For `detect_objects`, which by default uses all of a scan. The network's own limit only bounds
  /// the memory of training.
  std::optional<Index> max_voxels{};
};

namespace detail {

inline std::vector<ScoredIndex> best_anchors(std::span<const float> logits,
                                             const DecodeOptions& options) {
  std::vector<ScoredIndex> best;
  for (Index anchor = 0; anchor < std::ssize(logits); ++anchor) {
    const float score = 1 / (1 + std::exp(-logits[anchor]));
    if (score >= options.min_score) best.push_back({anchor, score});
  }
  std::ranges::sort(best, [](ScoredIndex a, ScoredIndex b) {
    return a.score != b.score ? a.score > b.score : a.index < b.index;
  });
  best.resize(std::clamp<Index>(options.max_candidates, 0, std::ssize(best)));
  return best;
}

inline std::vector<ScoredIndex> surviving_boxes(std::span<const RotatedBox> footprints,
                                                std::span<const float> scores,
                                                const DecodeOptions& options) {
  std::vector<ScoredIndex> kept;
  if (options.soft_nms) {
    kept = soft_nms(footprints, scores,
                    {.decay = *options.soft_nms,
                     .threshold = options.nms_threshold,
                     .min_score = options.min_score});
    kept.resize(std::clamp<Index>(options.max_boxes, 0, std::ssize(kept)));
    return kept;
  }
  for (const Index i : nms(footprints, scores, {options.nms_threshold, options.max_boxes})) {
    kept.push_back({i, scores[i]});
  }
  return kept;
}

/// The arguments start at one frame's first anchor.
inline std::vector<Detection> decode_frame(const Anchors& anchors, const float* logits,
                                           const float* codes, const float* directions,
                                           const DecodeOptions& options) {
  constexpr double most_z = 5;
  std::vector<Box3d> boxes;
  std::vector<RotatedBox> footprints;
  std::vector<float> scores;
  for (const auto [anchor, score] : best_anchors({logits, logits + anchors.size()}, options)) {
    Box3d box = decode_box(std::span<const float, 7>(codes + 7 * anchor, 7), anchors[anchor]);
    if (!std::isfinite(box.width + box.length + box.height + box.angle)) continue;
    footprints.push_back(box.footprint());
    if ((box.angle > 0) != (directions[2 * anchor + 1] > directions[2 * anchor])) {
      box.angle += std::numbers::pi;
    }
    boxes.push_back(box);
    scores.push_back(score);
  }
  std::vector<Detection> detections;
  const PointRange& range = anchors.range();
  for (const auto [i, score] : surviving_boxes(footprints, scores, options)) {
    const Box3d& box = boxes[i];
    if (box.x >= range.x_min && box.x <= range.x_max && box.y >= range.y_min &&
        box.y <= range.y_max && std::abs(box.z - anchors.lift()) <= most_z) {
      detections.push_back({box, score});
    }
  }
  return detections;
}

}  // namespace detail

/// Each frame's boxes, best first. It waits for the back end.
template <Backend B>
std::vector<std::vector<Detection>> decode_detections(Context<B>& context, const AnchorMaps& maps,
                                                      const Anchors& anchors,
                                                      const DecodeOptions& options = {}) {
  detail::check_anchor_maps("decode_detections", maps);
  const Shape shape = maps.classes.shape();
  detail::require(shape.size() == anchors.map(), "decode_detections: the maps are ", shape.size(),
                  ", but the anchors ", anchors.map());
  const std::vector<float> logits = context.download(maps.classes.value());
  const std::vector<float> codes = context.download(maps.codes.value());
  const std::vector<float> directions = context.download(maps.directions.value());
  std::vector<std::vector<Detection>> frames;
  for (Index first = 0; first < shape.count(); first += anchors.size()) {
    frames.push_back(detail::decode_frame(anchors, &logits[first], &codes[7 * first],
                                          &directions[2 * first], options));
  }
  return frames;
}

}  // namespace encoding
