#pragma once

// Numbers in flags are decimal and finite. CLI11 alone reads 010 as eight, and takes nan and 0x10.

#include <CLI/CLI.hpp>
#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

#include "encoding/core/error.hpp"

namespace encoding::detail::program {

/// None unless the whole word is a decimal number that fp32 can hold.
inline std::optional<double> decimal_number(std::string_view word) {
  if (word.starts_with('+')) word.remove_prefix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
  const bool is_whole_word = error == std::errc() && end == word.data() + word.size();
  if (is_whole_word && std::abs(value) <= std::numeric_limits<float>::max()) return value;
  return std::nullopt;
}

inline bool has_type(const CLI::Option& option, std::string_view name) {
  const std::string type = option.get_type_name();
  return type.substr(0, type.find(':')).find(name) != std::string::npos;
}

inline void drop_leading_zeros(std::string& word) {
  const std::size_t first = word.starts_with('-') || word.starts_with('+') ? 1 : 0;
  const std::size_t end = std::min(word.find_first_not_of("0123456789", first), word.size());
  if (end > first) word.erase(first, std::min(word.find_first_not_of('0', first), end - 1) - first);
}

inline std::string check_whole(std::string& word) {
  if (!decimal_number(word) || word.find_first_of(".eE") != std::string::npos) {
    return "'" + word + "' is not a whole decimal number";
  }
  drop_leading_zeros(word);
  return "";
}

inline std::string check_real(const std::string& word) {
  return decimal_number(word) ? "" : "'" + word + "' is not a finite decimal number";
}

/// Such as 8GB.
inline std::string check_bytes(std::string& word) {
  if (word.starts_with('-') || word.find_first_of("xX") != std::string::npos) {
    return "'" + word + "' is no size; write it as in 8GB";
  }
  drop_leading_zeros(word);
  return "";
}

/// Makes every numeric flag of every command take such numbers alone.
inline void require_decimal_numbers(CLI::App& program) {
  for (CLI::App* const command : program.get_subcommands(std::function<bool(CLI::App*)>())) {
    for (CLI::Option* const option : command->get_options()) {
      if (option->get_items_expected_max() == 0) continue;  // A switch.
      if (has_type(*option, "FLOAT")) {
        option->transform(CLI::Validator(check_real, ""));
      } else if (has_type(*option, "INT")) {
        option->transform(CLI::Validator(check_whole, ""));
      } else if (has_type(*option, "SIZE")) {
        option->transform(CLI::Validator(check_bytes, ""));
      }
    }
  }
}

/// A value that a checkpoint of format 1 records, in decimal. It was read as C reads a literal.
inline std::string from_c_literal(const CLI::Option& option, const std::string& word) {
  if (!has_type(option, "INT") || !word.starts_with('0')) return word;
  return text(std::strtoull(word.c_str(), nullptr, 0));
}

}  // namespace encoding::detail::program
