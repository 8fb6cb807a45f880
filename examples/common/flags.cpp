#include "common/flags.hpp"

#include <algorithm>
#include <array>

#include "common/numbers.hpp"
#include "common/spelling.hpp"
#include "encoding/io/text_lines.hpp"

namespace program {

CLI::Validator within(double least, double most) {
  const auto check = [least, most](const std::string& word) {
    const std::optional<double> value = decimal_number(word);
    if (value && *value >= least && *value <= most) return std::string();
    return detail::text("'", word, "' is not a number from ", least, " to ", most);
  };
  return {check, ""};
}
CLI::Validator at_least(double least) { return within(least, 1e12); }

CLI::Validator one_of(const std::vector<std::string>& words) {
  const auto check = [words](std::string& word) {
    const std::string lower = detail::lower_case(word);
    if (std::ranges::count(words, lower) == 0) {
      return "'" + word + "' is unknown" + suggestion(word, words, ".") + " It takes " +
             CLI::detail::join(words, ", ");
    }
    word = lower;
    return std::string();
  };
  return {check, words.size() > 7 ? "" : '{' + CLI::detail::join(words, ",") + '}'};
}

CLI::Option* add_switch(CLI::App& app, const std::string& name, std::optional<bool>& target,
                        const std::string& help) {
  return app.add_flag_function(
                name, [&target](std::int64_t count) { target = count > 0; }, help)
      ->take_last();
}

CLI::Option* add_path_flag(CLI::App& app, const std::string& name, std::filesystem::path& path,
                           const std::string& help) {
  const auto set = [&path](const std::string& text) { path = text; };
  return app.add_option_function<std::string>(name, set, help)->type_name("PATH");
}

CLI::Option* add_size_flag(CLI::App& app, const std::string& name, Size& size,
                           const std::string& help) {
  const auto set = [&size, name](const std::string& text) {
    const auto sides = detail::split(text, "xX");
    size = {detail::parse_number(sides.back()).value_or(0),
            detail::parse_number(sides.front()).value_or(0)};
    if (sides.size() > 2 || size.height < 1 || size.width < 1 ||
        std::max(size.height, size.width) > 1'000'000) {
      throw CLI::ValidationError(
          name,
          "'" + text + "' is no size; write 480, or WIDTHxHEIGHT, with sides of 1 to 1000000");
    }
  };
  return app.add_option_function<std::string>(name, set, help)
      ->type_name("N|WxH")
      ->default_str(detail::text(size));
}

bool is_path(const CLI::Option& option) { return option.get_type_name().ends_with("PATH"); }

std::vector<std::string> flag_names(const CLI::App& command) {
  std::vector<std::string> names;
  for (const CLI::Option* const option : command.get_options()) {
    if (option->get_group().empty()) continue;
    for (const std::string& name : option->get_lnames()) names.push_back("--" + name);
  }
  return names;
}

std::vector<std::string> command_names(const CLI::App& program) {
  std::vector<std::string> names;
  for (const CLI::App* const command : program.get_subcommands(nullptr)) {
    names.push_back(command->get_name());
  }
  return names;
}

void supply_flags(CLI::App& command, const Flags& flags, const std::string& file) {
  const auto is_given = [](const CLI::Option* option) { return option->count() > 0; };
  const std::vector<CLI::Option*> supplied = command.get_options([&](CLI::Option* option) {
    return flags.contains(option->get_name()) && !is_given(option) &&
           std::ranges::none_of(option->get_excludes(), is_given);
  });
  for (CLI::Option* const option : supplied) option->add_result(flags.at(option->get_name()));
  // In the order of the help, because a flag's check may depend on an earlier flag.
  for (CLI::Option* const option : command.get_options()) {
    try {
      if (is_given(option) && !option->get_callback_run()) option->run_callback();
    } catch (const CLI::ParseError& error) {
      if (std::ranges::count(supplied, option) == 0) throw;
      detail::refuse(file, ": ", error.what());
    }
  }
}

void add_weights_flag(CLI::App& app, CommandOptions& options) {
  app.option_defaults()->group("Model");
  app.add_option("--weights,--verify", options.weights,
                 "A .safetensors or .pth file, a checkpoint, or a name on the hub")
      ->type_name("PATH");
}

void add_rectify_flags(CLI::App& app, std::optional<bool>& rectify, std::optional<bool>& average) {
  add_switch(app, "--rectify", rectify, "Rectified convolutions in the backbone");
  add_switch(app, "--rectify-avg", average, "Those, in their average mode");
}

void add_split_flag(CLI::App& app, std::string& split) {
  app.add_option("--split", split, "The split to score")->capture_default_str();
}

void add_overwrite_flag(CLI::App& app, bool& overwrite) {
  app.add_flag("--overwrite", overwrite,
               "Replace files that are not this command's own unedited output");
}

void add_machine_flags(CLI::App& app, CommandOptions& options) {
  MachineOptions& machine = options.machine;
  app.option_defaults()->group("Machine");
  app.add_option("--device", machine.device, "Where to compute")
      ->transform(one_of({"auto", "cpu", "cuda"}))
      ->capture_default_str();
  app.add_flag_callback("--no-cuda", [&machine] { machine.device = "cpu"; }, "--device cpu");
  app.add_option("--ranks", machine.ranks, "Default: the GPUs, else 1; under mpirun, its size")
      ->check(within(1, 1024));
  app.add_option("--threads", machine.threads, "For each rank (default: its share of the cores)")
      ->check(within(1, 4096));
  add_choice<std::optional<Precision>, Precision>(
      app, "--precision", machine.precision,
      {{"fp32", Precision::fp32}, {"tf32", Precision::tf32}, {"bf16", Precision::bf16}},
      "Default: fp32 on the CPU, tf32 on CUDA");
  app.add_option("--workers", machine.workers, "Loader threads for each rank")
      ->check(within(0, 1024));
  app.add_option("--seed", options.seed, "Of first weights, sample order, augmentation and dropout")
      ->check(within(0, 1e19))
      ->capture_default_str();
  app.add_option("--rank-timeout", machine.rank_timeout, "Seconds that ranks wait for a silent one")
      ->check(at_least(0.001))
      ->capture_default_str();
  app.add_option("--memory-limit", machine.memory_limit, "For each rank's tensors, such as 8GB")
      ->transform(CLI::AsSizeValue(false).description(""))
      ->type_name("SIZE");
  app.add_flag("--autotune", machine.autotune,
               "On CUDA, choose convolutions by timing; runs then do not repeat bit for bit");
  app.add_flag("!--no-graphs", machine.graphs, "On CUDA, launch each kernel by itself");
  app.add_option("--world-size", machine.cluster.machines, "GPU machines to join without mpirun")
      ->check(within(1, 4096))
      ->capture_default_str();
  app.add_option("--rank", machine.cluster.machine, "This machine's number among them, from 0")
      ->check(within(0, 4095))
      ->capture_default_str();
  app.add_option("--dist-url", machine.cluster.url, "Where machine 0 listens for the others")
      ->capture_default_str();
  app.add_flag("--profile", machine.profile, "Print where rank 0's time went, by kind of kernel");
  app.add_flag("--json", options.json, "Print one JSON object on standard output");
}

void add_start_flags(CLI::App& app, TrainingOptions& options) {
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

void add_schedule_flags(CLI::App& app, TrainingOptions& options) {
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
  add_choice<RateDecay, RateDecay>(
      app, "--lr-scheduler", schedule.decay,
      {{"poly", RateDecay::poly}, {"cos", RateDecay::cosine}, {"step", RateDecay::step}},
      "How the rate falls")
      ->default_str(std::array{"poly", "cos", "step"}[static_cast<std::size_t>(schedule.decay)]);
  app.add_option("--lr-step", options.rate_step_epochs, "step: epochs between drops to a tenth")
      ->check(within(1, 1e6));
  app.add_option("--min-lr", schedule.minimum, "Where the fall ends")->check(at_least(0));
  app.add_option("--warmup-epochs", options.warmup_epochs, "Over which the rate rises from 0")
      ->check(within(0, 1e6));
  app.add_option("--warmup-steps", schedule.warmup_steps, "The same in steps")
      ->check(at_least(0))
      ->excludes("--warmup-epochs");
}

void add_optimizer_flags(CLI::App& app, Learning& learning) {
  app.option_defaults()->group("Optimiser");
  add_choice<bool, bool>(app, "--optimizer", learning.adamw, {{"sgd", false}, {"adamw", true}},
                         "The update rule")
      ->default_str(learning.adamw ? "adamw" : "sgd");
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

void add_run_flags(CLI::App& app, TrainingOptions& options) {
  app.option_defaults()->group("Run");
  add_path_flag(app, "--out", options.out,
                "The run's folder (default: runs/DATASET/MODEL/BACKBONE/CHECKNAME)");
  app.add_option("--checkname", options.checkname, "The last part of that default")
      ->capture_default_str();
  app.add_flag("--overwrite", options.overwrite,
               "Replace another run in the folder, or later steps of this one");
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
  app.add_option("--val-epochs", options.val_epochs, "Epochs between validations")
      ->check(within(1, 1e6))
      ->capture_default_str();
  app.add_option("--val-steps", options.val_steps, "The same in steps")
      ->check(at_least(1))
      ->excludes("--val-epochs");
  app.add_option("--patience", options.patience, "Stop after so many validations with no new best")
      ->check(at_least(0));
}

void add_training_machine_flags(CLI::App& app, TrainingOptions& options) {
  add_machine_flags(app, options);
  app.add_flag("--recompute-blocks", options.learning.recompute_blocks,
               "Keep fewer activations, and compute them again: less memory, more time");
}

void add_legacy_flags(CLI::App& app, LegacyModes& modes) {
  app.option_defaults()->group("");
  app.add_flag("--eval", modes.eval);
  app.add_option("--export", modes.export_name);
  app.add_option("--dist-backend");
}

}  // namespace program
