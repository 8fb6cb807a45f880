#pragma once

// The flags that most commands of all programs have.

#include <optional>
#include <string>

#include "encoding/cli/flag_kinds.hpp"

namespace encoding::detail::program {

/// --weights, which begins the group "Model".
inline void add_weights_flag(CLI::App& app, CommandOptions& options) {
  app.option_defaults()->group("Model");
  app.add_option("--weights,--verify", options.weights,
                 "A .safetensors or .pth file, a checkpoint, or a name on the hub")
      ->type_name("PATH");
}

/// --rectify and --rectify-avg.
inline void add_rectify_flags(CLI::App& app, std::optional<bool>& rectify,
                              std::optional<bool>& average) {
  add_switch(app, "--rectify", rectify, "Rectified convolutions in the backbone");
  add_switch(app, "--rectify-avg", average, "Those, in their average mode");
}

/// --split of `eval`.
inline void add_split_flag(CLI::App& app, std::string& split) {
  app.add_option("--split", split, "The split to score")->capture_default_str();
}

/// For every command that writes through `Outputs`.
inline void add_overwrite_flag(CLI::App& app, bool& overwrite) {
  app.add_flag("--overwrite", overwrite,
               "Replace files that are not this command's own unedited output")
      ->configurable(false);
}

inline void mark_local(MachineOptions& machine, const CLI::Option* flag) {
  machine.local_flags.insert(flag->get_name());
}

/// --device, --ranks, --seed, --json and their like.
inline void add_machine_flags(CLI::App& app, CommandOptions& options) {
  MachineOptions& machine = options.machine;
  app.option_defaults()->group("Machine");
  mark_local(machine, app.add_option("--device", machine.device, "Where to compute")
                          ->transform(one_of({"auto", "cpu", "cuda"}))
                          ->capture_default_str());
  mark_local(machine, app.add_flag_callback(
                          "--no-cuda", [&machine] { machine.device = "cpu"; }, "--device cpu"));
  mark_local(machine, app.add_option("--ranks", machine.ranks,
                                     "Default: the GPUs, else 1; under mpirun, its size")
                          ->check(within(1, 1024)));
  mark_local(machine, app.add_option("--threads", machine.threads,
                                     "For each rank (default: its share of the cores)")
                          ->check(within(1, 4096)));
  add_choice<std::optional<Precision>, Precision>(
      app, "--precision", machine.precision,
      {{"fp32", Precision::fp32}, {"tf32", Precision::tf32}, {"bf16", Precision::bf16}},
      "Default: tf32 on GPUs that have it, else fp32");
  mark_local(machine, app.add_option("--workers", machine.workers, "Loader threads for each rank")
                          ->check(within(0, 1024)));
  app.add_option("--seed", options.seed, "Of first weights, sample order, augmentation and dropout")
      ->check(within(0, 1e19))
      ->capture_default_str();
  mark_local(machine, app.add_option("--rank-timeout", machine.rank_timeout,
                                     "Seconds that ranks wait for a silent one")
                          ->check(at_least(0.001))
                          ->capture_default_str());
  mark_local(machine, app.add_option("--memory-limit", machine.memory_limit,
                                     "For each rank's tensors, such as 8GB")
                          ->transform(CLI::AsSizeValue(false).description(""))
                          ->type_name("SIZE"));
  mark_local(
      machine,
      app.add_flag("--autotune", machine.autotune,
                   "On CUDA, choose convolutions by timing; runs then do not repeat bit for bit"));
  mark_local(machine,
             app.add_flag("!--no-graphs", machine.graphs, "On CUDA, launch each kernel by itself"));
  mark_local(machine, app.add_option("--world-size", machine.cluster.machines,
                                     "GPU machines to join without mpirun")
                          ->check(within(1, 4096))
                          ->capture_default_str());
  mark_local(machine, app.add_option("--rank", machine.cluster.machine,
                                     "This machine's number among them, from 0")
                          ->check(within(0, 4095))
                          ->capture_default_str());
  mark_local(machine, app.add_option("--dist-url", machine.cluster.url,
                                     "Where machine 0 listens for the others")
                          ->capture_default_str());
  mark_local(machine, app.add_flag("--profile", machine.profile,
                                   "Print where rank 0's time went, by kind of kernel")
                          ->configurable(false));
  mark_local(machine,
             app.add_flag("--json", options.json, "Print one JSON object on standard output")
                 ->configurable(false));
}

}  // namespace encoding::detail::program
