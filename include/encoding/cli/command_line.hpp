#pragma once

// From a program's arguments to its exit code.

#include <concepts>
#include <csignal>
#include <exception>
#include <filesystem>
#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include "encoding/cli/flag_spelling.hpp"
#include "encoding/cli/idle_flags.hpp"
#include "encoding/cli/recorded_flags.hpp"
#include "encoding/core/version.hpp"
#include "encoding/io/standard_streams.hpp"

namespace encoding::detail::program {

/// A mistyped flag comes first, since it may be why another is missing.
inline void require_known_flags(const CLI::App& command) {
  for (const std::string& word : command.remaining()) {
    if (!word.starts_with('-') || word == "--" || parse_number<double>(word)) continue;
    const std::string name = word.substr(0, word.find('='));
    refuse(command.get_name(), " has no flag ", name,
           suggestion(name, flag_names(command), "; see --help"));
  }
}

class CommandLine {
 public:
  /// The help's examples call the program `usual_name`, and show the name that it has in their
  /// place.
  CommandLine(std::string usual_name, const std::string& summary, std::string examples,
              ProgramBackends backends)
      : app_(summary), usual_name_(std::move(usual_name)), backends_(std::move(backends)) {
    require(!backends_.empty(), "a program needs a back end to run on");
    app_.require_subcommand(1);
    app_.set_version_flag("--version", version);
    app_.option_defaults()->take_last();
    show_examples(app_, std::move(examples));
  }

  [[nodiscard]] const ModelCatalog& catalog() const { return backends_.front().catalog; }

  /// The flags of the call's config file, also those that the command line overrides.
  [[nodiscard]] const Flags& configured() const { return configured_; }

  /// It has --config.
  CLI::App& add_command(const std::string& name, const std::string& summary, std::string examples) {
    CLI::App& command = *app_.add_subcommand(name, summary);
    show_examples(command, std::move(examples));
    add_config_flag(command, configured_);
    return command;
  }

  /// With its --out.
  CLI::App& add_export_command(std::filesystem::path& out) {
    CLI::App& command =
        add_command("export", "Write an ONNX model, or weights that PyTorch loads",
                    "Example:\n  " + usual_name_ +
                        " export --weights run/checkpoint.safetensors --out model.onnx");
    add_path_flag(command, "--out", out, "An .onnx, .pth or .safetensors file")->required();
    return command;
  }

  /// For a command's callback: runs `prepare` in each process, and its result on each rank.
  template <std::derived_from<CommandOptions> Options,
            std::invocable<Options&, const ProgramProcess&> Prepare>
  void start(const CLI::App& command, Options& options, const Prepare& prepare) {
    launch_command(command, options,
                   [&](const ProgramProcess& process) { return prepare(options, process); });
  }

  /// Sets the callback of a command that has nothing to settle before it starts.
  template <std::derived_from<CommandOptions> Options>
  void start_on_call(CLI::App& command, Options& options,
                     Work (*prepare)(const Options&, const ProgramProcess&)) {
    command.callback([this, &command, &options, prepare] {
      if constexpr (std::derived_from<Options, TrainCommand>) carry_flags_over(command, options);
      start(command, options, prepare);
    });
  }

  /// Runs the command that the arguments name, prints any error, and returns the exit code.
  int run(int count, char** arguments) {
    std::signal(SIGXFSZ, SIG_IGN);  // A file over the size limit is then an error like a full disk.
    reserve_standard_streams();
    option_speller = with_flags_for_fields;
    app_.name(count > 0 ? std::filesystem::path(arguments[0]).filename().string() : usual_name_);
    try {
      require_decimal_numbers(app_);
      parse(count, arguments);
      return exit_code_;
    } catch (...) {
      return report(std::current_exception());
    }
  }

 private:
  void show_examples(CLI::App& command, std::string examples) {
    command.footer([this, examples = std::move(examples)] {
      return CLI::detail::find_and_replace(examples, usual_name_, app_.get_name());
    });
  }

  void launch_command(const CLI::App& command, CommandOptions& options, const Command& prepare) {
    if (options.given.empty()) options.given = given_names(command);
    options.named_files = named_files(command);
    MachineOptions& machine = options.machine;
    machine.shared =
        given_flags(command, [&](const CLI::Option& option) { return !is_local(option, machine); });
    machine.shared["commands"] = {command.get_name()};
    exit_code_ = launch(machine, backends_, [&](const ProgramProcess& process) -> Work {
      return [&options, work = prepare(process)](const DeviceRank& rank) {
        notice_idle_machine_flags(options, rank);
        work(rank);
      };
    });
  }

  void parse(int count, char** arguments) {
    try {
      app_.parse(count, arguments);
    } catch (const CLI::Success& request) {
      exit_code_ = app_.exit(request);
    } catch (const CLI::ParseError& error) {
      if (count == 1) std::cerr << app_.help();
      for (const CLI::App* const command : app_.get_subcommands()) require_known_flags(*command);
      require(count > 1 && app_.get_subcommands().empty(), error.what(), "; see --help");
      const std::vector<std::string> names = command_names(app_);
      refuse("'", arguments[1], "' is no command", suggestion(arguments[1], names, "."),
             " There are ", CLI::detail::join(names, ", "));
    }
  }

  CLI::App app_;
  std::string usual_name_;
  ProgramBackends backends_;
  Flags configured_;
  int exit_code_ = 0;
};

}  // namespace encoding::detail::program
