#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "common/output.hpp"
#include "detect3d/network.hpp"
#include "detect3d/scans.hpp"
#include "encoding/detection/kitti_score.hpp"

namespace detect3d {

/// The network's results as its files would hold them, rounding included, on every rank. `keep`
/// is given the text of each. None if a signal cut the work short.
inline std::optional<std::vector<KittiFrameResult>> detect_frames(
    Network& network, const std::vector<KittiFrame>& frames, const DecodeOptions& decode,
    const Rank& rank, const std::function<void(const KittiFiles&, const std::string&)>& keep = {}) {
  const auto detect = [&](Index i, const PointCloud& points) {
    std::string text = format_kitti_results(
        frames[i].camera.results(detect_scan(network, frames[i].files.scan(), points, decode)));
    if (keep) keep(frames[i].files, text);
    return text;
  };
  const auto texts =
      for_scans(rank, std::ssize(frames), [&](Index i) { return frames[i].scan(); }, detect);
  if (!texts) return std::nullopt;
  std::vector<KittiFrameResult> results;
  for (Index i = 0; i < std::ssize(frames); ++i) {
    results.push_back({frames[i].labels, parse_kitti_results((*texts)[i])});
  }
  return results;
}

inline Json json_of(const AveragePrecision& precision) {
  return {{"ap11", precision.ap11}, {"ap40", precision.ap40}};
}

inline Json json_of(const KittiScores& scores) {
  Json json{
      {"3d", json_of(scores.volume)}, {"bev", json_of(scores.bev)}, {"bbox", json_of(scores.bbox)}};
  if (scores.orientation) json["aos"] = json_of(*scores.orientation);
  json["objects"] = scores.objects;
  return json;
}

}  // namespace detect3d
