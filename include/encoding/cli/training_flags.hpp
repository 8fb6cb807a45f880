#pragma once

// The flags of `train`, group by group. Their defaults are what the options hold, so fill those in
// first. A flag that is added after one of these calls joins its group in the help. One that is not
// `configurable` belongs to one call of the program, and a run does not record it.

#include <array>
#include <string>

#include "encoding/cli/common_flags.hpp"

namespace encoding::detail::program {

/// Comes after `add_weights_flag`.
inline void add_start_flags(CLI::App& app, TrainCommand& command) {
  TrainingOptions& options = command.training;
  app.option_defaults()->group("Start");
  app.add_option("--pretrained", options.pretrained,
                 "The backbone's weights: imagenet for its own, a file, a hub name, or none")
      ->type_name("PATH");
  app.add_option("--resume", options.resume, "Continue this checkpoint's run, with its flags")
      ->type_name("PATH")
      ->excludes("--weights")
      ->configurable(false);
  app.add_flag("--ft", options.fine_tune,
               "Take only the weights of --resume, all that fit, and start anew; as --weights does")
      ->configurable(false);
  app.add_option("--start-epoch,--start_epoch", options.start_epoch, "Enter the schedule here")
      ->check(within(0, 1e6));
  app.add_flag("--freeze-backbone", options.freeze_backbone, "Train only the heads");
  app.add_flag("--freeze-bn", options.freeze_bn, "Leave all batch norms as they are");
}

inline void add_schedule_flags(CLI::App& app, TrainCommand& command) {
  TrainingOptions& options = command.training;
  app.option_defaults()->group("Schedule");
  app.add_option("--batch-size", *options.batch_size, "Images on each rank")
      ->check(within(1, 1e6))
      ->capture_default_str();
  app.add_option("--accumulate", options.accumulate, "Batches whose gradients make one step")
      ->check(within(1, 1e6))
      ->capture_default_str();
  app.add_option("--epochs", options.epochs, "Default: the data set's")->check(within(1, 1e6));
  app.add_option("--iters", options.iters, "The run's length in steps, in place of --epochs")
      ->check(at_least(1))
      ->excludes("--epochs");
  app.add_option("--lr", options.lr,
                 "Is multiplied by the ranks (default: the data set's, by the global batch)")
      ->check(within(0, 1e38));
  add_choice<RateDecay, RateDecay>(
      app, "--lr-scheduler", *options.lr_scheduler,
      {{"poly", RateDecay::poly}, {"cos", RateDecay::cosine}, {"step", RateDecay::step}},
      "How the rate falls")
      ->default_str(std::array{"poly", "cos", "step",
                               "one cycle"}[static_cast<std::size_t>(*options.lr_scheduler)]);
  app.add_option("--lr-step", options.lr_step, "step: epochs between drops to a tenth")
      ->check(within(1, 1e6));
  app.add_option("--min-lr", options.min_lr, "Where the fall ends")->check(at_least(0));
  app.add_option("--warmup-epochs", options.warmup_epochs, "Over which the rate rises from 0")
      ->check(within(0, 1e6));
  app.add_option("--warmup-steps", options.warmup_steps, "The same in steps")
      ->check(at_least(0))
      ->excludes("--warmup-epochs");
}

/// Comes after `add_schedule_flags`, for a task that takes a time limit.
inline void add_time_flags(CLI::App& app, TrainingOptions& options) {
  app.add_option("--hold-steps", options.hold_steps, "The rate begins to fall after this step")
      ->check(at_least(0));
  app.add_option("--cut-steps", options.cut_steps, "Its fall would end so many steps after the run")
      ->check(at_least(0));
  app.add_option("--minutes", options.minutes, "Fit the whole run and its schedule into this time")
      ->check(within(0.001, 1e6))
      ->excludes("--epochs", "--iters", "--hold-steps", "--cut-steps", "--start-epoch");
}

inline void add_optimizer_flags(CLI::App& app, TrainingOptions& options) {
  app.option_defaults()->group("Optimiser");
  add_choice<OptimizerKind, OptimizerKind>(
      app, "--optimizer", *options.optimizer,
      {{"sgd", OptimizerKind::sgd}, {"adamw", OptimizerKind::adamw}}, "The update rule")
      ->default_str(options.optimizer == OptimizerKind::adamw ? "adamw" : "sgd");
  app.add_option("--momentum", options.momentum, "For AdamW, its first beta")
      ->check(within(0, 0.9999))
      ->capture_default_str();
  app.add_option("--weight-decay", options.weight_decay, "Default: 1e-4; for AdamW, 0.01")
      ->check(at_least(0));
  app.add_flag("--no-bn-wd", options.no_bn_wd, "No decay for norms and biases");
  app.add_option("--head-lr-scale", *options.head_lr_scale, "The heads' rate over the backbone's")
      ->check(at_least(0))
      ->capture_default_str();
  app.add_option("--layer-decay", options.layer_decay,
                 "Each backbone block's learning rate over the next one's")
      ->check(within(0.001, 1))
      ->capture_default_str();
  app.add_option("--clip-norm", *options.clip_norm, "The most that the gradients' norm may be")
      ->check(at_least(0));
  app.add_option("--ema", options.ema,
                 "Validate and save a moving average of the weights, with this decay; 0 for none")
      ->check(within(0, 0.999999));
}

inline void add_run_flags(CLI::App& app, TrainCommand& command) {
  TrainingOptions& options = command.training;
  app.option_defaults()->group("Run");
  add_path_flag(app, "--out", options.out,
                "The run's folder (default: runs/DATASET/MODEL/BACKBONE/CHECKNAME)")
      ->configurable(false);
  app.add_option("--checkname", command.checkname, "The last part of that default")
      ->configurable(false)
      ->capture_default_str();
  app.add_flag("--overwrite", command.overwrite,
               "Replace another run in the folder, or later steps of this one")
      ->configurable(false);
  app.add_option("--max-steps", options.max_steps, "Pause after this step; the schedule stays")
      ->check(at_least(1));
  app.add_option("--checkpoint-steps", options.checkpoint_steps,
                 "Steps between checkpoints (default: an epoch's)")
      ->check(at_least(1));
  app.add_option("--checkpoint-minutes", options.checkpoint_minutes, "Write one this often too")
      ->check(at_least(0));
  app.add_option("--train-split", options.train_split, "The split to train on")
      ->capture_default_str();
  app.add_flag("--no-val", options.no_val, "Skip validation");
  app.add_option("--val-epochs", *options.val_epochs, "Epochs between validations")
      ->check(within(1, 1e6))
      ->capture_default_str();
  app.add_option("--val-steps", options.val_steps, "The same in steps")
      ->check(at_least(1))
      ->excludes("--val-epochs");
  app.add_option("--patience", options.patience, "Stop after so many validations with no new best")
      ->check(at_least(0));
}

/// `add_machine_flags`, and --recompute-blocks.
inline void add_training_machine_flags(CLI::App& app, TrainCommand& command) {
  TrainingOptions& options = command.training;
  add_machine_flags(app, command);
  mark_local(
      command.machine,
      app.add_flag("--recompute-blocks", options.recompute_blocks,
                   "Keep fewer activations, and compute them again: less memory, more time"));
}

/// What PyTorch-Encoding's train_dist can do in place of training.
struct TrainDistModes {
  bool eval = false;
  std::string export_name;  ///< of a .pth file, without that ending

  [[nodiscard]] bool any() const { return eval || !export_name.empty(); }
};

/// So that its command lines carry over. The help leaves them out.
inline void add_train_dist_flags(CLI::App& app, TrainDistModes& modes) {
  app.option_defaults()->group("")->configurable(false);
  app.add_flag("--eval", modes.eval);
  app.add_option("--export", modes.export_name);
  app.add_option("--dist-backend");
}

}  // namespace encoding::detail::program
