#pragma once

// The flags that several commands share.

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "encoding/cli/common_flags.hpp"
#include "encoding/cli/segment/data_flags.hpp"
#include "encoding/cli/segment/options.hpp"

namespace encoding::detail::program::segment {

inline void add_model_flags(CLI::App& app, CommandOptions& command, SegmenterChoice& options,
                            const ModelCatalog& catalog) {
  add_weights_flag(app, command);
  app.add_option("--model", options.name,
                 one_of_names(catalog.model_names()) +
                     " (default: the weights', else the recipe's, else " +
                     catalog.model_names().at(0) + ')')
      ->transform(one_of(catalog.model_names()));
  app.add_option("--backbone", options.backbone,
                 one_of_names(catalog.backbone_names()) +
                     " (default: the weights', else the recipe's, else resnet50)")
      ->transform(one_of(catalog.backbone_names()));
  std::vector<std::string> published;
  for (const ZooEntry& entry : zoo_entries()) published.push_back(entry.name);
  app.add_option("--model-zoo", options.zoo,
                 "The options of a PyTorch-Encoding model, such as deeplab_resnest50_ade")
      ->transform(one_of(published));
  app.add_option("--output-stride", options.output_stride, "Default: the model's, mostly 8")
      ->check(CLI::IsMember({8, 14, 16, 32}));
  add_switch(app, "--aux,!--no-aux", options.aux, "The auxiliary head and its loss");
  add_switch(app, "--se-loss,!--no-se-loss", options.se_loss,
             "encnet, atten: the SE head and loss");
  add_switch(app, "--lateral,!--no-lateral", options.lateral, "encnet, atten: lateral connections");
  add_rectify_flags(app, options.rectify, options.rectify_avg);
  add_switch(app, "--align-corners,!--no-align-corners", options.align_corners,
             "How logits are resized");
  app.add_option("--stochastic-depth", options.stochastic_depth,
                 "EfficientNet, ConvNeXt, DINOv2: the rate at which training skips blocks")
      ->check(within(0, 0.99));
  const auto set_options = [&options](const std::string& list) {
    for (const std::string_view entry : split(list, ",")) {
      const std::vector<std::string_view> sides = split(entry, "=");
      const std::optional<double> value = decimal_number(sides.back());
      if (sides.size() != 2 || !value) {
        throw CLI::ValidationError(
            "--model-option", "'" + list + "' is no list of NAME=NUMBER, such as width=32,depth=3");
      }
      options.options[std::string(sides.front())] = *value;
    }
  };
  app.add_option_function<std::string>("--model-option", set_options,
                                       "A registered model's own numbers, as width=32,depth=3");
}

/// Comes after `add_start_flags`.
inline void add_feature_cache_flags(CLI::App& app, TrainOptions& options) {
  FeatureCacheOptions& cache = options.task.feature_cache;
  app.add_flag_function(
         "--cache-features,!--no-cache-features",
         [&cache](std::int64_t count) { cache.enabled = count > 0; },
         "Freeze the backbone, run it once on each view, and train the heads on its features")
      ->take_last();
  app.add_option("--cache-views", cache.views,
                 "How many augmented pictures those are (default: each, and its mirror images)")
      ->check(within(1, 1e7));
  mark_local(options.machine,
             app.add_option("--cache-gigabytes", cache.gigabytes,
                            "The most that each rank keeps (default: in all, a quarter of memory)")
                 ->check(within(0, 1e6)));
}

inline void add_protocol_flags(CLI::App& app, ProtocolOptions& options) {
  app.option_defaults()->group("Protocol");
  CLI::Option* const scales =
      app.add_option("--scales", options.scales,
                     "Slide windows over the image at these multiples of the base size, as 0.5,1")
          ->delimiter(',')
          ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
          ->check(within(0.001, 100));
  app.add_flag("--flip", options.flip, "Add the logits of the mirror image");
  CLI::Option* const published =
      app.add_flag("--multi-scale", options.multi_scale, "PyTorch-Encoding's scales, with --flip");
  CLI::Option* const base_size = app.add_option("--base-size", options.base_size,
                                                "The long side to resize to (default: as trained)")
                                     ->check(within(1, 1e6));
  add_size_flag(app, "--crop-size", options.crop, "The windows' size (default: as trained)")
      ->default_str("");
  CLI::Option* const tile =
      app.add_option("--tile", options.tile,
                     "Pass a larger scene through in tiles of this side, at the ratio of training")
          ->check(within(1, 1e6))
          ->excludes(scales)
          ->excludes(published);
  app.add_option("--tile-overlap", options.tile_overlap, "Default: a quarter of the tile")
      ->check(within(0, 1e6))
      ->needs(tile);
  app.add_flag("--native-size", options.native_size, "Do not resize pictures as training did")
      ->excludes(scales)
      ->excludes(published)
      ->excludes(base_size);
}

/// With no --dataset, a root is the user's own data; with neither, it is PyTorch-Encoding's ADE20K.
inline void settle_dataset(const CLI::App& command, const SegmenterChoice& model,
                           DataOptions& data) {
  if (command.count("--dataset") > 0) return;
  if (!model.zoo.empty()) {
    data.dataset = zoo_entry(model.zoo).dataset;
  } else if (data.root.empty() || std::filesystem::exists(data.root / "ADEChallengeData2016")) {
    data.dataset = "ade20k";
  }
}

}  // namespace encoding::detail::program::segment
