#pragma once

// Which flags a run records in its checkpoint and its config file, and gets back when it resumes.

#include <algorithm>
#include <array>
#include <concepts>
#include <filesystem>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "encoding/cli/config_file.hpp"
#include "encoding/train/checkpoint.hpp"

namespace encoding::detail::program {

/// How a run began. Its checkpoints keep them for its config file; resuming has no use for them.
inline constexpr std::array start_flags{"--weights", "--pretrained", "--start-epoch",
                                        "--batch-size", "--ranks"};
inline bool is_among(const std::string& name, std::span<const char* const> names) {
  return std::ranges::find(names, name) != names.end();
}

/// The flags that were given and that `wanted` accepts. Paths become absolute.
template <std::predicate<const CLI::Option&> Wanted>
Flags given_flags(const CLI::App& command, Wanted wanted) {
  namespace fs = std::filesystem;
  Flags flags;
  for (const CLI::Option* const option : command.get_options()) {
    if (option->count() == 0 || option->get_positional() || !wanted(*option)) continue;
    std::vector<std::string>& values = flags[option->get_name()] = option->results();
    if (option->get_type_name() != "PATH") continue;
    const bool may_be_on_hub =
        option->check_name("--weights") || option->check_name("--pretrained");
    for (std::string& value : values) {
      std::error_code ignored;
      if (value.empty() || (may_be_on_hub && !fs::is_regular_file(value, ignored))) continue;
      // After a link to a folder, ".." leads elsewhere than the path's words suggest.
      const bool climbs = std::ranges::count(fs::path(value), fs::path("..")) > 0;
      value = climbs ? fs::weakly_canonical(fs::absolute(value))
                     : fs::absolute(value).lexically_normal();
    }
  }
  return flags;
}

/// Whether a flag may differ between the ranks of a job, which may be on unlike machines.
inline bool is_local(const CLI::Option& option, const MachineOptions& machine) {
  return is_path(option) || machine.local_flags.contains(option.get_name());
}

/// Whether a run's config file has the flag as its latest call did.
inline bool is_saved(const CLI::Option& option) {
  return option.get_configurable() && !is_among(option.get_name(), start_flags);
}

/// Whether a run that resumes gets the flag again.
inline bool is_restored(const CLI::Option& option, const MachineOptions& machine) {
  constexpr std::array for_one_stretch{"--max-steps", "--no-val", "--no-check"};
  return is_saved(option) && !is_among(option.get_name(), for_one_stretch) &&
         !machine.local_flags.contains(option.get_name());
}

inline std::set<std::string> given_names(const CLI::App& command) {
  std::set<std::string> names;
  for (const CLI::Option* const option : command.get_options()) {
    if (option->count() == 0) continue;
    for (const std::string& name : option->get_lnames()) names.insert("--" + name);
  }
  return names;
}

inline std::vector<std::filesystem::path> named_files(const CLI::App& command) {
  std::vector<std::filesystem::path> files;
  const auto is_read = [](const CLI::Option& flag) {
    return is_path(flag) && !flag.check_name("--out");
  };
  for (const auto& [name, values] : given_flags(command, is_read)) {
    std::error_code absent;
    if (std::filesystem::is_regular_file(values.back(), absent)) files.emplace_back(values.back());
  }
  return files;
}

/// The flags that a checkpoint records, without reading its tensors.
inline Flags recorded_flags(const CLI::App& command, const std::filesystem::path& checkpoint) {
  const Metadata metadata = peek_metadata(checkpoint);
  Flags flags = flags_in(checkpoint, metadata);
  if (format_of(checkpoint, metadata) > 1) return flags;
  for (auto& [name, values] : flags) {
    const CLI::Option* const option = command.get_option_no_throw(name);
    if (option == nullptr) continue;
    for (std::string& value : values) value = from_c_literal(*option, value);
  }
  return flags;
}

/// Notes the flags that a run's checkpoints and its config file are to keep. `resumed` are those of
/// the run that it continues, if any.
inline void record_flags(const CLI::App& command, TrainCommand& options,
                         const std::optional<Flags>& resumed = {}) {
  Flags start =
      resumed.value_or(given_flags(command, [](const CLI::Option& /*option*/) { return true; }));
  if (!resumed && start.contains("--resume")) start["--weights"] = start["--resume"];
  std::erase_if(start, [](const auto& flag) { return !is_among(flag.first, start_flags); });
  options.recorded = given_flags(
      command, [&](const CLI::Option& flag) { return is_restored(flag, options.machine); });
  options.recorded.insert(start.begin(), start.end());

  Flags saved = given_flags(command, is_saved);
  saved.merge(start);
  // In a file it would override a later --device.
  if (saved.erase("--no-cuda") > 0) saved["--device"] = {options.machine.device};
  options.config = config_lines(command, saved);
}

/// Comes first in the callback of `train`. It gives the command the flags of the run that it
/// resumes, and records them.
inline void carry_flags_over(CLI::App& command, TrainCommand& options) {
  options.given = given_names(command);
  if (options.training.resume.empty() || options.training.fine_tune) {
    return record_flags(command, options);
  }
  const Flags resumed = recorded_flags(command, options.training.resume);
  Flags restored = resumed;
  std::erase_if(restored, [&](const auto& flag) {
    const CLI::Option* const option = command.get_option_no_throw(flag.first);
    return option == nullptr || !is_restored(*option, options.machine);
  });
  // A checkpoint has this flag only if the recipe found nothing to validate on.
  if (resumed.contains("--no-val")) restored["--no-val"] = resumed.at("--no-val");
  supply_flags(command, restored, options.training.resume);
  record_flags(command, options, resumed);
  if (resumed.contains("--no-val")) options.recorded["--no-val"] = resumed.at("--no-val");
}

}  // namespace encoding::detail::program
