#pragma once

// A pass of all ranks through some scans.

#include <cstdio>
#include <filesystem>
#include <functional>
#include <new>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include "common/launch.hpp"
#include "detect3d/network.hpp"
#include "encoding/comm/host_collectives.hpp"
#include "encoding/data/prefetcher.hpp"
#include "encoding/detection/kitti_split.hpp"
#include "encoding/train/progress.hpp"
#include "encoding/train/stop_signal.hpp"

namespace detect3d {

inline void say_dropped_points(const Process& process, Index count) {
  if (count > 0) process.say(detail::text("notice: points dropped as not finite: ", count));
}

/// `network.detect`, with the scan's name if memory runs out.
inline std::vector<Detection> detect_scan(Network& network, const std::filesystem::path& file,
                                          const PointCloud& points, const DecodeOptions& options) {
  const auto explained = [&](const char* cause) {
    return OutOfMemory(detail::text(cause, "; ", file.string(), " has ", points.size(),
                                    " points; narrow --range"));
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

}  // namespace detect3d
