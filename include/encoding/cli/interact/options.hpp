#pragma once

// What the commands are told. An empty optional, string or path is a flag that was not given.

#include <filesystem>
#include <string>
#include <vector>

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
  std::filesystem::path out;
  std::filesystem::path logits;
};

struct AnnotateOptions : ClickingOptions {
  DataOptions data;  ///< Its root is the folder of pictures.
  std::vector<std::string> added_classes;
  int port = 8137;
};

}  // namespace encoding::detail::program::interact
