#pragma once

// All that is settled before the ranks of a training run start.

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "common/weights.hpp"
#include "encoding/data/options.hpp"
#include "encoding/train/run.hpp"
#include "encoding/train/stop_signal.hpp"

namespace program {

/// What a plan must know of a program's model and data.
struct TaskFacts {
  std::string model;  ///< for people: "fcn on resnet18, 21 classes"
  Metadata metadata;  ///< how the weights describe themselves
  Index channels = 3;
  Index samples = 0;
  std::string fingerprint;  ///< of the training data
  std::string val_fingerprint = "none";
  /// All else that decides a validation's score, such as the crop. A change starts the best anew.
  std::string val_protocol;
  /// The data set's files and folders, which the run must not write over or into.
  std::vector<std::filesystem::path> inputs;
  Index default_epochs = 50;
  double default_rate = 0.01;    ///< for a global batch of 16
  std::filesystem::path folder;  ///< the default --out is runs/FOLDER/CHECKNAME
  std::string sample_name = "images";
  bool takes_pretrained = true;
  std::vector<std::string> list_names;  ///< as in `RunDescription`
};

struct RunPlan {
  enum class Start : std::uint8_t { scratch, backbone, fine_tune, resume };

  Start start = Start::scratch;
  WeightsSource source;  ///< the weights to start from
  TaskFacts task;
  Flags flags;           ///< for the checkpoint, with the data's fingerprint as "data"
  Index batch_size = 0;  ///< of one pass on one rank
  RunOptions run;
  RunState state;
  std::shared_ptr<StopSignal> stop;
};

/// For `RunOptions::validation_setting`.
inline std::string validation_setting(const std::string& fingerprint, const std::string& protocol) {
  return fingerprint + ' ' + protocol;
}

/// Reads the file of --resume or --weights. With neither, the start is `scratch`.
RunPlan begin_plan(const TrainingOptions& options, const Process& process);
/// The split to train on, and last the one to validate on, if that is another.
std::vector<std::string> split_names(const TrainingOptions& options);
/// The data's options, with what the weights that the run starts from recorded of their own data.
DataOptions data_for(const RunPlan& plan, DataOptions given);
/// Fits weights that take `own` input channels to the data's, or refuses them.
void adapt_channels(RunPlan& plan, Index own, Index wanted);
/// Settles the batch, the schedule and the folder, and reads the file of --pretrained.
void finish_plan(RunPlan& plan, TaskFacts task, const TrainingOptions& options,
                 const Process& process);

}  // namespace program
