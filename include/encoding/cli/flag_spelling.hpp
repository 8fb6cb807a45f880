#pragma once

// The library's messages name an option by its field, as in "pass `ignore_index = 255`". The
// command lines print them with the flag in its place: "pass --ignore-index 255".

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace encoding::detail::program {

/// Fields whose flag is their name with hyphens.
inline constexpr auto fields_named_as_flags = std::to_array<std::string_view>({
    "accumulate",
    "align_corners",
    "autotune",
    "aux",
    "backbone",
    "base_size",
    "bands",
    "batch_size",
    "channels",
    "checkpoint_minutes",
    "checkpoint_steps",
    "class_weights",
    "classes",
    "clip_norm",
    "crop_size",
    "cut_steps",
    "dataset",
    "ema",
    "epochs",
    "exif",
    "freeze_backbone",
    "head_lr_scale",
    "hold_steps",
    "ignore_index",
    "image_dir",
    "image_suffix",
    "input_size",
    "interpolation",
    "iters",
    "label_map",
    "lateral",
    "layer_decay",
    "lr",
    "lr_scheduler",
    "lr_step",
    "mask_dir",
    "mask_suffix",
    "mask_threshold",
    "max_steps",
    "min_lr",
    "minutes",
    "model",
    "momentum",
    "no_val",
    "optimizer",
    "out",
    "output_stride",
    "overwrite",
    "patience",
    "pipeline",
    "precision",
    "pretrained",
    "range",
    "ranks",
    "rectify",
    "reduce_zero_label",
    "reflectance_scale",
    "resume",
    "scale_range",
    "scales",
    "se_loss",
    "skip_bad",
    "split",
    "start_epoch",
    "stochastic_depth",
    "threshold",
    "train_split",
    "val_epochs",
    "val_fraction",
    "val_samples",
    "val_steps",
    "warmup_epochs",
    "warmup_steps",
    "weight_decay",
    "weights",
    "workers",
});

inline constexpr auto fields_with_other_flags =
    std::to_array<std::pair<std::string_view, std::string_view>>(
        {{"Machines::count", "--world-size"},
         {"Machines::rank", "--rank"},
         {"Machines::url", "--dist-url"},
         {"TileOptions::overlap", "--tile-overlap"},
         {"TileOptions::size", "--tile"},
         {"base", "--base-size"},
         {"check = false", "--no-check"},
         {"crop", "--crop-size"},
         {"drop_block", "--dropblock-prob"},
         {"feature_cache", "--cache-features"},
         {"feature_cache.gigabytes", "--cache-gigabytes"},
         {"feature_cache.views", "--cache-views"},
         {"filter", "--interpolation"},
         {"fine_tune", "--ft"},
         {"lateral = false", "--no-lateral"},
         {"model_options", "--model-option"},
         {"more_classes", "--add-classes"},
         {"no_data", "--nodata"},
         {"point_dimensions", "--point-dims"},
         {"root", "--data-root"},
         {"rotation.degrees", "--rotate"},
         {"scale.frame", "--img-scale"},
         {"scale.min_ratio", "--ratio-range"},
         {"timeout", "--rank-timeout"},
         {"val_batch_size", "--test-batch-size"},
         {"zero_last_gamma", "--last-gamma"},
         {"zoo", "--model-zoo"}});

/// The flag for `field` or `field = value`; none for any other text, such as part of a file's name.
inline std::optional<std::string> flag_for(std::string_view quoted) {
  for (const auto& [field, flag] : fields_with_other_flags) {
    if (field == quoted) return std::string(flag);
  }
  constexpr std::string_view equals = " = ";
  if (const std::size_t end = quoted.find(equals); end != std::string_view::npos) {
    std::string_view value = quoted.substr(end + equals.size());
    value.remove_prefix(value.rfind(':') + 1);  // The name of an enum.
    const std::optional<std::string> flag = flag_for(quoted.substr(0, end));
    return flag ? std::optional(*flag + ' ' + std::string(value)) : std::nullopt;
  }
  if (std::ranges::count(fields_named_as_flags, quoted) == 0) return std::nullopt;
  std::string flag = "--" + std::string(quoted);
  std::ranges::replace(flag, '_', '-');
  return flag;
}

inline std::string with_flags_for_fields(std::string_view message) {
  std::string spelled;
  for (std::size_t open = message.find('`'); open != std::string_view::npos;
       open = message.find('`')) {
    const std::size_t close = message.find('`', open + 1);
    if (close == std::string_view::npos) break;
    const std::optional<std::string> flag = flag_for(message.substr(open + 1, close - open - 1));
    spelled += message.substr(0, open);
    spelled += flag.value_or("`");
    message.remove_prefix((flag ? close : open) + 1);
  }
  return spelled += message;
}

}  // namespace encoding::detail::program
