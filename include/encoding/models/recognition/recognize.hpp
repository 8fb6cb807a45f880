#pragma once

// What network another library's weights are for.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "encoding/io/palette.hpp"
#include "encoding/io/weights.hpp"
#include "encoding/models/infer_spec.hpp"
#include "encoding/models/recognition/assumption.hpp"
#include "encoding/models/recognition/mmseg_config.hpp"
#include "encoding/models/recognition/smp_names.hpp"
#include "encoding/models/recognition/wrapped_networks.hpp"

namespace encoding {

/// What the user says of some weights. An empty name is taken from the tensors.
struct RecognizeOptions {
  std::string model{};
  std::string backbone{};
};

/// What another library's weights tell of their network, their classes and their input.
struct RecognizedSegmenter {
  SegmenterSpec spec{};
  std::vector<std::string> class_names{};  ///< empty unless the file names every class
  Palette colors{};                        ///< likewise
  /// For each channel, of values from 0 to 1. Both are empty unless the file gives them.
  std::vector<float> mean{};
  std::vector<float> deviation{};
  bool corners_known = true;  ///< false for mmsegmentation's weights without their configuration
  /// What the file does not record of its network and normalisation.
  std::vector<Assumption> assumed{};
};

namespace detail {

/// The first of the entries that is a list of `count` values of type T.
template <class T>
std::vector<T> listed_in(const Metadata& metadata, std::array<const char*, 2> keys, Index count) {
  for (const char* key : keys) {
    const auto entry = metadata.find(key);
    if (entry == metadata.end()) continue;
    try {
      auto values = nlohmann::json::parse(entry->second).get<std::vector<T>>();
      if (std::ssize(values) == count) return values;
    } catch (const nlohmann::json::exception&) {
      continue;  // the weights serve without
    }
  }
  return {};
}

/// Takes what no tensor reveals, and refuses settings with which the same tensors would compute
/// something else here.
inline void apply_mmseg_config(const MmsegConfig& config, RecognizedSegmenter& result) {
  SegmenterSpec& spec = result.spec;
  const std::optional<std::string> corners = config.setting("decode_head", "align_corners");
  result.corners_known = corners == "true" || corners == "false";
  spec.align_corners = corners == "true";

  const std::optional<std::string> strides = config.setting("backbone", "strides");
  if (strides == "(1,2,2,1)") spec.output_stride = 16;
  if (strides == "(1,2,2,2)") spec.output_stride = 32;
  const auto expect = [&](const char* section, const char* key, std::string_view wanted) {
    const std::optional<std::string> value = config.setting(section, key);
    if (!value || *value == wanted) return;
    refuse("its configuration has ", section, ".", key, " = ", printable(*value), ", and ",
           spec.model, " here has only ", wanted);
  };
  const auto by_stride = [&](const char* at_8, const char* at_16, const char* at_32) {
    return spec.output_stride == 8 ? at_8 : (spec.output_stride == 16 ? at_16 : at_32);
  };
  expect("backbone", "strides", by_stride("(1,2,1,1)", "(1,2,2,1)", "(1,2,2,2)"));
  expect("backbone", "dilations", by_stride("(1,1,2,4)", "(1,1,1,2)", "(1,1,1,1)"));
  if (spec.output_stride < 32) expect("backbone", "contract_dilation", "true");
  if (config.setting("backbone", "multi_grid") != "null") expect("backbone", "multi_grid", "none");
  expect("backbone", "style", "pytorch");
  expect("decode_head", "dilation", "1");
  if (spec.classes == 1) expect("decode_head", "num_classes", "1");  // not a sigmoid for two
  if (spec.in_channels == 3) {
    expect("img_norm_cfg", "to_rgb", "true");
    expect("data_preprocessor", "bgr_to_rgb", "true");
  }
  expect("decode_head", "pool_scales", "(1,2,3,6)");
  expect("decode_head", "dilations", by_stride("(1,12,24,36)", "(1,6,12,18)", "(1,3,6,9)"));
}

inline void take_mmseg_normalization(const MmsegConfig& config, RecognizedSegmenter& result) {
  for (const char* section : {"img_norm_cfg", "data_preprocessor"}) {
    std::vector<float> mean = config.numbers(section, "mean");
    std::vector<float> deviation = config.numbers(section, "std");
    if (std::ssize(mean) != result.spec.in_channels || deviation.size() != mean.size()) continue;
    for (std::size_t c = 0; c < mean.size(); ++c) {
      require(deviation[c] > 0, "its configuration has ", section, ".std = ", deviation[c]);
      mean[c] /= 255;
      deviation[c] /= 255;
    }
    result.mean = std::move(mean);
    result.deviation = std::move(deviation);
  }
}

/// A wrapper's buffers `mean` and `std`, if they are those of values from 0 to 1.
inline void take_wrapper_normalization(const Metadata& metadata, RecognizedSegmenter& result) {
  const auto values = [&](const char* key) {
    std::vector<float> found = listed_in<float>(metadata, {key, key}, result.spec.in_channels);
    if (!std::ranges::all_of(found, [](float value) { return value >= 0 && value <= 1; }))
      found.clear();
    return found;
  };
  std::vector<float> mean = values(wrapper_mean_key);
  std::vector<float> deviation = values(wrapper_deviation_key);
  if (mean.empty() || deviation.empty() || std::ranges::min(deviation) == 0) return;
  result.mean = std::move(mean);
  result.deviation = std::move(deviation);
}

/// "psp" serves for mmseg_psp and "resnet50" for resnet50_v1c, where the tensors are those.
inline void apply_given_names(const RecognizeOptions& given, SegmenterSpec& spec,
                              const ModelCatalog& catalog) {
  const bool mmseg = is_mmseg(spec.model);
  const std::string model = lower_case(given.model);
  const std::string backbone = lower_case(given.backbone);
  const bool changes_backbone = !backbone.empty() && spec.backbone != backbone &&
                                !(mmseg && spec.backbone == backbone + "_v1c");
  if (changes_backbone) spec.backbone = backbone;
  if (model.empty() || model == spec.model || spec.model.starts_with("mmseg_" + model)) {
    if (changes_backbone) catalog.suit_to_backbone(spec);
    return;
  }
  SegmenterSpec other = catalog.model(model).defaults;
  const bool keeps_backbone = catalog.model(model).takes_backbone && !spec.backbone.empty();
  if (keeps_backbone || !backbone.empty()) other.backbone = spec.backbone;
  other.classes = spec.classes;
  other.in_channels = spec.in_channels;
  other.aux = spec.aux && (catalog.model(model).takes_backbone || catalog.model(model).has_aux);
  spec = other;
  catalog.suit_to_backbone(spec);
}

inline std::vector<Assumption> assumed_of(const RecognizedSegmenter& found,
                                          const Metadata& metadata) {
  const SegmenterSpec& spec = found.spec;
  const bool mmseg = is_mmseg(spec.model);
  const bool smp = spec.model == "unet";
  const bool is_pytorch_encoding = !mmseg && !smp && !spec.torchvision_names;
  std::vector<Assumption> assumed;
  if (is_pytorch_encoding) {
    assumed = assumed_variant(spec.backbone, "--backbone");
  } else {
    add_assumed_padding(spec.backbone, "--backbone", assumed);
  }
  if (is_pytorch_encoding || !found.corners_known) {
    assumed.insert(
        assumed.begin(),
        {spec.align_corners ? "align_corners=True" : "align_corners=False", "--align-corners"});
  }
  if (!smp && (!mmseg || !MmsegConfig(metadata).setting("backbone", "strides"))) {
    assumed.insert(assumed.begin(),
                   {text("output stride ", spec.output_stride), "--output-stride"});
  }
  if (found.mean.empty()) assumed.push_back(assumed_normalization());
  add_assumed_of_wrappers(metadata, assumed);
  return assumed;
}

}  // namespace detail

/// Gives the weights of PyTorch-Encoding, mmsegmentation, torchvision or smp our names, and tells
/// their network. Wrappers and a trainer's extra entries are removed. Throws InputError if it
/// cannot; whether every tensor fits shows when they are loaded.
inline RecognizedSegmenter recognize_segmenter(Weights& weights, const RecognizeOptions& given = {},
                                               const ModelCatalog& catalog = built_in_catalog()) {
  detail::unwrap_network(weights, catalog);
  const bool torchvision = detail::has_torchvision_names(weights.state);
  const auto smp_options = detail::smp_export_options(weights.state);
  catalog.to_own_names(weights.state);
  const std::optional<SegmenterSpec> inferred = catalog.infer_spec(weights.state);
  if (!inferred) {
    detail::require(
        detail::has_prefix(weights.state, "head."),
        "it has no segmentation head; give a backbone's weights to training's `pretrained`");
    detail::refuse("its head is not one of ", detail::one_of_names(catalog.model_names()),
                   "; training's `pretrained` can take its backbone");
  }
  detail::require_no_outer_layers(weights.metadata);
  RecognizedSegmenter result{*inferred};
  detail::take_wrapper_normalization(weights.metadata, result);
  SegmenterSpec& spec = result.spec;
  if (detail::is_mmseg(spec.model)) {
    const detail::MmsegConfig config(weights.metadata);
    detail::apply_mmseg_config(config, result);
    detail::take_mmseg_normalization(config, result);
  } else if (torchvision) {
    spec.torchvision_names = true;
    spec.align_corners = false;
  }
  for (const auto& [option, value] : smp_options) {
    if (value != 0 && spec.options.contains(option)) spec.options[option] = value;
  }
  detail::apply_given_names(given, spec, catalog);
  detail::require(!spec.backbone.empty() || !catalog.model(spec.model).takes_backbone,
                  "its backbone is not one of ", detail::one_of_names(catalog.backbone_names()));

  result.assumed = detail::assumed_of(result, weights.metadata);
  result.class_names = detail::listed_in<std::string>(
      weights.metadata, {"meta.CLASSES", "meta.dataset_meta.classes"}, spec.classes);
  for (const auto& [red, green, blue] : detail::listed_in<std::array<std::uint8_t, 3>>(
           weights.metadata, {"meta.PALETTE", "meta.dataset_meta.palette"}, spec.classes)) {
    result.colors.push_back({red, green, blue});
  }
  return result;
}

}  // namespace encoding
