#include "common/command_line.hpp"

#include <algorithm>
#include <array>
#include <csignal>
#include <iostream>
#include <set>
#include <span>
#include <vector>

#include "common/config_file.hpp"
#include "common/flags.hpp"
#include "common/idle_flags.hpp"
#include "common/numbers.hpp"
#include "common/spelling.hpp"
#include "encoding/io/standard_streams.hpp"
#include "encoding/train/checkpoint.hpp"
#include "encoding/train/run_flags.hpp"

namespace program {
namespace {

/// How a run began. Its checkpoints keep them for its config file; resuming has no use for them.
constexpr std::array start_flags{"--weights", "--pretrained", "--start-epoch", "--batch-size",
                                 "--ranks"};
/// They belong to one call of the program, and not to the run.
constexpr std::array call_flags{"--config",    "--resume",    "--ft",   "--out",
                                "--checkname", "--overwrite", "--json", "--profile"};

bool is_among(const std::string& name, std::span<const char* const> names) {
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
      if (value.empty() || (may_be_on_hub && !fs::exists(value, ignored))) continue;
      // After a link to a folder, ".." leads elsewhere than the path's words suggest.
      const bool climbs = std::ranges::count(fs::path(value), fs::path("..")) > 0;
      value = climbs ? fs::weakly_canonical(fs::absolute(value))
                     : fs::absolute(value).lexically_normal();
    }
  }
  return flags;
}

/// Whether a flag may differ between the ranks of a job, which may be on unlike machines.
bool is_local(const CLI::Option& option) {
  const bool is_shared = option.check_name("--seed") || option.check_name("--precision");
  return is_path(option) || (option.get_group() == "Machine" && !is_shared);
}

/// Whether a run's config file has the flag as its latest call did.
bool is_saved(const CLI::Option& option) {
  const std::string name = option.get_name();
  return !option.get_group().empty() && !is_among(name, start_flags) && !is_among(name, call_flags);
}

/// Whether a run that resumes gets the flag again.
bool is_restored(const CLI::Option& option) {
  constexpr std::array passing{"--max-steps", "--no-val", "--no-check"};
  return is_saved(option) && !is_among(option.get_name(), passing) &&
         (option.get_group() != "Machine" || !is_local(option));
}

std::set<std::string> given_names(const CLI::App& command) {
  std::set<std::string> names;
  for (const CLI::Option* const option : command.get_options()) {
    if (option->count() == 0) continue;
    for (const std::string& name : option->get_lnames()) names.insert("--" + name);
  }
  return names;
}

std::vector<std::filesystem::path> named_files(const CLI::App& command) {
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
Flags recorded_flags(const CLI::App& command, const std::filesystem::path& checkpoint) {
  const Metadata metadata = detail::peek_metadata(checkpoint);
  Flags flags = detail::flags_in(checkpoint, metadata);
  if (detail::format_of(checkpoint, metadata) > 1) return flags;
  for (auto& [name, values] : flags) {
    const CLI::Option* const option = command.get_option_no_throw(name);
    if (option == nullptr) continue;
    for (std::string& value : values) value = from_c_literal(*option, value);
  }
  return flags;
}

/// A mistyped flag comes first, since it may be why another is missing.
void require_known_flags(const CLI::App& command) {
  for (const std::string& word : command.remaining()) {
    if (!word.starts_with('-') || word == "--" || detail::parse_number<double>(word)) continue;
    const std::string name = word.substr(0, word.find('='));
    detail::refuse(command.get_name(), " has no flag ", name,
                   suggestion(name, flag_names(command), "; see --help"));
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
  CLI::App& command = *app_.add_subcommand(name, summary)->footer(examples);
  add_config_flag(command);
  return command;
}

CLI::App& CommandLine::add_export_command(std::filesystem::path& out) {
  CLI::App& command =
      add_command("export", "Write an ONNX model, or weights that PyTorch loads",
                  "Example:\n  " + app_.get_name() +
                      " export --weights run/checkpoint.safetensors --out model.onnx");
  add_path_flag(command, "--out", out, "An .onnx, .pth or .safetensors file")->required();
  return command;
}

int CommandLine::run(int count, char** arguments) {
  std::signal(SIGXFSZ, SIG_IGN);  // A file over the size limit is then an error like a full disk.
  detail::reserve_standard_streams();
  try {
    require_decimal_numbers(app_);
    parse(count, arguments);
    return exit_code_;
  } catch (...) {
    return report(std::current_exception());
  }
}

void CommandLine::launch_command(const CLI::App& command, CommandOptions& options,
                                 const Command& prepare) {
  if (options.given.empty()) options.given = given_names(command);
  options.named_files = named_files(command);
  MachineOptions& machine = options.machine;
  machine.shared =
      given_flags(command, [](const CLI::Option& option) { return !is_local(option); });
  machine.shared["commands"] = {command.get_name()};
  exit_code_ = launch(machine, [&](const Process& process) -> Work {
    return [&options, work = prepare(process)](const Rank& rank) {
      notice_idle_machine_flags(options, rank);
      work(rank);
    };
  });
}

void CommandLine::parse(int count, char** arguments) {
  try {
    app_.parse(count, arguments);
  } catch (const CLI::Success& request) {
    exit_code_ = app_.exit(request);
  } catch (const CLI::ParseError& error) {
    if (count == 1) std::cerr << app_.help();
    for (const CLI::App* const command : app_.get_subcommands()) require_known_flags(*command);
    detail::require(count > 1 && app_.get_subcommands().empty(), error.what(), "; see --help");
    const std::vector<std::string> names = command_names(app_);
    detail::refuse("'", arguments[1], "' is no command", suggestion(arguments[1], names, "."),
                   " There are ", CLI::detail::join(names, ", "));
  }
}

void carry_flags_over(CLI::App& command, TrainingOptions& options) {
  options.given = given_names(command);
  Flags start;
  if (!options.resume.empty() && !options.fine_tune) {
    Flags restored = start = recorded_flags(command, options.resume);
    std::erase_if(restored, [&](const auto& flag) {
      const CLI::Option* const option = command.get_option_no_throw(flag.first);
      return option == nullptr || !is_restored(*option);
    });
    supply_flags(command, restored, options.resume);
  } else {
    start = given_flags(command, [](const CLI::Option& /*option*/) { return true; });
    if (start.contains("--resume")) start["--weights"] = start["--resume"];
  }
  std::erase_if(start, [](const auto& flag) { return !is_among(flag.first, start_flags); });
  options.recorded = given_flags(command, is_restored);
  options.recorded.insert(start.begin(), start.end());

  Flags saved = given_flags(command, is_saved);
  saved.merge(start);
  // In a file it would override a later --device.
  if (saved.erase("--no-cuda") > 0) saved["--device"] = {options.machine.device};
  options.config = config_lines(command, saved);
}

}  // namespace program
