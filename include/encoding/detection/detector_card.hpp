#pragma once

// What a detector's weights record about their network and their input.

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>

#include "encoding/detection/scan_reading.hpp"
#include "encoding/detection/second_options.hpp"
#include "encoding/io/weights/metadata.hpp"
#include "encoding/io/weights/run_flags.hpp"

namespace encoding {

/// What a detector's weights record: how scans are read, and of the network's options the range,
/// `max_voxels`, `z_origin` and the anchors' `z`.
struct DetectorCard {
  SecondOptions network{};
  ScanReading reading{};
};

namespace detail {

inline constexpr const char* detector_key = "encoding.detector";
inline constexpr std::array<std::string_view, 5> reflectance_span_names{"none", "unclear", "unit",
                                                                        "byte", "other"};
using RangeBounds = std::array<float, 6>;

inline DetectorCard parse_detector_card(const nlohmann::json& json) {
  DetectorCard card;
  VoxelOptions& voxels = card.network.voxels;
  voxels.range = std::bit_cast<PointRange>(json.at("range").get<RangeBounds>());
  voxels.max_voxels = json.at("max_voxels");
  // Format 1 ends here. Its anchors stood at the default height, whatever the range.
  if (!json.contains("anchor_z")) return card;
  card.network.anchor.z = json.at("anchor_z");
  voxels.z_origin = json.at("z_origin");
  card.reading = {json.at("point_dims"), json.at("reflectance_scale"), {}};
  if (const nlohmann::json& span = json.at("reflectance_span"); !span.is_null()) {
    const auto* const name = std::ranges::find(reflectance_span_names, span.get<std::string>());
    require(name != reflectance_span_names.end(), "reflectance_span is unknown");
    card.reading.reflectance_span =
        static_cast<ReflectanceSpan>(name - reflectance_span_names.begin());
  }
  return card;
}

/// Format 1 has --point-dims only among the flags of its run.
inline void migrate_point_dimensions(ScanReading& reading, const RunFlags& flags) {
  const auto flag = flags.find("--point-dims");
  if (flag == flags.end() || flag->second.empty()) return;
  reading.point_dimensions = parse_number(flag->second.back()).value_or(4);
  if (reading.point_dimensions == 3) reading.reflectance_span = ReflectanceSpan::none;
}

}  // namespace detail

/// A detector's card as metadata, for `write_safetensors`, `export_weights` or a `TrainingTask`.
inline Metadata detector_metadata(const DetectorCard& card) {
  const VoxelOptions& voxels = card.network.voxels;
  nlohmann::ordered_json span;
  if (card.reading.reflectance_span) {
    span = detail::reflectance_span_names[static_cast<std::size_t>(*card.reading.reflectance_span)];
  }
  return detail::versioned_entry(detail::detector_key,
                                 {{"model", "second"},
                                  {"range", std::bit_cast<detail::RangeBounds>(voxels.range)},
                                  {"max_voxels", voxels.max_voxels},
                                  {"anchor_z", card.network.anchor.z},
                                  {"z_origin", voxels.z_origin},
                                  {"point_dims", card.reading.point_dimensions},
                                  {"reflectance_scale", card.reading.reflectance_scale},
                                  {"reflectance_span", span}});
}

/// The card in the metadata of `file`; none if the weights have no such record.
inline std::optional<DetectorCard> detector_card_in(const std::filesystem::path& file,
                                                    const Metadata& metadata) {
  std::optional<DetectorCard> card =
      detail::read_entry(file, metadata, detail::detector_key, detail::parse_detector_card);
  if (card && detail::format_of(file, metadata) == 1) {
    detail::migrate_point_dimensions(card->reading, detail::flags_in(file, metadata));
  }
  return card;
}

/// What Det3D's configuration for KITTI's cars implies, for weights that record nothing.
inline DetectorCard kitti_detector_card() { return {{}, {4, 1, ReflectanceSpan::unit}}; }

}  // namespace encoding
