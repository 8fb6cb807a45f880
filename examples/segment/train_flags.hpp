#pragma once

// The flags of `train`.

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include "segment/flags.hpp"

namespace segment {

inline void add_start_flags(CLI::App& app, TrainOptions& options) {
  app.option_defaults()->group("Start");
  app.add_option("--pretrained", options.pretrained,
                 "The backbone's weights: a file, or a hub name such as timm/resnet50.a1_in1k")
      ->type_name("PATH");
  app.add_option("--resume", options.resume, "Continue this checkpoint's run, with its flags")
      ->type_name("PATH")
      ->excludes("--weights");
  app.add_flag(
      "--ft", options.fine_tune,
      "Take only the weights of --resume, all that fit, and start anew; as --weights does");
  app.add_option("--start-epoch,--start_epoch", options.start_epoch, "Enter the schedule here")
      ->check(within(0, 1e6));
  app.add_flag("--freeze-backbone", options.learning.freeze_backbone, "Train only the heads");
  app.add_flag("--freeze-bn", options.learning.freeze_bn, "Leave all batch norms as they are");
}

inline void add_schedule_flags(CLI::App& app, TrainOptions& options) {
  Schedule& schedule = options.schedule;
  app.option_defaults()->group("Schedule");
  app.add_option("--batch-size", options.batch_size, "Images on each rank")
      ->check(within(1, 1e6))
      ->capture_default_str();
  app.add_option("--accumulate", options.accumulate, "Batches whose gradients make one step")
      ->check(within(1, 1e6))
      ->capture_default_str();
  app.add_option("--epochs", options.epochs, "Default: the data set's")->check(within(1, 1e6));
  app.add_option("--iters", options.iterations, "The run's length in steps, in place of --epochs")
      ->check(at_least(1))
      ->excludes("--epochs");
  app.add_option("--lr", options.rate,
                 "Is multiplied by the ranks (default: the data set's, by the global batch)")
      ->check(within(0, 1e38));
  add_choice<Decay, Decay>(app, "--lr-scheduler", schedule.decay,
                           {{"poly", Decay::poly}, {"cos", Decay::cosine}, {"step", Decay::step}},
                           "How the rate falls")
      ->default_str("poly");
  app.add_option("--lr-step", options.rate_step_epochs, "step: epochs between drops to a tenth")
      ->check(within(1, 1e6));
  app.add_option("--min-lr", schedule.minimum, "Where the fall ends")->check(at_least(0));
  app.add_option("--warmup-epochs", options.warmup_epochs, "Over which the rate rises from 0")
      ->check(within(0, 1e6));
  app.add_option("--warmup-steps", schedule.warmup_steps, "The same in steps")
      ->check(at_least(0))
      ->excludes("--warmup-epochs");
}

inline void add_optimizer_flags(CLI::App& app, Learning& learning) {
  app.option_defaults()->group("Optimiser");
  add_choice<bool, bool>(app, "--optimizer", learning.adamw, {{"sgd", false}, {"adamw", true}},
                         "The update rule")
      ->default_str("sgd");
  app.add_option("--momentum", learning.momentum, "For AdamW, its first beta")
      ->check(within(0, 0.9999))
      ->capture_default_str();
  app.add_option("--weight-decay", learning.weight_decay, "Default: 1e-4; for AdamW, 0.01")
      ->check(at_least(0));
  app.add_flag("--no-bn-wd", learning.no_bn_decay, "No decay for norms and biases");
  app.add_option("--head-lr-scale", learning.head_rate, "The heads' rate over the backbone's")
      ->check(at_least(0))
      ->capture_default_str();
  app.add_option("--clip-norm", learning.clip_norm, "The most that the gradients' norm may be")
      ->check(at_least(0));
}

inline void add_loss_flags(CLI::App& app, TrainOptions& options) {
  LossOptions& loss = options.learning.loss;
  app.option_defaults()->group("Loss");
  const auto add = [&](const char* name, auto& target, double most, const char* help) {
    app.add_option(name, target, help)->check(within(0, most))->capture_default_str();
  };
  add("--aux-weight", loss.aux_weight, 1e6, "Of the auxiliary head's loss");
  add("--se-weight", loss.se_weight, 1e6, "Of the SE loss");
  add("--ce-weight", loss.cross_entropy_weight, 1e6, "Of the cross-entropy");
  add("--dice-weight", loss.dice_weight, 1e6, "Of the Dice loss");
  add("--lovasz-weight", loss.lovasz_weight, 1e6, "Of the Lovasz loss");
  add("--focal-gamma", loss.focal_gamma, 100, "Makes the cross-entropy a focal loss; 2 is usual");
  add("--label-smoothing", loss.label_smoothing, 1, "The share of a label that all classes get");
  add("--ohem-min-kept", loss.ohem_min_kept, 1e9,
      "Train on hard pixels, at least so many an image");
  add("--ohem-threshold", loss.ohem_threshold, 1, "The probability under which a pixel is hard");
  app.add_flag("--mean-over-all-pixels", loss.mean_over_all_pixels,
               "Divide by ignored pixels too, as mmsegmentation does");
  const auto set_weights = [&options](const std::string& text) {
    if (text == "median" || text == "log") {
      options.class_balance = text == "log" ? Balance::log : Balance::median;
      return;
    }
    for (const std::string_view word : detail::split(text, ",")) {
      const std::string number(detail::trimmed(word));
      if (const std::string problem = at_least(0)(number); !problem.empty()) {
        throw CLI::ValidationError("--class-weights", problem + "; write 1,2.5,1, median or log");
      }
      options.learning.class_weights.push_back(std::stof(number));
    }
  };
  app.add_option_function<std::string>(
      "--class-weights", set_weights,
      "One for each class, as 1,2.5,1; or median or log, to compute them from the data");
}

inline void add_run_flags(CLI::App& app, TrainOptions& options) {
  app.option_defaults()->group("Run");
  add_path_flag(app, "--out", options.out,
                "The run's folder (default: runs/DATASET/MODEL/BACKBONE/CHECKNAME)");
  app.add_option("--checkname", options.checkname, "The last part of that default")
      ->capture_default_str();
  app.add_flag("--overwrite", options.overwrite, "Replace another run in the folder");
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
  app.add_flag("--val-whole", options.whole_val, "Validate on whole images, not on centre crops");
  app.add_option("--val-epochs", options.val_epochs, "Epochs between validations")
      ->check(within(1, 1e6))
      ->capture_default_str();
  app.add_option("--val-steps", options.val_steps, "The same in steps")
      ->check(at_least(1))
      ->excludes("--val-epochs");
  app.add_option("--patience", options.patience, "Stop after so many validations with no new best")
      ->check(at_least(0));
}

/// Whether a checkpoint keeps the flag: it shapes the run, and not only this call of the program.
inline bool is_recorded(const CLI::Option& option) {
  constexpr std::array passing{"--weights", "--pretrained", "--resume",     "--ft",
                               "--out",     "--checkname",  "--overwrite",  "--max-steps",
                               "--no-val",  "--no-check",   "--batch-size", "--start-epoch"};
  const auto is_it = [&](const char* name) { return option.check_name(name); };
  if (option.get_group().empty() || std::ranges::any_of(passing, is_it)) return false;
  return option.get_group() != "Machine" || !is_local(option);
}

/// Gives the command the recorded flags, but for those that it has, or has an alternative to.
inline void restore_flags(CLI::App& command, const Flags& recorded) {
  const auto is_given = [](const CLI::Option* option) { return option->count() > 0; };
  for (const auto& [name, values] : recorded) {
    CLI::Option* const option = command.get_option_no_throw(name);
    if (option == nullptr || !is_recorded(*option) || is_given(option) ||
        std::ranges::any_of(option->get_excludes(), is_given)) {
      continue;
    }
    option->add_result(values);
    option->run_callback();
  }
}

}  // namespace segment
