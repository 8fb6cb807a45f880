#pragma once

// The flags that several commands share.

#include <CLI/CLI.hpp>
#include <cmath>
#include <cstdlib>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <type_traits>

#include "encoding/models/zoo.hpp"
#include "segment/data_flags.hpp"
#include "segment/options.hpp"

namespace segment {

/// A number within bounds. CLI11's own range lets NaN through, and prints bounds at length.
inline CLI::Validator within(double least, double most) {
  const auto check = [least, most](const std::string& word) {
    char* end = nullptr;
    const double value = std::strtod(word.c_str(), &end);
    if (!word.empty() && *end == '\0' && value >= least && value <= most) return std::string();
    return detail::text("'", word, "' is not a number from ", least, " to ", most);
  };
  return {check, ""};
}
inline CLI::Validator at_least(double least) { return within(least, 1e12); }

/// One of a few words, in any case.
template <class Target, class Value>
CLI::Option* add_choice(CLI::App& app, const std::string& name, Target& target,
                        const std::map<std::string, Value>& choices, const std::string& help) {
  std::vector<std::string> words;
  words.reserve(choices.size());
  for (const auto& choice : choices) words.push_back(choice.first);
  const auto set = [&target, choices](const std::string& word) { target = choices.at(word); };
  return app.add_option_function<std::string>(name, set, help)
      ->transform(CLI::IsMember(words, CLI::ignore_case));
}

inline CLI::Option* add_switch(CLI::App& app, const std::string& name, std::optional<bool>& target,
                               const std::string& help) {
  return app.add_flag_function(name, [&target](std::int64_t count) { target = count > 0; }, help);
}

inline void add_machine_flags(CLI::App& app, CommandOptions& options) {
  MachineOptions& machine = options.machine;
  app.option_defaults()->group("Machine");
  app.add_option("--device", machine.device, "Where to compute")
      ->transform(CLI::IsMember({"auto", "cpu", "cuda"}, CLI::ignore_case))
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

inline void add_model_flags(CLI::App& app, ModelOptions& options) {
  app.option_defaults()->group("Model");
  app.add_option("--weights,--verify", options.weights,
                 "A .safetensors or .pth file, a checkpoint, or a name on the hub")
      ->type_name("PATH");
  app.add_option("--model", options.model,
                 detail::one_of_names(model_names()) + " (default: the weights', else encnet)");
  app.add_option(
      "--backbone", options.backbone,
      detail::one_of_names(backbone_names()) + " (default: the weights', else resnet50)");
  app.add_option("--model-zoo", options.zoo,
                 "The options of a PyTorch-Encoding model, such as deeplab_resnest50_ade");
  app.add_option("--output-stride", options.output_stride, "Default: the model's, mostly 8")
      ->check(CLI::IsMember({8, 16, 32}));
  add_switch(app, "--aux,!--no-aux", options.aux, "The auxiliary head and its loss");
  add_switch(app, "--se-loss,!--no-se-loss", options.se_loss,
             "encnet, atten: the SE head and loss");
  add_switch(app, "--lateral,!--no-lateral", options.lateral, "encnet, atten: lateral connections");
  add_switch(app, "--rectify", options.rectify, "Rectified convolutions in the backbone");
  add_switch(app, "--rectify-avg", options.rectify_avg, "Those, in their average mode");
  add_switch(app, "--align-corners,!--no-align-corners", options.align_corners,
             "How logits are resized");
}

inline void add_protocol_flags(CLI::App& app, ProtocolOptions& options) {
  app.option_defaults()->group("Protocol");
  CLI::Option* const scales =
      app.add_option("--scales", options.scales,
                     "Slide windows over the image at these multiples of the base size, as 0.5,1")
          ->delimiter(',')
          ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
          ->check(within(0.001, 100));
  app.add_flag("--flip", options.flip, "Add the logits of the mirror image");
  CLI::Option* const published =
      app.add_flag("--multi-scale", options.multi_scale, "PyTorch-Encoding's scales, with --flip");
  app.add_option("--base-size", options.base_size, "The long side at scale 1 (default: as trained)")
      ->check(within(1, 1e6));
  add_size_flag(app, "--crop-size", options.crop, "The windows' size (default: as trained)")
      ->default_str("");
  CLI::Option* const tile =
      app.add_option("--tile", options.tile, "Pass a large image through in tiles of this side")
          ->check(within(1, 1e6))
          ->excludes(scales)
          ->excludes(published);
  app.add_option("--tile-overlap", options.tile_overlap, "Default: a quarter of the tile")
      ->check(within(0, 1e6))
      ->needs(tile);
}

/// With no --dataset, a root is the user's own data; with neither, it is PyTorch-Encoding's ADE20K.
inline void settle_dataset(const CLI::App& command, const ModelOptions& model, DataOptions& data) {
  if (command.count("--dataset") > 0) return;
  if (!model.zoo.empty()) {
    data.dataset = zoo_entry(model.zoo).dataset;
  } else if (data.root.empty() || std::filesystem::exists(data.root / "ADEChallengeData2016")) {
    data.dataset = "ade20k";
  }
}

/// The flags that were given and that `wanted` accepts. Paths become absolute.
template <std::predicate<const CLI::Option&> Wanted>
Flags given_flags(const CLI::App& command, Wanted wanted) {
  Flags flags;
  for (const CLI::Option* const option : command.get_options()) {
    if (option->count() == 0 || option->get_positional() || !wanted(*option)) continue;
    std::vector<std::string>& values = flags[option->get_name()] = option->results();
    if (option->get_type_name() != "PATH") continue;
    for (std::string& value : values) {
      if (!value.empty()) value = std::filesystem::absolute(value).lexically_normal().string();
    }
  }
  return flags;
}

/// Whether a flag may differ between the ranks of a job, which may be on unlike machines.
inline bool is_local(const CLI::Option& option) {
  const bool is_shared = option.check_name("--seed") || option.check_name("--precision");
  return option.get_type_name() == "PATH" || (option.get_group() == "Machine" && !is_shared);
}

}  // namespace segment
