#pragma once

// What training and the commands settle about their scans and their network before any work.

#include <algorithm>
#include <array>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "encoding/detection/decode.hpp"
#include "encoding/detection/detector_card.hpp"
#include "encoding/detection/kitti_split.hpp"
#include "encoding/detection/scan_reading.hpp"
#include "encoding/train/weights_source.hpp"

namespace encoding {

/// Where KITTI's frames are, and how their scans are read. What is left empty comes from the
/// weights, or else from the scans' values.
struct ScanOptions {
  std::filesystem::path root{};              ///< It holds `training/` and `ImageSets/`.
  std::optional<Index> point_dimensions{};   ///< The values of a point in a .bin scan.
  std::optional<float> reflectance_scale{};  ///< Divides the reflectance.
};

/// What a detector sees, and how its boxes are chosen.
struct DetectorChoice {
  std::optional<PointRange> range{};  ///< By default the weights', else KITTI's.
  DecodeOptions decode{};
};

namespace detail {

/// The weights' record with the options applied. Without a record, it says what it assumes.
inline DetectorCard card_of(WeightsSource& source, const DetectorChoice& model,
                            const ScanOptions& data, const Process& process) {
  const std::optional<DetectorCard> recorded = detector_card_in(source.file, source.metadata);
  DetectorCard card = recorded.value_or(kitti_detector_card());
  if (model.range) card.network.move_range(*model.range);
  card.reading.point_dimensions = data.point_dimensions.value_or(card.reading.point_dimensions);
  if (recorded) return card;

  const auto parts_of_second = [](const StateDict& state) {
    return static_cast<int>(std::ranges::count_if(
        std::array{"backbone.middle_conv.", "neck.blocks.", "bbox_head.tasks."},
        [&](const char* part) { return has_prefix(state, part); }));
  };
  unwrap_source(source, parts_of_second, process);
  std::vector<std::string> assumed;
  if (!model.range) assumed.push_back("`range` " + range_text(card.network.voxels.range));
  assumed.push_back(text("anchors at z ", card.network.anchor.z));
  if (!data.point_dimensions) assumed.emplace_back("`point_dimensions = 4`");
  if (!data.reflectance_scale) assumed.emplace_back("that it learnt a reflectance from 0 to 1");
  process.say(text("notice: ", source.file.string(), " does not record its input; assuming ",
                   listed(assumed, assumed.size(), "; ")));
  return card;
}

inline std::vector<KittiFrame> open_frames(const ScanOptions& data, const std::string& split,
                                           const DetectorCard& card) {
  require(!data.root.empty(), "give `root`, the folder that holds training/");
  return open_kitti(data.root, split, {.point_dimensions = card.reading.point_dimensions});
}

/// How a process reads scans in the check: on `workers` threads, or one for each core.
inline DataOptions scan_check_options(std::optional<Index> workers, const Process& process) {
  DataOptions options{.threads = workers ? max_of<Index>(*workers, 1) : 0};
  if (process.leads) options.progress = DataProgress();
  return options;
}

inline std::vector<ScanFacts> check_frames(const std::vector<KittiFrame>& frames,
                                           const DetectorCard& card, const DataOptions& options) {
  std::vector<std::string> files;
  for (const KittiFrame& frame : frames) files.push_back(frame.files.scan());
  const auto read = [&](Index i) {
    return scan_facts(files[i], frames[i].point_dimensions, card.network.voxels.range,
                      &frames[i].camera);
  };
  return check_scans(files, read, options);
}

/// Chooses how the scans are read, and says what that changes.
inline ScanReading settle_reading(std::span<const ScanFacts> scans,
                                  const ScanReadingOptions& choice, const Process& process) {
  const auto [reading, notices] = choose_scan_reading(scans, choice);
  process.say_notices(notices);
  return reading;
}

}  // namespace detail

}  // namespace encoding
