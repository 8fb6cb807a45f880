#pragma once

// Numbers in flags are decimal and finite. CLI11 alone reads 010 as eight, and takes nan and 0x10.

#include <CLI/CLI.hpp>
#include <optional>
#include <string>
#include <string_view>

namespace program {

/// None unless the whole word is a decimal number that fp32 can hold.
std::optional<double> decimal_number(std::string_view word);

/// Makes every numeric flag of every command take such numbers alone.
void require_decimal_numbers(CLI::App& program);

/// A value that a checkpoint of format 1 records, in decimal. It was read as C reads a literal.
std::string from_c_literal(const CLI::Option& option, const std::string& word);

}  // namespace program
