#pragma once

// What the commands of all programs are told. An empty optional or path is a flag that was not
// given.

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "encoding/comm/platform.hpp"
#include "encoding/train/progress.hpp"
#include "encoding/train/training_options.hpp"

namespace encoding::detail::program {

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
  /// The flags that belong to the machine at hand. They may differ between the ranks of a job, and
  /// a run that resumes does not get them back.
  std::set<std::string> local_flags;
  Flags shared;  ///< Those on which all ranks must agree.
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

struct TrainCommand : CommandOptions {
  TrainingOptions training;  ///< But for the fields that `CommandOptions` has too.
  std::string checkname = "default";
  Flags recorded;      ///< Those that the checkpoint keeps for --resume.
  std::string config;  ///< The lines of a config file that repeats the run.
  Stopwatch since_start;
};

}  // namespace encoding::detail::program
