#pragma once

// Kinds of flag, and the flags that all programs share.

#include <CLI/CLI.hpp>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/options.hpp"
#include "encoding/core/shape.hpp"

namespace program {

/// A number within bounds. CLI11's own range lets NaN through, and prints bounds at length.
CLI::Validator within(double least, double most);
CLI::Validator at_least(double least);

/// One of the words, in any case; it refuses others with the nearest. The help lists the words if
/// there are few. For `Option::transform`.
CLI::Validator one_of(const std::vector<std::string>& words);

/// The value that goes with one of a few words.
template <class Target, class Value>
CLI::Option* add_choice(CLI::App& app, const std::string& name, Target& target,
                        const std::map<std::string, Value>& choices, const std::string& help) {
  std::vector<std::string> words;
  words.reserve(choices.size());
  for (const auto& choice : choices) words.push_back(choice.first);
  const auto set = [&target, choices](const std::string& word) { target = choices.at(word); };
  return app.add_option_function<std::string>(name, set, help)->transform(one_of(words));
}

CLI::Option* add_switch(CLI::App& app, const std::string& name, std::optional<bool>& target,
                        const std::string& help);
/// Takes the text whole: CLI11's own conversion to a path can stop at a space.
CLI::Option* add_path_flag(CLI::App& app, const std::string& name, std::filesystem::path& path,
                           const std::string& help);
/// Takes 480, or 768x512 with the width first.
CLI::Option* add_size_flag(CLI::App& app, const std::string& name, Size& size,
                           const std::string& help);

bool is_path(const CLI::Option& option);
/// All spellings of the flags that the help lists.
std::vector<std::string> flag_names(const CLI::App& command);
std::vector<std::string> command_names(const CLI::App& program);
/// Gives the command the flags from a file, but for those that it has, or has an alternative to.
void supply_flags(CLI::App& command, const Flags& flags, const std::string& file);

/// --weights, which begins the group "Model".
void add_weights_flag(CLI::App& app, CommandOptions& options);
/// --rectify and --rectify-avg.
void add_rectify_flags(CLI::App& app, std::optional<bool>& rectify, std::optional<bool>& average);
/// --split of `eval`.
void add_split_flag(CLI::App& app, std::string& split);
/// For every command that writes through `Outputs`.
void add_overwrite_flag(CLI::App& app, bool& overwrite);
/// --device, --ranks, --seed, --json and their like.
void add_machine_flags(CLI::App& app, CommandOptions& options);

// The groups of `train`. Their defaults are what the options hold, and a flag that is added next
// joins the group.

/// Comes after `add_weights_flag`.
void add_start_flags(CLI::App& app, TrainingOptions& options);
void add_run_flags(CLI::App& app, TrainingOptions& options);
void add_schedule_flags(CLI::App& app, TrainingOptions& options);
void add_optimizer_flags(CLI::App& app, Learning& learning);
/// `add_machine_flags`, and --recompute-blocks.
void add_training_machine_flags(CLI::App& app, TrainingOptions& options);

/// What PyTorch-Encoding's train_dist can do in place of training.
struct LegacyModes {
  bool eval = false;
  std::string export_name;  ///< of a .pth file, without that ending

  [[nodiscard]] bool any() const { return eval || !export_name.empty(); }
};
/// So that its command lines carry over. The help leaves them out.
void add_legacy_flags(CLI::App& app, LegacyModes& modes);

}  // namespace program
