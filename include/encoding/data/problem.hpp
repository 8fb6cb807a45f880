#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "encoding/core/error.hpp"
#include "encoding/core/portable.hpp"
#include "encoding/core/words.hpp"

namespace encoding {

/// Something that stands in the way of training.
struct Problem {
  std::string kind{};     ///< A few words, shared by problems of one cause.
  std::string file{};     ///< Where it is.
  std::string message{};  ///< What it is. It names the file.
  std::string fix{};
  bool skippable = false;  ///< `skip_bad` leaves its sample out and goes on.
};

namespace detail {

/// A problem that concerns one sample, which can be left out.
inline Problem bad_sample(std::string kind, std::string file, std::string message,
                          std::string_view fix) {
  return {std::move(kind), std::move(file), std::move(message),
          text(fix, ", or pass `skip_bad` to leave such samples out"), true};
}

}  // namespace detail

/// The problems grouped by kind, with at most `most` of each, and the fix under each group.
inline std::string summarize(const std::vector<Problem>& problems, Index most = 10) {
  std::vector<std::vector<const Problem*>> groups;
  for (const Problem& problem : problems) {
    auto group = std::ranges::find_if(groups, [&](const auto& members) {
      return members[0]->kind == problem.kind && members[0]->fix == problem.fix;
    });
    if (group == groups.end()) group = groups.emplace(groups.end());
    group->push_back(&problem);
  }
  std::string summary = "the data has " + detail::counted(std::ssize(problems), "problem");
  for (const auto& group : groups) {
    summary += detail::text("\n", group[0]->kind, " (", group.size(), "):");
    for (Index i = 0; i < min_of(most, std::ssize(group)); ++i)
      summary += "\n  " + group[i]->message;
    if (std::ssize(group) > most) summary += detail::text("\n  and ", group.size() - most, " more");
    if (!group[0]->fix.empty()) summary += "\n  fix: " + group[0]->fix;
  }
  return summary;
}

}  // namespace encoding
