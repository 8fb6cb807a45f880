#pragma once

// What the commands are told. An empty optional or path is a flag that was not given.

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "common/options.hpp"
#include "encoding/detection/decode.hpp"

namespace detect3d {

using namespace program;

/// What is not given comes from the weights, or else from the scans' values.
struct DataOptions {
  std::filesystem::path root;
  std::optional<Index> point_dimensions;
  std::optional<float> reflectance_scale;
};

/// What is not given comes from the weights, or else is SECOND's.
struct ModelOptions {
  std::optional<PointRange> range;
  DecodeOptions decode;
};

struct TrainOptions : TrainingOptions {
  DataOptions data;
  ModelOptions model;
  std::string val_split = "val";
  std::optional<Index> max_voxels;  ///< of a training scan
  bool augment = true;
  float norm_momentum = 0.01F;
};

struct EvalOptions : CommandOptions {
  DataOptions data;
  ModelOptions model;
  std::string split = "val";
  std::filesystem::path results;
  std::filesystem::path out;
};

struct PredictOptions : CommandOptions {
  DataOptions data;
  ModelOptions model;
  std::vector<std::string> scans;
  std::string split = "val";
  std::filesystem::path calibration;
  Size image_size{375, 1242};
  std::filesystem::path out;
  bool pictures = true;
};

}  // namespace detect3d
