#pragma once

// A command's flags to and from a TOML file, where `--batch-size 8` is `batch-size = 8`. CLI11 2.1
// has a reader too, but it ends a quoted value at a '#', and serves no subcommand.

#include <toml++/toml.h>
#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <optional>
#include <string>
#include <vector>

#include "encoding/cli/flag_kinds.hpp"
#include "encoding/cli/output.hpp"
#include "encoding/io/file_bytes.hpp"
#include "encoding/io/text_lines.hpp"
#include "encoding/io/weights/run_flags.hpp"

namespace encoding::detail::program {

inline bool is_switch(const CLI::Option& option) { return option.get_items_expected_max() == 0; }

inline toml::table parse_toml(const std::string& content) {
  try {
    return toml::parse(content);
  } catch (const toml::parse_error& error) {
    refuse("line ", error.source().begin.line, ": ", error.description(),
           R"(; write lines such as epochs = 20, model = "fcn" and out = 'C:\run')");
  }
}

/// A single value, as it would be typed after its flag.
inline std::string typed_word(const toml::node& node, const CLI::Option& option,
                              const std::string& key) {
  if (is_switch(option)) {
    require(node.is_boolean(), "it takes true or false");
    return option.get_flag_value(key, node.as_boolean()->get() ? "true" : "false");
  }
  if (node.is_integer()) return std::to_string(node.as_integer()->get());
  if (node.is_floating_point()) {
    std::array<char, 400> digits{};  // The shortest that read back the same, with no exponent.
    return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(),
                                         node.as_floating_point()->get(), std::chars_format::fixed)
                               .ptr};
  }
  require(node.is_string(), "it takes a number, or text in quotes");
  const std::string word = from_stored_text(node.as_string()->get());
  const char* const home = std::getenv("HOME");
  const bool is_at_home = is_path(option) && word.starts_with("~/") && home != nullptr;
  return is_at_home ? home + word.substr(1) : word;
}

inline std::vector<std::string> typed_words(const toml::node& node, const CLI::Option& option,
                                            const std::string& key) {
  std::vector<std::string> words;
  if (node.is_array() && !is_switch(option)) {
    for (const toml::node& item : *node.as_array()) words.push_back(typed_word(item, option, key));
    require(!words.empty(), "its list is empty");
  } else {
    words.push_back(typed_word(node, option, key));
  }
  const int most = option.get_items_expected_max();
  if (most <= 1) return {CLI::detail::join(words, ",")};  // as --class-weights takes its list
  require(std::ssize(words) >= option.get_items_expected_min() && std::ssize(words) <= most,
          "it takes a list of ", option.get_items_expected_min(), " values, not ", words.size());
  return words;
}

/// Adds the table's flags. Sections are named after commands, and this command's has the last word.
inline void read_table(const toml::table& table, const CLI::App& command, Flags& flags) {
  std::vector<std::string> keys;
  for (const std::string& name : flag_names(command)) {
    if (name != "--help" && name != "--config") keys.push_back(name.substr(2));
  }
  const std::vector<std::string> commands = command_names(*command.get_parent());
  for (const auto& [name, node] : table) {
    std::string key(name.str());
    const std::string place = text("line ", name.source().begin.line, ": ");
    if (node.is_table()) {
      require(std::ranges::count(commands, key) > 0, place, "[", key, "] is no command",
              suggestion(key, commands, "; write its keys above all sections"));
      continue;
    }
    std::ranges::replace(key, '_', '-');
    if (std::ranges::count(keys, key) == 0) {
      refuse(place, command.get_name(), " has no option '", name.str(), "'",
             suggestion(key, keys, "; see --help"));
    }
    const CLI::Option& option = *command.get_option("--" + key);
    try {
      flags[option.get_name()] = typed_words(node, option, key);
    } catch (const InputError& error) {
      refuse(place, name.str(), ": ", error.what());
    }
  }
  if (const toml::table* const own = table[command.get_name()].as_table()) {
    read_table(*own, command, flags);
  }
}

inline std::string toml_value(const std::string& word, const CLI::Option& option) {
  if (is_switch(option)) {
    const std::string own = option.get_flag_value(option.get_lnames().front(), word);
    return CLI::detail::to_flag_value(own) > 0 ? "true" : "false";
  }
  const std::optional<Index> whole = parse_number(word);
  const Json number = Json::parse(word, nullptr, /*allow_exceptions=*/false);
  const bool is_number =
      whole ? std::to_string(*whole) == word
            : number.is_number_float() && option.get_type_name().find("FLOAT") != std::string::npos;
  if (is_number) return word;
  // A string of JSON is one of TOML too, but for the character DEL.
  return CLI::detail::find_and_replace(Json(to_stored_text(word)).dump(), "\x7F", "\\u007F");
}

/// Adds --config. It must be the command's first flag, because the others' checks wait for it.
/// `flags` gets those of the file.
inline void add_config_flag(CLI::App& command, Flags& flags) {
  const auto read = [&command, &flags](const std::string& file) {
    const std::string content = decode_text(file_bytes(file));
    naming_file(file, [&] { read_table(parse_toml(content), command, flags); });
    supply_flags(command, flags, file);
  };
  command
      .add_option_function<std::string>(
          "--config", read, "A TOML file of lines such as seed = 2; flags given here override it")
      ->type_name("PATH")
      ->configurable(false)
      ->take_last();
}

/// The lines of a file that gives the command these flags.
inline std::string config_lines(const CLI::App& command, const Flags& flags) {
  std::string lines;
  for (const CLI::Option* const option : command.get_options()) {
    const auto found = flags.find(option->get_name());
    if (found == flags.end() || found->second.empty()) continue;
    // Of a flag that was given twice, the last counts.
    const Index count =
        std::clamp<Index>(option->get_items_expected_max(), 1, std::ssize(found->second));
    std::vector<std::string> values(found->second.end() - count, found->second.end());
    for (std::string& value : values) value = toml_value(value, *option);
    const std::string joined = CLI::detail::join(values, ", ");
    lines += found->first.substr(2) + " = " + (count > 1 ? '[' + joined + ']' : joined) + '\n';
  }
  return lines;
}

}  // namespace encoding::detail::program
