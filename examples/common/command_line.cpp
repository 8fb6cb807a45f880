#include "common/command_line.hpp"

#include <algorithm>
#include <array>
#include <csignal>
#include <iostream>
#include <vector>

#include "common/weights.hpp"

namespace program {
namespace {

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
bool is_local(const CLI::Option& option) {
  const bool is_shared = option.check_name("--seed") || option.check_name("--precision");
  return option.get_type_name() == "PATH" || (option.get_group() == "Machine" && !is_shared);
}

/// Whether a checkpoint keeps the flag: it shapes the run, and not only this call of the program.
bool is_recorded(const CLI::Option& option) {
  constexpr std::array passing{"--weights", "--pretrained", "--resume",     "--ft",
                               "--out",     "--checkname",  "--overwrite",  "--max-steps",
                               "--no-val",  "--no-check",   "--batch-size", "--start-epoch"};
  const auto is_it = [&](const char* name) { return option.check_name(name); };
  if (option.get_group().empty() || std::ranges::any_of(passing, is_it)) return false;
  return option.get_group() != "Machine" || !is_local(option);
}

/// Gives the command the recorded flags, but for those that it has, or has an alternative to.
void restore_flags(CLI::App& command, const Flags& recorded) {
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

}  // namespace

CommandLine::CommandLine(const std::string& name, const std::string& summary,
                         const std::string& examples)
    : app_(summary, name) {
  app_.require_subcommand(1);
  app_.set_version_flag("--version", ENCODING_VERSION);
  app_.option_defaults()->take_last();
  app_.footer(examples);
}

CLI::App& CommandLine::add_command(const std::string& name, const std::string& summary,
                                   const std::string& examples) {
  return *app_.add_subcommand(name, summary)->footer(examples);
}

int CommandLine::run(int count, char** arguments) {
  std::signal(SIGXFSZ, SIG_IGN);  // A file over the size limit is then an error like a full disk.
  try {
    parse(count, arguments);
    return exit_code_;
  } catch (...) {
    return report(std::current_exception());
  }
}

void CommandLine::start(const CLI::App& command, MachineOptions& machine, const Command& work) {
  machine.shared =
      given_flags(command, [](const CLI::Option& option) { return !is_local(option); });
  machine.shared["commands"] = {command.get_name()};
  exit_code_ = launch(machine, work);
}

void CommandLine::parse(int count, char** arguments) {
  try {
    app_.parse(count, arguments);
  } catch (const CLI::Success& request) {
    exit_code_ = app_.exit(request);
  } catch (const CLI::ParseError& error) {
    if (count == 1) std::cerr << app_.help();
    detail::require(count > 1 && app_.get_subcommands().empty(), error.what(), "; see --help");
    const std::vector<CLI::App*> commands = app_.get_subcommands([](CLI::App*) { return true; });
    std::string names;
    for (const CLI::App* const command : commands) {
      if (!names.empty()) names += command == commands.back() ? " and " : ", ";
      names += command->get_name();
    }
    detail::refuse("'", arguments[1], "' is no command; there are ", names);
  }
}

void carry_flags_over(CLI::App& command, TrainingOptions& options) {
  if (!options.resume.empty() && !options.fine_tune) {
    restore_flags(command, recorded_flags(options.resume));
  }
  options.recorded = given_flags(command, is_recorded);
}

}  // namespace program
