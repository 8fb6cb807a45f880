#pragma once

// What each command is told. An empty optional or path is a flag that was not given.

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "common/options.hpp"
#include "encoding/data/augmentation.hpp"
#include "encoding/data/options.hpp"
#include "encoding/train/class_weights.hpp"
#include "encoding/train/loss_options.hpp"

namespace segment {

using namespace program;

/// These override what weights say of themselves.
struct ModelOptions {
  std::string zoo;
  std::optional<std::string> model;
  std::optional<std::string> backbone;
  std::optional<Index> output_stride;
  std::optional<bool> aux;
  std::optional<bool> se_loss;
  std::optional<bool> lateral;
  std::optional<bool> rectify;
  std::optional<bool> rectify_avg;
  std::optional<bool> align_corners;
};

struct ProtocolOptions {
  std::vector<double> scales;
  bool multi_scale = false;
  bool flip = false;
  std::optional<Index> base_size;
  Size crop;
  std::optional<Index> tile;
  std::optional<Index> tile_overlap;
  bool native_size = false;
};

struct TrainOptions : TrainingOptions {
  ModelOptions model;
  DataOptions data;
  AugmentOptions augment;
  SegmentationLossOptions loss;
  std::vector<float> class_weights;
  std::optional<ClassBalance> class_balance;
  bool whole_val = false;
};

struct EvalOptions : CommandOptions {
  ModelOptions model;
  DataOptions data;
  std::string split = "val";
  ProtocolOptions protocol;
  bool center_crop = false;
  bool confusion = false;
  std::filesystem::path out;

  bool accumulate_norms = false;
  std::string train_split = "train";
  Index batch_size = 16;
  Index norm_batches = 200;
};

struct PredictFilesOptions : CommandOptions {
  ModelOptions model;
  std::vector<std::string> inputs;
  std::filesystem::path out;
  ImageOptions image;
  ProtocolOptions protocol;
  bool logits = false;
  bool overlay = false;
  bool confidence = false;
  bool submission = false;
  bool skip_bad = false;
};

struct ExportOptions : CommandOptions {
  ModelOptions model;
  std::filesystem::path out;
};

}  // namespace segment
