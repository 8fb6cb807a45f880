#pragma once

// What the commands are told. An empty optional, string or path is a flag that was not given.

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "common/options.hpp"
#include "encoding/data/options.hpp"
#include "encoding/interactive/click_sampler.hpp"
#include "encoding/interactive/clicker.hpp"
#include "encoding/interactive/predictor.hpp"

namespace interact {

using namespace program;

struct ModelOptions {
  std::string backbone;
  std::optional<Index> output_stride;
  std::optional<Index> width;
};

struct TrainOptions : TrainingOptions {
  ModelOptions model;
  DataOptions data{.dataset = "auto"};
  std::filesystem::path scores;
  Size crop{320, 480};
  std::vector<double> scale_range{0.75, 1.25};
  ClickSampler sampler;
};

/// Of the commands that click.
struct ClickingOptions : CommandOptions {
  ModelOptions model;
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

}  // namespace interact
