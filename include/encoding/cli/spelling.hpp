#pragma once

// Finds what a mistyped name was meant to be.

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "encoding/core/words.hpp"

namespace encoding::detail::program {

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
