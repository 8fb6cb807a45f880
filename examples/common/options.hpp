#pragma once

// What the commands of all programs are told. An empty optional or path is a flag that was not
// given.

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/device.hpp"
#include "common/learning.hpp"
#include "encoding/train/schedule.hpp"

namespace program {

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

struct CommandOptions {
  MachineOptions machine;
  std::string weights;  ///< a file, or a name on the hub
  std::uint64_t seed = 1;
  bool json = false;
  bool overwrite = false;
  std::set<std::string> given;  ///< the flags of this call, without those that --resume brings
  /// The files that the flags name for reading, such as --config and --label-map.
  std::vector<std::filesystem::path> named_files;
};

struct TrainingOptions : CommandOptions {
  std::string train_split = "train";

  std::string pretrained;
  std::string resume;
  bool fine_tune = false;

  Learning learning;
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
  Index val_epochs = 1;
  std::optional<Index> val_steps;
  std::optional<Index> checkpoint_steps;
  double checkpoint_minutes = 0;
  Index patience = 0;

  std::filesystem::path out;
  std::string checkname = "default";
  Flags recorded;      ///< those that the checkpoint keeps for `--resume`
  std::string config;  ///< the lines of a config file that repeats the run
};

}  // namespace program
