#pragma once

#include <algorithm>
#include <functional>
#include <iomanip>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "encoding/core/profile.hpp"

namespace encoding {

/// A line for each kind of launch, the slowest first, with its GFLOP/s or GB/s where known.
inline std::string profile_table(const Profile& profile) {
  std::vector<std::pair<std::string, LaunchTotals>> rows(profile.begin(), profile.end());
  std::ranges::sort(rows, std::greater(), [](const auto& row) { return row.second.seconds; });
  LaunchTotals all;
  int width = 36;
  for (const auto& [name, totals] : rows) {
    width = std::max(width, static_cast<int>(name.size()));
    all.launches += totals.launches;
    all.seconds += totals.seconds;
  }
  rows.emplace_back("total", all);

  std::ostringstream table;
  table << std::left << std::setw(width) << "kernel" << " launches   seconds   share\n"
        << std::fixed;
  for (const auto& [name, totals] : rows) {
    const double seconds = totals.seconds;
    table << std::left << std::setw(width) << name << std::right << std::setw(9) << totals.launches
          << std::setprecision(3) << std::setw(10) << seconds << std::setprecision(1)
          << std::setw(7) << (seconds > 0 ? 100 * seconds / all.seconds : 0) << '%';
    if (seconds > 0 && totals.flop > 0) {
      table << std::setw(10) << totals.flop / seconds / 1e9 << " GFLOP/s";
    } else if (seconds > 0 && totals.bytes > 0) {
      table << std::setw(10) << totals.bytes / seconds / 1e9 << " GB/s";
    }
    table << '\n';
  }
  return table.str();
}

}  // namespace encoding
