#pragma once

// What each command is told. An empty optional or path is a flag that was not given.

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "encoding/cli/onnx_flags.hpp"
#include "encoding/cli/options.hpp"
#include "encoding/train/segmentation/task.hpp"

namespace encoding::detail::program::segment {

struct ProtocolOptions {
  std::vector<double> scales{};
  bool multi_scale = false;
  bool flip = false;
  std::optional<Index> base_size{};
  Size crop;
  std::optional<Index> tile{};
  std::optional<Index> tile_overlap{};
  bool native_size = false;
};

struct TrainOptions : TrainCommand {
  SegmentationTask task;
  std::optional<bool> recipe{};
};

struct EvalOptions : CommandOptions {
  SegmenterChoice model;
  DataOptions data;
  std::string split = "val";
  ProtocolOptions protocol;
  bool center_crop = false;
  bool confusion = false;
  std::filesystem::path out{};

  bool accumulate_norms = false;
  std::string train_split = "train";
  Index batch_size = 16;
  Index norm_batches = 200;
};

struct PredictFilesOptions : CommandOptions {
  SegmenterChoice model;
  std::vector<std::string> inputs;
  std::filesystem::path out;
  ImageOptions image;
  ProtocolOptions protocol;
  bool logits = false;
  bool overlay = false;
  bool confidence = false;
  bool polygons = false;
  bool submission = false;
  bool skip_bad = false;
};

struct ExportOptions : CommandOptions {
  SegmenterChoice model;
  std::filesystem::path out;
  OnnxChoice onnx{};
};

}  // namespace encoding::detail::program::segment
