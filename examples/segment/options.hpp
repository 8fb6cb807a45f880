#pragma once

// What each command is told. An empty optional or path is a flag that was not given.

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "encoding/core/element.hpp"
#include "encoding/data/augmentation.hpp"
#include "encoding/data/options.hpp"
#include "encoding/train/class_weights.hpp"
#include "encoding/train/schedule.hpp"
#include "segment/cuda.hpp"
#include "segment/learning.hpp"

namespace segment {

using namespace encoding;

/// Flags by name, with their values as they were typed.
using Flags = std::map<std::string, std::vector<std::string>>;

struct MachineOptions {
  std::string device = "auto";
  std::optional<int> ranks;
  std::optional<int> threads;
  std::optional<Precision> precision;
  std::optional<Index> workers;
  double rank_timeout = 1800;
  std::size_t memory_limit = 0;
  bool profile = false;
  bool autotune = false;
  bool graphs = true;
  Cluster cluster;
  Flags shared;  ///< those on which all ranks must agree
};

/// These override what weights say of themselves.
struct ModelOptions {
  std::string weights;  ///< a file, or a name on the hub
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
};

struct CommandOptions {
  MachineOptions machine;
  ModelOptions model;
  std::uint64_t seed = 1;
  bool json = false;
};

struct TrainOptions : CommandOptions {
  DataOptions data;
  AugmentOptions augment;
  std::string train_split = "train";

  std::string pretrained;
  std::string resume;
  bool fine_tune = false;

  Learning learning;
  std::optional<Balance> class_balance;
  Index batch_size = 2;
  Index accumulate = 1;
  std::optional<double> rate;
  Schedule schedule;
  std::optional<Index> epochs;
  std::optional<Index> iterations;
  Index start_epoch = 0;
  double warmup_epochs = 0;
  std::optional<Index> rate_step_epochs;

  Index max_steps = 0;
  bool no_val = false;
  bool whole_val = false;
  Index val_epochs = 1;
  std::optional<Index> val_steps;
  std::optional<Index> checkpoint_steps;
  double checkpoint_minutes = 0;
  Index patience = 0;

  std::filesystem::path out;
  std::string checkname = "default";
  bool overwrite = false;
  Flags recorded;  ///< those that the checkpoint keeps for `--resume`
};

struct EvalOptions : CommandOptions {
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
  std::filesystem::path out;
};

}  // namespace segment
