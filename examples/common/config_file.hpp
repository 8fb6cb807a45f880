#pragma once

// A command's flags to and from a TOML file, where `--batch-size 8` is `batch-size = 8`.

#include <CLI/CLI.hpp>
#include <string>

#include "common/options.hpp"

namespace program {

/// Adds --config. It must be the command's first flag, because the others' checks wait for it.
void add_config_flag(CLI::App& command);

/// The lines of a file that gives the command these flags.
std::string config_lines(const CLI::App& command, const Flags& flags);

}  // namespace program
