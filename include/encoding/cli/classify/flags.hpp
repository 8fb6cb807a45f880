#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "encoding/cli/classify/options.hpp"
#include "encoding/cli/common_flags.hpp"
#include "encoding/cli/dataset_flags.hpp"

namespace encoding::detail::program::classify {

inline void add_data_flags(CLI::App& app, DataOptions& options) {
  add_dataset_flags(app, options, {"folder", "imagenet", "minc", "cifar10"},
                    "folder is own data: train/CLASS/* and val/CLASS/*");
  app.get_option("--skip-bad")
      ->description("Leave out damaged or stray images, and empty or unknown classes");
  add_image_flags(app, options.image);
}

/// With no --dataset, a root is the user's own data; with neither, it is ImageNet.
inline void settle_dataset(const CLI::App& command, DataOptions& data) {
  if (command.count("--dataset") > 0) return;
  if (data.root.empty() || std::filesystem::exists(data.root / "ILSVRC2012")) {
    data.dataset = "imagenet";
  }
}

inline void add_model_flags(CLI::App& app, CommandOptions& command, ClassifierChoice& options) {
  add_weights_flag(app, command);
  std::vector<std::string> models = backbone_names();
  models.insert(models.begin(), {"deepten", "deepten_resnet50_minc"});
  app.add_option("--model", options.name,
                 "deepten, " + one_of_names(backbone_names()) +
                     " (default: that of --weights or --pretrained, else resnet50)")
      ->transform(one_of(models));
  app.add_option("--backbone", options.backbone,
                 "Of deepten (default: the weights', else resnet50s)")
      ->transform(one_of(backbone_names()));
  add_rectify_flags(app, options.rectify, options.rectify_avg);

  app.option_defaults()->group("Crops (default: as trained, else the data set's)");
  using Style = Framing::Style;
  add_choice<std::optional<Style>, Style>(
      app, "--pipeline", options.pipeline,
      {{"resize", Style::resize}, {"eca", Style::eca}, {"shift", Style::shift}},
      "resize for own data and minc, eca for imagenet, shift for cifar10");
  app.add_option("--crop-size", options.crop_size,
                 "The side of the network's input: 224; cifar10: 32")
      ->check(within(1, 1e6));
  app.add_option("--base-size", options.base_size,
                 "The short side before the crop: the crop over 0.875")
      ->check(within(1, 1e6));
  add_choice<std::optional<Filter>, Filter>(
      app, "--interpolation", options.interpolation,
      {{"bilinear", Filter::bilinear}, {"bicubic", Filter::bicubic}}, "bilinear; eca: bicubic");
}

inline void add_recipe_flags(CLI::App& app, TrainOptions& command) {
  ClassificationTask& options = command.task;
  app.option_defaults()->group("Recipe");
  const auto add = [&](const char* name, auto& target, double most, const char* help) {
    return app.add_option(name, target, help)->check(within(0, most));
  };
  ClassifierRegularizers& regularizers = options.regularizers;
  add("--label-smoothing", options.targets.label_smoothing, 1,
      "The share of a label that all classes get; ResNeSt has 0.1");
  add("--mixup", options.targets.mixup, 1e3,
      "Mix pairs of images in shares drawn from Beta of this; ResNeSt has 0.2");
  app.add_flag("--rand-aug", options.rand_augment, "RandAugment: 2 operations at magnitude 12");
  add("--dropblock-prob", regularizers.drop_block.rate, 0.99,
      "DropBlock in the last two stages, rising to this from the end of the warm-up");
  add("--stochastic-depth", regularizers.stochastic_depth, 0.99,
      "EfficientNet, ConvNeXt, DINOv2: the rate at which training skips blocks");
  add("--final-drop", regularizers.final_dropout, 0.99, "Dropout before the last layer");
  app.add_flag("--last-gamma", regularizers.zero_last_gamma,
               "Start each block's last norm at the scale 0");
  add("--color-jitter", options.jitter, 1,
      "Of brightness, contrast and saturation (default: 0.4; with --pipeline shift, 0)");
  add("--lighting", options.lighting, 10,
      "Lighting noise (default: 0.1; with --pipeline shift, 0)");
  add("--hflip", options.flip, 1, "The chance of a left-right flip")->capture_default_str();
  app.add_flag("--sync-bn", *command.training.sync_bn,
               "Take batch statistics over all ranks, as encoding-segment does");
}

}  // namespace encoding::detail::program::classify
