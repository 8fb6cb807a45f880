#pragma once

#include <algorithm>
#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

#include "encoding/cli/flag_kinds.hpp"

namespace encoding::detail::program::segment {

/// Gives a command the recipe's choices as flags, so that they are checked, saved and restored as
/// typed ones are, and notes the reason for each.
class RecipeChoices {
 public:
  /// A flag with its values. A switch has none.
  using Choice = std::pair<std::string, std::vector<std::string>>;

  explicit RecipeChoices(CLI::App& command) : command_(&command) {}

  [[nodiscard]] bool has_any(std::initializer_list<const char*> flags) const {
    return std::ranges::any_of(flags, [&](const char* flag) { return command_->count(flag) > 0; });
  }

  /// Passes over the flags that the command has, or has an alternative to.
  void choose(const std::string& topic, const std::vector<Choice>& choices,
              const std::string& reason) {
    std::string typed;
    for (const auto& [flag, values] : choices) {
      const CLI::Option& option = *command_->get_option(flag);
      if (option.count() > 0) continue;
      const std::vector<std::string> results =
          values.empty() ? std::vector{option.get_flag_value(flag.substr(2), "")} : values;
      supply_flags(*command_, {{option.get_name(), results}}, "the recipe");
      if (option.count() == 0) continue;
      chosen_[option.get_name()] = results;
      typed += ' ' + flag;
      for (const std::string& value : values) typed += ' ' + value;
    }
    if (!typed.empty()) lines_.push_back(text(topic, ':', typed, " (", reason, ')'));
  }

  [[nodiscard]] const Flags& chosen() const { return chosen_; }
  /// A line for each choice, after `indent`.
  [[nodiscard]] std::string describe(const std::string& indent) const {
    std::string all;
    for (const std::string& line : lines_) all += '\n' + indent + line;
    return all;
  }

 private:
  CLI::App* command_;
  Flags chosen_;
  std::vector<std::string> lines_;
};

}  // namespace encoding::detail::program::segment
