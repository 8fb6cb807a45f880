#pragma once

// Finds what a mistyped name was meant to be.

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "encoding/core/words.hpp"

namespace encoding::detail::program {

/// How many letters must be added, dropped, changed or swapped with a neighbour.
inline std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector table(a.size() + 1, std::vector<std::size_t>(b.size() + 1));
  for (std::size_t i = 0; i <= a.size(); ++i) {
    for (std::size_t j = 0; j <= b.size(); ++j) {
      std::size_t& edits = table[i][j] = i + j;
      if (i == 0 || j == 0) continue;
      edits = std::min({table[i - 1][j] + 1, table[i][j - 1] + 1,
                        table[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        edits = std::min(edits, table[i - 2][j - 2] + 1);
      }
    }
  }
  return table.back().back();
}

/// The name that is a slip away from `typed`, or that begins or ends as the other does; empty if
/// none is. Case, hyphens and underscores do not count.
inline std::string nearest_name(std::string_view typed, const std::vector<std::string>& names) {
  const auto bare = [](std::string_view name) {
    std::string letters = lower_case(name.substr(0, 100));
    std::erase_if(letters, [](char letter) { return letter == '-' || letter == '_'; });
    return letters;
  };
  const std::string wanted = bare(typed);
  std::string nearest;
  std::size_t least = std::string::npos;
  for (const std::string& name : names) {
    const std::string known = bare(name);
    const std::size_t edits = edit_distance(wanted, known);
    const bool is_part =
        std::min(wanted.size(), known.size()) >= 3 &&
        (known.starts_with(wanted) || known.ends_with(wanted) || wanted.starts_with(known));
    if (edits < least && (is_part || edits <= (wanted.size() + 1) / 3)) {
      least = edits;
      nearest = name;
    }
  }
  return nearest;
}

/// "; did you mean NAME?", to end a refusal, or else `otherwise`.
inline std::string suggestion(std::string_view typed, const std::vector<std::string>& names,
                              const std::string& otherwise) {
  const std::string nearest = nearest_name(typed, names);
  return nearest.empty() ? otherwise : "; did you mean " + nearest + '?';
}

}  // namespace encoding::detail::program
