#pragma once

// A SegmenterCard to and from the metadata of a weights file.

#include <algorithm>
#include <array>
#include <cstddef>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "encoding/inference/card_checks.hpp"
#include "encoding/inference/segmenter_card.hpp"
#include "encoding/io/text/fields.hpp"
#include "encoding/io/weights/metadata.hpp"
#include "encoding/io/weights/run_flags.hpp"

namespace encoding {
namespace detail {

inline constexpr const char* segmenter_key = "encoding.segmenter";

/// Calls `field(name, member)` for all that is stored as it is. A file that lacks a field leaves
/// its default, so a new one needs no new format version.
template <class Card, class Field>
void segmenter_fields(Card& card, Field field) {
  for_each_field(card.spec, field);
  field("mean", card.normalization.mean);
  field("deviation", card.normalization.deviation);
  field("class_names", card.class_names);
  field("prediction_ids", card.prediction_ids);
  field("dataset", card.dataset);
  field("label_reading", card.label_reading);
  field("base_size", card.base_size);
  field("crop_height", card.crop.height);
  field("crop_width", card.crop.width);
  field("frame_height", card.scale.frame.height);
  field("frame_width", card.scale.frame.width);
  field("median_height", card.scale.median.height);
  field("median_width", card.scale.median.width);
}

/// In the order of `PixelType`.
inline constexpr std::array pixel_type_names{"8-bit", "integer", "float"};

inline nlohmann::ordered_json pixel_format_json(const PixelFormat& format) {
  nlohmann::ordered_json json{{"type", pixel_type_names[static_cast<std::size_t>(format.type)]},
                              {"file_bands", format.file_bands}};
  if (!format.bands.empty()) json["bands"] = format.bands;
  if (format.no_data) json["no_data"] = *format.no_data;
  return json;
}

inline PixelFormat parse_pixel_format(const nlohmann::json& json, Index channels) {
  const std::string type = json.at("type");
  const auto* const named = std::ranges::find(pixel_type_names, type);
  require(named != pixel_type_names.end(), "its pixels have the type '", type, "'");
  PixelFormat format{static_cast<PixelType>(named - pixel_type_names.begin()),
                     json.at("file_bands"), json.value("bands", std::vector<Index>())};
  if (json.contains("no_data")) format.no_data = json["no_data"].get<double>();
  require(format.bands.empty() || std::ssize(format.bands) == channels,
          "its bands do not describe ", channels, " channels");
  return format;
}

inline SegmenterCard parse_segmenter_card(const nlohmann::json& json) {
  SegmenterCard card;
  segmenter_fields(card, [&](const char* name, auto& member) {
    if (json.contains(name)) json[name].get_to(member);
  });
  for (const Index hex : json.at("colors")) card.colors.push_back(Color::from_hex(hex));
  const Index classes = card.spec.classes;
  require(classes > 0 && classes <= max_classes && std::ssize(card.class_names) == classes &&
              std::ssize(card.prediction_ids) == classes && std::ssize(card.colors) == classes,
          "its lists do not describe ", classes, " classes");
  require_normalization(card.normalization, card.spec.in_channels);
  if (json.contains("pixels"))
    card.pixels = parse_pixel_format(json["pixels"], card.spec.in_channels);
  if (!json.value("antialias", true)) card.scale.filter = Filter::opencv;
  for (const Size size : {card.scale.frame, card.scale.median}) {
    require(size == Size{} || (min_of(size.height, size.width) > 0 &&
                               max_of(size.height, size.width) <= max_pixels),
            "its scale has the size ", size);
  }
  return card;
}

/// The scale of weights in format 1. Their card has the base size, and their flags the pipeline.
/// The median size was not recorded.
inline InputScale scale_in_format_1(const SegmenterCard& card, RunFlags flags) {
  constexpr Index coco_classes = 21;
  if (card.dataset != "folder" && (card.dataset != "coco" || card.spec.classes == coco_classes)) {
    return {};
  }
  AugmentOptions augment;
  // An export has no flags. A crop of its own at the default base size is how mmseg's runs look.
  if (flags.empty() && card.base_size == augment.base_size && card.crop != augment.crop) return {};
  augment.base_size = card.base_size;
  if (!flags["--pipeline"].empty() && flags["--pipeline"].back() == "mmseg") {
    augment.pipeline = Pipeline::mmseg;
    if (!flags["--img-scale"].empty()) {
      const auto sides = split(flags["--img-scale"].back(), "xX");
      augment.scale.frame = {parse_number(sides.back()).value_or(0),
                             parse_number(sides.front()).value_or(0)};
    }
  }
  return InputScale::of(augment);
}

}  // namespace detail

/// A segmentation network's card as metadata, for `write_checkpoint`, `export_weights` or
/// `export_onnx`.
inline Metadata to_metadata(const SegmenterCard& card) {
  nlohmann::ordered_json json;
  detail::segmenter_fields(card,
                           [&](const char* name, const auto& member) { json[name] = member; });
  json["antialias"] = card.scale.filter != Filter::opencv;
  if (card.pixels) json["pixels"] = detail::pixel_format_json(*card.pixels);
  for (const Color& color : card.colors) json["colors"].push_back(color.hex());
  return detail::versioned_entry(detail::segmenter_key, json);
}

/// The card in the metadata of `file`; none if another program wrote it.
inline std::optional<SegmenterCard> segmenter_card_in(const std::filesystem::path& file,
                                                      const Metadata& metadata) {
  auto card =
      detail::read_entry(file, metadata, detail::segmenter_key, detail::parse_segmenter_card);
  if (card && detail::format_of(file, metadata) == 1) {
    card->scale = detail::scale_in_format_1(*card, detail::flags_in(file, metadata));
  }
  return card;
}

}  // namespace encoding
