#pragma once

// From a program's arguments to its exit code.

#include <CLI/CLI.hpp>
#include <concepts>
#include <filesystem>
#include <string>

#include "common/launch.hpp"

namespace program {

/// Comes first in the callback of `train`. It gives the command the flags of the run that it
/// resumes, and notes those that its checkpoints and its config file are to keep.
void carry_flags_over(CLI::App& command, TrainingOptions& options);

class CommandLine {
 public:
  CommandLine(const std::string& name, const std::string& summary, const std::string& examples);

  /// It has --config.
  CLI::App& add_command(const std::string& name, const std::string& summary,
                        const std::string& examples);
  /// With its --out.
  CLI::App& add_export_command(std::filesystem::path& out);

  /// For a command's callback: runs `prepare` in each process, and its result on each rank.
  template <std::derived_from<CommandOptions> Options>
  void start(const CLI::App& command, Options& options,
             Work (*prepare)(const Options&, const Process&)) {
    launch_command(command, options,
                   [&](const Process& process) { return prepare(options, process); });
  }

  /// Sets the callback of a command that has nothing to settle before it starts.
  template <std::derived_from<CommandOptions> Options>
  void start_on_call(CLI::App& command, Options& options,
                     Work (*prepare)(const Options&, const Process&)) {
    command.callback([this, &command, &options, prepare] {
      if constexpr (std::derived_from<Options, TrainingOptions>) carry_flags_over(command, options);
      start(command, options, prepare);
    });
  }

  /// Runs the command that the arguments name, prints any error, and returns the exit code.
  int run(int count, char** arguments);

 private:
  void launch_command(const CLI::App& command, CommandOptions& options, const Command& prepare);
  void parse(int count, char** arguments);

  CLI::App app_;
  int exit_code_ = 0;
};

}  // namespace program
