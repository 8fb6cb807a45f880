#pragma once

// A pass of all ranks through some scans. Validation, `eval` and `predict` share it.

#include <filesystem>
#include <functional>
#include <nlohmann/json.hpp>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include "encoding/detection/kitti_score.hpp"
#include "encoding/detection/kitti_split.hpp"
#include "encoding/detection/training/network.hpp"
#include "encoding/train/rank.hpp"
#include "encoding/train/stop_signal.hpp"

namespace encoding::detail {

inline void say_dropped_points(const Process& process, Index count) {
  if (count > 0) process.say(text("notice: points dropped as not finite: ", count));
}

/// `network.detect`, with the scan's name if memory runs out.
inline std::vector<Detection> detect_scan(DetectorNetwork& network,
                                          const std::filesystem::path& file,
                                          const PointCloud& points, const DecodeOptions& options) {
  const auto explained = [&](const char* cause) {
    return OutOfMemory(
        text(cause, "; ", file.string(), " has ", points.size(), " points; narrow `range`"));
  };
  try {
    return network.detect(points, options);
  } catch (const OutOfMemory& error) {
    throw explained(error.what());
  } catch (const std::bad_alloc&) {
    throw explained("out of memory");
  }
}

/// Ranks take the scans in turn. All get the texts that `use(index, points)` gave, in order; or
/// none, if a signal stopped one of them.
inline std::optional<std::vector<std::string>> for_scans(
    const Rank& rank, Index count, const std::function<LidarScan(Index)>& read,
    const std::function<std::string(Index, const PointCloud&)>& use) {
  const Index first = rank.host.rank();
  const auto nth = [&](Index turn) { return first + turn * rank.ranks; };
  const Index turns = ceil_div(max_of<Index>(count - first, 0), rank.ranks);
  Prefetcher<LidarScan> scans([&](Index turn) { return read(nth(turn)); },
                              {0, turns, rank.workers});
  Progress progress({.unit = "scan", .total = count, .out = rank.leads ? stderr : nullptr});
  std::string own;
  Index dropped = 0;
  for (Index turn = 0; turn < turns && !StopSignal::received(); ++turn) {
    const LidarScan scan = scans.next().value();
    dropped += scan.not_finite;
    own += use(nth(turn), scan.points) + '\0';
    progress.update(min_of(nth(turn + 1), count));
  }
  progress.erase();
  if (any_rank(rank.host, scans.remaining() > 0)) return std::nullopt;
  const std::vector<Index> counts = gather(rank.host, dropped);
  say_dropped_points(rank, std::reduce(counts.begin(), counts.end()));

  const std::vector<std::string> all = gather(rank.host, own);
  std::vector<std::size_t> taken(all.size());
  std::vector<std::string> texts;
  for (Index i = 0; i < count; ++i) {
    std::size_t& start = taken[i % rank.ranks];
    start += texts.emplace_back(&all[i % rank.ranks][start]).size() + 1;
  }
  return texts;
}

/// The network's results as its files would hold them, rounding included, on every rank. `keep`
/// is given the text of each. None if a signal cut the work short.
inline std::optional<std::vector<KittiFrameResult>> detect_frames(
    DetectorNetwork& network, const std::vector<KittiFrame>& frames, const DecodeOptions& decode,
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

inline nlohmann::ordered_json json_of(const AveragePrecision& precision) {
  return {{"ap11", precision.ap11}, {"ap40", precision.ap40}};
}

inline nlohmann::ordered_json json_of(const KittiScores& scores) {
  nlohmann::ordered_json json{
      {"3d", json_of(scores.volume)}, {"bev", json_of(scores.bev)}, {"bbox", json_of(scores.bbox)}};
  if (scores.orientation) json["aos"] = json_of(*scores.orientation);
  json["objects"] = scores.objects;
  return json;
}

}  // namespace encoding::detail
