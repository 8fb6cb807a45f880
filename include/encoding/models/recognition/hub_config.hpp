#pragma once

// What the config.json of a timm or transformers model says about its weights.

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "encoding/core/words.hpp"
#include "encoding/io/file_bytes.hpp"
#include "encoding/io/weights/hub_files.hpp"
#include "encoding/models/catalog.hpp"

namespace encoding {

/// A hub model's settings. What its files leave out is empty or 0.
struct HubConfig {
  std::filesystem::path file{};  ///< config.json
  std::string backbone{};        ///< one of `backbone_names`
  /// For each channel, of values from 0 to 1.
  std::vector<float> mean{};
  std::vector<float> deviation{};
  std::vector<std::string> class_names{};
  Index crop = 0;               ///< the side of the central square that is classified
  double crop_share = 0.875;    ///< that side over the image's short side
  std::string interpolation{};  ///< as timm names it, such as "bicubic"
  /// The setting, as "key = value", that asks for another crop than a central square.
  std::string other_crop{};
  /// A setting that our classifier lacks, such as max pooling. The backbone serves all the same.
  std::string other_classifier{};
};

namespace detail {

using ConfigJson = nlohmann::json;

/// Null if the object lacks the key.
inline const ConfigJson& config_value(const ConfigJson& object, std::string_view key) {
  static const ConfigJson absent;
  const auto found = object.find(key);
  return found == object.end() ? absent : *found;
}

inline std::string config_setting(std::string_view key, const ConfigJson& value) {
  return printable(text(key, " = ", value.dump()));
}

/// Whether a setting is absent or has one of the values. The case of text does not count.
inline bool is_absent_or(const ConfigJson& value, const std::vector<ConfigJson>& values) {
  const ConfigJson plain =
      value.is_string() ? ConfigJson(lower_case(value.get<std::string>())) : value;
  return value.is_null() || std::ranges::count(values, plain) > 0;
}

[[noreturn]] inline void refuse_setting(std::string_view key, const ConfigJson& value) {
  refuse("it has ", config_setting(key, value),
         ", which Encoding cannot compute; choose a model on one of ",
         one_of_names(backbone_names()), ", with its usual layers");
}

/// One number serves all channels.
inline std::vector<float> channel_values(const ConfigJson& value) {
  if (value.is_number()) return {value.get<float>()};
  return value.is_null() ? std::vector<float>() : value.get<std::vector<float>>();
}

/// From a list, or from an object whose keys are the classes' numbers. There are none if a class
/// has no name, or has the stand-in that transformers gives it.
inline std::vector<std::string> config_class_names(const ConfigJson& labels) {
  std::vector<std::string> names;
  for (std::size_t c = 0; c < labels.size(); ++c) {
    const ConfigJson& name = labels.is_array() ? labels[c] : config_value(labels, text(c));
    if (!name.is_string() || name == text("LABEL_", c)) return {};
    names.push_back(name.get<std::string>());
  }
  return names;
}

inline void take_crop(Index side, const ConfigJson& crop_pct, HubConfig& config) {
  constexpr Index most = 16'384;
  const double share = crop_pct.is_null() ? config.crop_share : crop_pct.get<double>();
  if (side < 1 || side > most) {
    config.other_crop = text("a crop of ", side);
  } else if (share < 0.5 || share > 1) {
    config.other_crop = config_setting("crop_pct", crop_pct);
  } else {
    config.crop = side;
    config.crop_share = share;
  }
}

/// Our name for one of timm's architectures; empty if we have none that computes the same. Many of
/// timm's have a ResNet's tensors and differ only in layers without any, such as resnetaa50.
inline std::string backbone_of_timm(std::string_view architecture) {
  std::string name = lower_case(architecture.substr(0, architecture.find('.')));
  for (const std::string_view origin : {"tv_", "ssl_", "swsl_", "ig_", "gluon_"}) {
    if (name.starts_with(origin)) name.erase(0, origin.size());
  }
  for (const Index depth : {18, 34, 50, 101, 152}) {
    std::string plain = text("resnet", depth);
    if (name == plain || name == plain + "_v1b") return plain;
    if (name == plain + 'd' || name == plain + "_v1d") return plain + 'd';
    if (name == plain + 'c' || name == plain + "_v1c") return plain + "_v1c";
    if (depth >= 50 && (name == plain + 's' || name == plain + "_v1s")) return plain + 's';
  }
  if (name == "resnext50_32x4d" || name == "resnext101_32x8d") return name;
  for (const std::string_view other : {"resnest50d", "resnest101e", "resnest200e", "resnest269e"}) {
    if (name == other) return name.substr(0, name.size() - 1);
  }
  for (const std::string_view size : {"small", "base"}) {
    if (name == text("vit_", size, "_patch14_dinov2")) return text("dinov2_", size);
  }
  const bool keeps_name = name.starts_with("efficientnet_") ||
                          name.starts_with("tf_efficientnet_") || name.starts_with("convnext_");
  return keeps_name && built_in_catalog().find_backbone(name) != nullptr ? name : "";
}

/// One of the arguments that timm passes to the architecture's constructor.
inline void take_timm_argument(const std::string& backbone, const std::string& key,
                               const ConfigJson& value, HubConfig& config) {
  constexpr std::array<std::string_view, 8> without_effect{
      "num_classes",     "in_chans",       "drop_rate", "drop_path_rate",
      "drop_block_rate", "zero_init_last", "device",    "dtype"};
  constexpr std::array<std::string_view, 10> shown_by_tensors{
      "layers",    "channels", "cardinality",      "base_width",         "stem_width",
      "stem_type", "avg_down", "down_kernel_size", "block_reduce_first", "replace_stem_pool"};
  if (value.is_null() || std::ranges::count(without_effect, key) > 0) return;
  const bool is_resnet = resnet_named(backbone).has_value();
  if (is_resnet && std::ranges::count(shown_by_tensors, key) > 0) {
    config.backbone.clear();
  } else if (key == "global_pool" || key == "output_stride") {
    const bool is_usual = backbone.starts_with("dinov2_")
                              ? is_absent_or(value, {"token"})
                              : is_absent_or(value, {"avg", "fast", "fastavg", 32});
    if (!is_usual) config.other_classifier = config_setting(key, value);
  } else if (!is_resnet) {
    // The first is shown by the tensors, and the others matter only to timm.
    if (key != "img_size" && key != "dynamic_img_size" && key != "bn_momentum") {
      refuse_setting("model_args." + key, value);
    }
  } else if (!(key == "act_layer" && is_absent_or(value, {"relu"})) &&
             !(key == "norm_layer" && is_absent_or(value, {"batchnorm", "batchnorm2d"})) &&
             !(key == "aa_layer" && is_absent_or(value, {""})) &&
             !(key == "block_args" && value.empty())) {
    refuse_setting("model_args." + key, value);
  }
}

inline void take_timm_config(const ConfigJson& json, HubConfig& config) {
  const ConfigJson& architecture = json.at("architecture");
  const std::string backbone = backbone_of_timm(architecture.get<std::string>());
  if (backbone.empty()) refuse_setting("architecture", architecture);
  config.backbone = backbone;
  take_timm_argument(backbone, "global_pool", config_value(json, "global_pool"), config);
  for (const auto& argument : config_value(json, "model_args").items()) {
    take_timm_argument(backbone, argument.key(), argument.value(), config);
  }

  // Before timm 0.8 these were at the top level.
  const ConfigJson& input = json.contains("pretrained_cfg") ? json["pretrained_cfg"] : json;
  config.mean = channel_values(config_value(input, "mean"));
  config.deviation = channel_values(config_value(input, "std"));
  const ConfigJson& interpolation = config_value(input, "interpolation");
  if (!interpolation.is_null()) interpolation.get_to(config.interpolation);
  const ConfigJson& size = config_value(input, "input_size");  // channels, height, width
  const ConfigJson& mode = config_value(input, "crop_mode");
  if (!is_absent_or(mode, {"center"})) {
    config.other_crop = config_setting("crop_mode", mode);
  } else if (!size.is_null() && size.at(1) != size.at(2)) {
    config.other_crop = config_setting("input_size", size);
  } else if (!size.is_null()) {
    take_crop(size.at(1).get<Index>(), config_value(input, "crop_pct"), config);
  }
  for (const char* key : {"label_names", "labels", "id2label"}) {
    if (config.class_names.empty())
      config.class_names = config_class_names(config_value(json, key));
  }
}

inline void expect_setting(const ConfigJson& json, const char* key,
                           const std::vector<ConfigJson>& values) {
  if (!is_absent_or(config_value(json, key), values)) refuse_setting(key, json[key]);
}

/// Its size is left to the tensors.
inline void check_transformers_convnext(const ConfigJson& json) {
  expect_setting(json, "hidden_act", {"gelu"});
  // It is that of the classifier's norm alone, where we have the 1e-6 of the original.
  expect_setting(json, "layer_norm_eps", {1e-12, 1e-6});
}

inline void take_transformers_dinov2(const ConfigJson& json, HubConfig& config) {
  expect_setting(json, "hidden_size", {384, 768});
  config.backbone = config_value(json, "hidden_size") == 384 ? "dinov2_small" : "dinov2_base";
  const Dinov2Options options = Dinov2Family::options_of(config.backbone);
  expect_setting(json, "num_attention_heads", {options.heads});
  expect_setting(json, "num_hidden_layers", {options.blocks});
  expect_setting(json, "patch_size", {dinov2_patch});
  expect_setting(json, "hidden_act", {"gelu"});
  expect_setting(json, "layer_norm_eps", {1e-6});
  expect_setting(json, "use_swiglu_ffn", {false});
}

inline void take_transformers_resnet(const ConfigJson& json, HubConfig& config) {
  expect_setting(json, "hidden_act", {"relu"});
  expect_setting(json, "downsample_in_first_stage", {false});
  const bool basic = config_value(json, "layer_type") == "basic";
  if (!basic) expect_setting(json, "downsample_in_bottleneck", {false});
  if (const ConfigJson& depths = config_value(json, "depths"); !depths.is_null()) {
    for (const Index depth : {18, 34, 50, 101, 152}) {
      const ResNetOptions options = resnet_options(depth);
      if (options.bottleneck != basic && depths == ConfigJson(options.blocks)) {
        config.backbone = text("resnet", depth);
      }
    }
    if (config.backbone.empty()) refuse_setting("depths", depths);
  }
}

inline void take_transformers_config(const ConfigJson& json, HubConfig& config) {
  expect_setting(json, "model_type", {"resnet", "convnext", "dinov2"});
  const ConfigJson& type = config_value(json, "model_type");
  if (is_absent_or(type, {"resnet"})) {
    take_transformers_resnet(json, config);
  } else if (is_absent_or(type, {"convnext"})) {
    check_transformers_convnext(json);
  } else {
    take_transformers_dinov2(json, config);
  }
  const ConfigJson& problem = config_value(json, "problem_type");
  if (!is_absent_or(problem, {"single_label_classification"})) {
    config.other_classifier = config_setting("problem_type", problem);
  }
  config.class_names = config_class_names(config_value(json, "id2label"));
}

/// BitImageProcessor resizes the short side to `side`, and then cuts out `crop_size`.
inline void take_bit_crop(const ConfigJson& json, Index side, HubConfig& config) {
  const ConfigJson& given = config_value(json, "crop_size");
  const ConfigJson& crop = given.is_object() ? config_value(given, "height") : given;
  if (config_value(json, "do_center_crop") == false) {
    config.other_crop = "do_center_crop = false";
  } else if (given.is_object() && crop != config_value(given, "width")) {
    config.other_crop = config_setting("crop_size", given);
  } else {
    const Index kept = crop.is_null() ? 224 : crop.get<Index>();
    // A little more than the side, because it is found again from the share by rounding down.
    take_crop(kept, static_cast<double>(kept) / (static_cast<double>(side) + 1e-6), config);
  }
}

/// The settings of ConvNextImageProcessor, which transformers also gives its ResNets, or of
/// BitImageProcessor, which it gives DINOv2.
inline void take_transformers_preprocessor(const ConfigJson& json, HubConfig& config) {
  const auto is_off = [&](const char* key) { return config_value(json, key) == false; };
  const ConfigJson& kind = config_value(json, "image_processor_type");
  const bool is_bit = kind.is_string() && kind.get<std::string>().starts_with("Bit");
  // The processor's defaults; it computes (factor * pixel - mean) / std of pixels from 0 to 255.
  const auto values = [&](const char* key, const std::vector<float>& of_bit) {
    std::vector<float> given = channel_values(config_value(json, key));
    if (given.empty()) given = is_bit ? of_bit : std::vector{0.5F};
    return given;
  };
  config.mean = is_off("do_normalize")
                    ? std::vector{0.F}
                    : values("image_mean", {0.48145466F, 0.4578275F, 0.40821073F});
  config.deviation = is_off("do_normalize")
                         ? std::vector{1.F}
                         : values("image_std", {0.26862954F, 0.26130258F, 0.27577711F});
  const double factor = is_off("do_rescale") ? 1 : json.value("rescale_factor", 1. / 255);
  for (std::vector<float>* list : {&config.mean, &config.deviation}) {
    for (float& value : *list) value = static_cast<float>(value / (255 * factor));
  }

  constexpr std::array filters{"nearest", "lanczos", "bilinear", "bicubic", "box", "hamming"};
  const auto filter = json.value<std::size_t>("resample", 3);  // Pillow's numbers
  config.interpolation = filter < filters.size() ? filters[filter] : text(filter);
  const ConfigJson& size = config_value(json, "size");
  if (size.is_null()) return;
  const ConfigJson& side = size.is_number() ? size : config_value(size, "shortest_edge");
  constexpr Index squashed_from = 384;
  if (is_off("do_resize")) {
    config.other_crop = "do_resize = false";
  } else if (is_bit && !side.is_null()) {
    take_bit_crop(json, side.get<Index>(), config);
  } else if (side.is_null() || side.get<Index>() >= squashed_from) {
    config.other_crop = config_setting("size", size);
  } else {
    take_crop(side.get<Index>(), config_value(json, "crop_pct"), config);
  }
}

/// Calls `take` with a file's JSON, if there is such a file. Refusals name the file.
template <class Take>
void read_config_file(const std::filesystem::path& file, const Take& take) {
  if (std::error_code ignored; !std::filesystem::is_regular_file(file, ignored)) return;
  const std::string bytes = file_bytes(file);
  naming_file(file, [&] {
    try {
      take(parse_hub_json(bytes));
    } catch (const ConfigJson::exception& error) {
      refuse("it cannot be read (", printable(error.what()), "); mend it, or fetch it again");
    }
  });
}

inline void require_normalization_values(const HubConfig& config) {
  const auto is_finite = [](float value) { return std::isfinite(value); };
  const auto is_positive = [](float value) { return std::isfinite(value) && value > 0; };
  require(std::ranges::all_of(config.mean, is_finite) &&
              std::ranges::all_of(config.deviation, is_positive),
          "it has the mean [", listed(config.mean), "] and the standard deviation [",
          listed(config.deviation), "]; all must be finite, and the latter above 0");
}

}  // namespace detail

/// The config of the weights that `fetch_weights` gave, or of those in a copy of a hub model's
/// folder. There is none unless the file has one of the hub's names, such as model.safetensors, and
/// timm's or transformers' config.json lies beside it. Throws InputError for a network that this
/// library cannot compute.
inline std::optional<HubConfig> read_hub_config(const std::filesystem::path& weights) {
  using detail::ConfigJson;
  if (std::ranges::count(detail::hub_weights_names, weights.filename().native()) == 0) return {};
  HubConfig config{weights.parent_path() / detail::hub_config_name};
  bool is_timm = false;
  bool is_transformers = false;
  detail::read_config_file(config.file, [&](const ConfigJson& json) {
    is_timm = detail::config_value(json, "architecture").is_string();
    is_transformers = !is_timm && json.contains("model_type");
    if (is_timm) detail::take_timm_config(json, config);
    if (is_transformers) detail::take_transformers_config(json, config);
    detail::require_normalization_values(config);
  });
  if (!is_transformers) return is_timm ? std::optional(config) : std::nullopt;
  detail::read_config_file(weights.parent_path() / detail::hub_preprocessor_name,
                           [&](const ConfigJson& json) {
                             detail::take_transformers_preprocessor(json, config);
                             detail::require_normalization_values(config);
                           });
  return config;
}

}  // namespace encoding
