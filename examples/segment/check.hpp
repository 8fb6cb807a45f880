#pragma once

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace segment {

/// Adds `check`. After printing its report, it throws an InputError if there are problems.
void add_check_command(CLI::App& app);

}  // namespace segment
