#pragma once

// What the commands are told. An empty optional, string or path is a flag that was not given.

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "encoding/cli/interact/engine_makers.hpp"
#include "encoding/cli/options.hpp"
#include "encoding/interactive/predictor.hpp"
#include "encoding/interactive/training/task.hpp"

namespace encoding::detail::program::interact {

struct TrainOptions : TrainCommand {
  ClickTask task;
};

/// Of the commands that click.
struct ClickingOptions : CommandOptions {
  FbrsChoice model;
  ClickPredictorOptions clicking;
  EngineMakers on_cpu;
  EngineMakers on_gpu;

  [[nodiscard]] const EngineMakers& makers_for(const DeviceSettings& device) const {
    return device.gpu ? on_gpu : on_cpu;
  }
};

struct EvalOptions : ClickingOptions {
  DataOptions data{.dataset = "auto"};
  std::string split = "val";
  ClickerOptions clicker;
  bool has_zoom_size = false;
};

struct PredictMaskOptions : ClickingOptions {
  std::filesystem::path image;
  ImageOptions reading{.channels = 3};
  Clicks clicks;
  std::optional<PixelBox> box;
  std::filesystem::path out;
  std::filesystem::path logits;
};

struct AnnotateOptions : ClickingOptions {
  DataOptions data;  ///< Its root is the folder of pictures.
  std::vector<std::string> added_classes;
  int port = 8137;
  bool no_model = false;
  bool proposals = true;
  std::string proposal_backbone = "facebook/dinov2-small";
  double cache_gigabytes = 2;
};

}  // namespace encoding::detail::program::interact
