#pragma once

#include <cmath>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "encoding/train/layer_decay.hpp"
#include "encoding/train/parameter_groups.hpp"
#include "encoding/train/schedule.hpp"

namespace encoding {

/// The update rule.
enum class OptimizerKind : std::uint8_t { sgd, adamw };

/// How a `Trainer` trains, whatever the task. Each field is the flag of `train` with the same name,
/// and an empty one takes the task's default. Designated initialisers must keep this order.
struct TrainingOptions {
  std::optional<Index> epochs{};
  std::optional<Index> iters{};     ///< The run's length in steps, in place of `epochs`.
  std::optional<double> minutes{};  ///< Or the time that the whole run may take. For segmentation.
  std::optional<Index> batch_size{};  ///< On each rank.
  Index accumulate = 1;               ///< How many batches' gradients make one step.

  std::optional<double> lr{};  ///< The learning rate for one rank; it is multiplied by the ranks.
  std::optional<RateDecay> lr_scheduler{};
  std::optional<Index> lr_step{};  ///< For `RateDecay::step`: the epochs between drops to a tenth.
  double min_lr = 0;
  double warmup_epochs = 0;
  Index warmup_steps = 0;
  Index hold_steps = 0;  ///< The learning rate begins to fall after this step.
  Index cut_steps = 0;   ///< Its fall would end so many steps after the run does.

  std::optional<OptimizerKind> optimizer{};
  float momentum = 0.9F;                ///< For AdamW, its first beta.
  std::optional<float> beta2{};         ///< AdamW's second beta.
  std::optional<float> weight_decay{};  ///< By default the optimiser's own.
  bool no_bn_wd = false;                ///< No weight decay for norms and biases.
  /// A factor on the learning rate of all but the backbone, if the network has one.
  std::optional<float> head_lr_scale{};
  /// Each of the backbone's blocks learns at this share of the next one's learning rate; see
  /// `layer_decay_groups`.
  float layer_decay = 1;
  std::vector<ParameterGroup> groups{};  ///< Further factors, for parameters by name or role.
  std::optional<float> clip_norm{};  ///< The most that the gradients' norm may be; 0 for no limit.
  /// The decay of a `WeightAverage`, which is then what is validated and saved; 0 for none.
  float ema = 0;

  /// The backbone's weights: "imagenet" for its own, a file, a name on the Hugging Face hub, or
  /// "none".
  std::string pretrained{};
  std::string weights{};   ///< A whole network to fine-tune: all its tensors that fit are loaded.
  std::string resume{};    ///< A checkpoint to continue. By default, the one in `out`, if any.
  bool fine_tune = false;  ///< Takes the file of `resume` as `weights`.
  Index start_epoch = 0;
  bool freeze_backbone = false;
  bool freeze_bn = false;
  std::optional<bool> sync_bn{};  ///< Whether sync-BN takes its statistics over all ranks.
  bool recompute_blocks = false;  ///< Keeps fewer activations: less memory, more time.

  std::string train_split = "train";
  bool no_val = false;
  std::optional<Index> val_epochs{};        ///< Between validations.
  std::optional<Index> val_steps{};         ///< The same in steps.
  Index patience = 0;                       ///< Stops after so many validations with no new best.
  std::optional<Index> checkpoint_steps{};  ///< Between checkpoints; by default an epoch's.
  double checkpoint_minutes = 0;            ///< Writes one this often too.
  Index max_steps = 0;                      ///< Pauses after this step; the schedule stays.

  std::uint64_t seed = 1;          ///< Of first weights, sample order, augmentation and dropout.
  std::optional<Index> workers{};  ///< Loader threads for each rank.
  bool overwrite = false;          ///< Starts anew, and replaces another run in `out`.
  std::filesystem::path out{};     ///< The run's folder; by default one under `runs/`.
};

namespace detail {

/// `given`, with the task's defaults in its empty fields, and else segmentation's.
inline TrainingOptions with_defaults(TrainingOptions given, const TrainingOptions& task = {}) {
  const auto fill = [&]<class T>(std::optional<T> TrainingOptions::* field,
                                 std::type_identity_t<T> usual) {
    if (!(given.*field)) given.*field = (task.*field).value_or(usual);
  };
  fill(&TrainingOptions::batch_size, 2);
  fill(&TrainingOptions::lr_scheduler, RateDecay::poly);
  fill(&TrainingOptions::optimizer, OptimizerKind::sgd);
  fill(&TrainingOptions::beta2, 0.999F);
  fill(&TrainingOptions::head_lr_scale, 10);
  fill(&TrainingOptions::clip_norm, 0);
  fill(&TrainingOptions::sync_bn, true);
  fill(&TrainingOptions::val_epochs, 1);
  if (!given.weight_decay) given.weight_decay = task.weight_decay;
  return given;
}

/// Refuses numbers that no run can have.
inline void require_sane(const TrainingOptions& options) {
  const auto at_least = [](double least, const char* field, const auto& given) {
    const auto value = std::optional(given);
    require(!value || (std::isfinite(*value) && *value >= least), field, " is ", value.value_or(0),
            ", but must be a number from ", least, " up");
  };
  at_least(1, "`epochs`", options.epochs);
  at_least(1, "`iters`", options.iters);
  at_least(1, "`batch_size`", options.batch_size);
  at_least(1, "`accumulate`", options.accumulate);
  at_least(1, "`lr_step`", options.lr_step);
  at_least(1, "`val_epochs`", options.val_epochs);
  at_least(1, "`val_steps`", options.val_steps);
  at_least(1, "`checkpoint_steps`", options.checkpoint_steps);
  at_least(0, "`lr`", options.lr);
  at_least(0, "`min_lr`", options.min_lr);
  at_least(0, "`warmup_epochs`", options.warmup_epochs);
  at_least(0, "`warmup_steps`", options.warmup_steps);
  at_least(0, "`hold_steps`", options.hold_steps);
  at_least(0, "`cut_steps`", options.cut_steps);
  at_least(0.001, "`minutes`", options.minutes);
  at_least(0, "`ema`", options.ema);
  at_least(0, "`momentum`", options.momentum);
  at_least(0, "`weight_decay`", options.weight_decay);
  at_least(0, "`head_lr_scale`", options.head_lr_scale);
  at_least(0, "`clip_norm`", options.clip_norm);
  at_least(0, "`start_epoch`", options.start_epoch);
  at_least(0, "`patience`", options.patience);
  at_least(0, "`checkpoint_minutes`", options.checkpoint_minutes);
  at_least(0, "`max_steps`", options.max_steps);
  require_layer_decay(options.layer_decay);
  require(!options.epochs || !options.iters,
          "`epochs` and `iters` both give the run's length; drop one");
  require(!options.minutes || (!options.epochs && !options.iters && options.start_epoch == 0),
          "`minutes` gives the run's length; drop it, or `epochs`, `iters` and `start_epoch`");
  require(options.weights.empty() || options.resume.empty(),
          "`weights` starts a new run and `resume` continues one; drop one");
}

}  // namespace detail

}  // namespace encoding
