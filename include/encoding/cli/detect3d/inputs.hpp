#pragma once

// What the commands check and settle about their weights, scans and flags before any work.

#include <cmath>
#include <filesystem>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "encoding/cli/detect3d/options.hpp"
#include "encoding/cli/idle_flags.hpp"
#include "encoding/io/outputs.hpp"
#include "encoding/train/load_weights.hpp"

namespace encoding::detail::program::detect3d {

/// Trained weights, which the ranks of a process share.
struct Model {
  WeightsSource source;
  DetectorCard card{};

  Model(const CommandOptions& options, const DetectorChoice& model, const ScanOptions& data,
        const Process& process)
      : source(read_source(options.weights, process)),
        card(card_of(source, model, data, process)) {}

  [[nodiscard]] std::unique_ptr<DetectorNetwork> on(const DeviceRank& rank) const {
    std::unique_ptr<DetectorNetwork> network = rank.make_network<DetectorNetwork>(card.network, 0);
    load_exactly(*network, source, rank);
    return network;
  }
};

inline void notice_idle_reflectance_flag(const ScanReading& reading, const CommandOptions& options,
                                         const Process& process) {
  if (reading.reflectance_span == ReflectanceSpan::none || std::isinf(reading.reflectance_scale)) {
    notice_idle(options, process, {"--reflectance-scale"}, "no reflectance is used");
  }
}

/// Checks scans that trained weights are to run on, and returns the scale of their reflectance.
inline float check_for_use(std::span<const ScanFacts> scans, const DetectorCard& card,
                           const ScanOptions& data, const CommandOptions& options,
                           const Process& process) {
  process.say_notices(check_points_in_range(scans, card.network.voxels.range));
  const ScanReading reading = settle_reading(
      scans, {card.reading.point_dimensions, data.reflectance_scale, card.reading}, process);
  notice_idle_reflectance_flag(reading, options, process);
  return reading.reflectance_scale;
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
  require(!error, "cannot make the folder ", out.string(), ": ", error.message(),
          "; give another --out");
  return outputs;
}

}  // namespace encoding::detail::program::detect3d
