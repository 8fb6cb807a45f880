#pragma once

// Kinds of flag that CLI11 lacks, or reads too leniently.

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "encoding/cli/numbers.hpp"
#include "encoding/cli/options.hpp"
#include "encoding/cli/spelling.hpp"
#include "encoding/core/shape.hpp"
#include "encoding/io/text/fields.hpp"

namespace encoding::detail::program {

/// A number within bounds. CLI11's own range lets NaN through, and prints bounds at length.
inline CLI::Validator within(double least, double most) {
  const auto check = [least, most](const std::string& word) {
    const std::optional<double> value = decimal_number(word);
    if (value && *value >= least && *value <= most) return std::string();
    return text("'", word, "' is not a number from ", least, " to ", most);
  };
  return {check, ""};
}

inline CLI::Validator at_least(double least) { return within(least, 1e12); }

/// One of the words, in any case; it refuses others with the nearest. The help lists the words if
/// there are few. For `Option::transform`.
inline CLI::Validator one_of(const std::vector<std::string>& words) {
  const auto check = [words](std::string& word) {
    const std::string lower = lower_case(word);
    if (std::ranges::count(words, lower) == 0) {
      return "'" + word + "' is unknown" + suggestion(word, words, ".") + " It takes " +
             CLI::detail::join(words, ", ");
    }
    word = lower;
    return std::string();
  };
  return {check, words.size() > 7 ? "" : '{' + CLI::detail::join(words, ",") + '}'};
}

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

inline CLI::Option* add_switch(CLI::App& app, const std::string& name, std::optional<bool>& target,
                               const std::string& help) {
  return app.add_flag_function(
                name, [&target](std::int64_t count) { target = count > 0; }, help)
      ->take_last();
}

/// Takes the text whole: CLI11's own conversion to a path can stop at a space.
inline CLI::Option* add_path_flag(CLI::App& app, const std::string& name,
                                  std::filesystem::path& path, const std::string& help) {
  const auto set = [&path](const std::string& text) { path = text; };
  return app.add_option_function<std::string>(name, set, help)->type_name("PATH");
}

/// Takes 480, or 768x512 with the width first.
inline CLI::Option* add_size_flag(CLI::App& app, const std::string& name, Size& size,
                                  const std::string& help) {
  const auto set = [&size, name](const std::string& text) {
    const auto sides = split(text, "xX");
    size = {parse_number(sides.back()).value_or(0), parse_number(sides.front()).value_or(0)};
    if (sides.size() > 2 || size.height < 1 || size.width < 1 ||
        std::max(size.height, size.width) > 1'000'000) {
      throw CLI::ValidationError(
          name,
          "'" + text + "' is no size; write 480, or WIDTHxHEIGHT, with sides of 1 to 1000000");
    }
  };
  return app.add_option_function<std::string>(name, set, help)
      ->type_name("N|WxH")
      ->default_str(text(size));
}

inline bool is_path(const CLI::Option& option) { return option.get_type_name().ends_with("PATH"); }

/// All spellings of the flags that the help lists.
inline std::vector<std::string> flag_names(const CLI::App& command) {
  std::vector<std::string> names;
  for (const CLI::Option* const option : command.get_options()) {
    if (option->get_group().empty()) continue;
    for (const std::string& name : option->get_lnames()) names.push_back("--" + name);
  }
  return names;
}

inline std::vector<std::string> command_names(const CLI::App& program) {
  std::vector<std::string> names;
  for (const CLI::App* const command : program.get_subcommands(nullptr)) {
    names.push_back(command->get_name());
  }
  return names;
}

/// Gives the command the flags from a file, but for those that it has, or has an alternative to.
inline void supply_flags(CLI::App& command, const Flags& flags, const std::string& file) {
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
      refuse(file, ": ", error.what());
    }
  }
}

}  // namespace encoding::detail::program
