#pragma once

// What a command checks and settles about its scans and flags before any work.

#include <cmath>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "common/idle_flags.hpp"
#include "detect3d/options.hpp"
#include "encoding/comm/host_limits.hpp"
#include "encoding/data/prefetcher.hpp"
#include "encoding/detection/detector_card.hpp"
#include "encoding/detection/kitti_split.hpp"
#include "encoding/io/outputs.hpp"
#include "encoding/train/progress.hpp"

namespace detect3d {

inline std::vector<KittiFrame> open_split(const DataOptions& data, const std::string& split,
                                          const DetectorCard& card) {
  detail::require(!data.root.empty(), "give --data-root, the folder that holds training/");
  return open_kitti(data.root, split, {.point_dimensions = card.reading.point_dimensions});
}

inline Index reading_threads(const CommandOptions& options) {
  return options.machine.workers.value_or(min_of<Index>(host_limits().cores, 16));
}

inline std::vector<ScanFacts> read_facts(Index count, const std::function<ScanFacts(Index)>& read,
                                         const CommandOptions& options, const Process& process) {
  Progress progress({.unit = "scan", .total = count, .out = process.leads ? stderr : nullptr});
  std::vector<ScanFacts> all;
  for (ScanFacts& facts : Prefetcher<ScanFacts>(read, {0, count, reading_threads(options)})) {
    all.push_back(std::move(facts));
    progress.update(std::ssize(all), "checking");
  }
  progress.erase();
  return all;
}

inline std::vector<ScanFacts> read_facts(const std::vector<KittiFrame>& frames,
                                         const DetectorCard& card, const CommandOptions& options,
                                         const Process& process) {
  const auto read = [&](Index i) {
    return scan_facts(frames[i].files.scan(), frames[i].point_dimensions, card.network.voxels.range,
                      &frames[i].camera);
  };
  return read_facts(std::ssize(frames), read, options, process);
}

/// Chooses how the scans are read, and says what that changes.
inline ScanReading settle_reading(std::span<const ScanFacts> scans,
                                  const ScanReadingOptions& choice, const CommandOptions& options,
                                  const Process& process) {
  const auto [reading, notices] = choose_scan_reading(scans, choice);
  process.say_notices(notices);
  if (reading.reflectance_span == ReflectanceSpan::none || std::isinf(reading.reflectance_scale)) {
    notice_idle(options, process, {"--reflectance-scale"}, "no reflectance is used");
  }
  return reading;
}

/// Checks scans that trained weights are to run on, and returns the scale of their reflectance.
inline float check_for_use(std::span<const ScanFacts> scans, const DetectorCard& card,
                           const DataOptions& data, const CommandOptions& options,
                           const Process& process) {
  process.say_notices(check_points_in_range(scans, card.network.voxels.range));
  return settle_reading(scans,
                        {card.reading.point_dimensions, data.reflectance_scale, card.reading},
                        options, process)
      .reflectance_scale;
}

inline void notice_idle_box_flags(const CommandOptions& options, const DecodeOptions& decode,
                                  const Process& process) {
  if (decode.soft_nms == ScoreDecay::gaussian) {
    notice_idle(options, process, {"--nms-iou"}, "--nms gaussian has no threshold");
  }
}

/// Refuses to go on unless all of `files` may be written into `out`, and then makes that folder.
inline std::shared_ptr<const Outputs> open_results(const std::filesystem::path& out,
                                                   const std::vector<std::filesystem::path>& files,
                                                   std::vector<std::filesystem::path> inputs,
                                                   const CommandOptions& options) {
  inputs.insert(inputs.end(), options.named_files.begin(), options.named_files.end());
  auto outputs = std::make_shared<const Outputs>(OutputOptions{
      .kind = "detections", .overwrite = options.overwrite, .inputs = std::move(inputs)});
  for (const std::filesystem::path& file : files) outputs->check(file);
  std::error_code error;
  create_directories(out, error);
  detail::require(!error, "cannot make the folder ", out.string(), ": ", error.message(),
                  "; give another --out");
  return outputs;
}

}  // namespace detect3d
