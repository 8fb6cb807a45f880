#pragma once

// The check that every task runs on its samples before step 1: read all of them on every core,
// remember what was found, and report all problems at once. A task says only how to read one.

#include <concepts>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "encoding/data/check/cache.hpp"
#include "encoding/data/parallel_map.hpp"
#include "encoding/data/problem.hpp"

namespace encoding::detail {

/// What reading one sample showed. Its `problems` are the files that could not be read.
template <class Facts>
concept CheckedFacts = std::default_initializable<Facts> && requires(Facts facts) {
  { facts.problems } -> std::same_as<std::vector<Problem>&>;
};

/// Facts that the cache can hold, as a row of numbers.
template <class Facts>
concept CacheableFacts =
    CheckedFacts<Facts> && requires(const Facts facts, std::vector<Index> row) {
      row = facts.to_row();
      { Facts::from_row(row) } -> std::same_as<Facts>;
      { facts.is_complete() } -> std::same_as<bool>;
    };

/// How to check the samples of one split.
template <CheckedFacts Facts>
struct SampleCheck {
  std::string split;
  Index count = 0;
  std::function<std::string(Index)> file;  ///< Names a sample in messages.
  std::function<Facts(Index)> read;        ///< An InputError becomes a problem of that sample.
  bool can_skip = true;                    ///< Whether the task has `skip_bad`.
  // For `CacheableFacts`:
  std::string cache_name{};
  std::string folder{};                ///< Tells this split's cache from another set's.
  std::function<Digest(Index)> key{};  ///< Changes with the sample's files, and how they are read.
  /// Whether neighbouring samples share decoded blocks, so that threads should stay close together.
  bool shares_blocks = false;
};

template <CheckedFacts Facts>
Facts read_or_blame(const SampleCheck<Facts>& check, Index index) {
  const std::string file = check.file(index);
  try {
    return check.read(index);
  } catch (const InputError& error) {
    Facts facts;
    facts.problems = {check.can_skip
                          ? bad_sample("unreadable file", file, error.what(), "replace the file")
                          : Problem{"unreadable file", file, error.what()}};
    return facts;
  }
}

/// The facts of each sample. A sample whose key is in the cache is not read again.
template <CheckedFacts Facts>
std::vector<Facts> check_samples(const SampleCheck<Facts>& check, const DataOptions& options) {
  const std::string activity = "checking " + check.split;
  if constexpr (CacheableFacts<Facts>) {
    const Cache cache(options, check.cache_name, check.folder);
    std::vector<Digest> keys(check.count);
    std::vector<Facts> all = parallel_map<Facts>(
        check.count, options, activity,
        [&](Index i) {
          const auto* const row = cache.find(keys[i] = check.key(i));
          return row != nullptr ? Facts::from_row(*row) : read_or_blame(check, i);
        },
        check.shares_blocks ? 1 : 32);
    Cache::Rows rows;
    for (Index i = 0; i < check.count; ++i) {
      if (keys[i].settled() && all[i].is_complete()) rows[keys[i].value()] = all[i].to_row();
    }
    cache.replace(rows);
    return all;
  } else {
    return parallel_map<Facts>(check.count, options, activity,
                               [&](Index i) { return read_or_blame(check, i); });
  }
}

/// With `skip_bad`, turns the problems that concern one sample each into one notice.
inline void skip_bad_samples(std::vector<Problem>& problems, std::vector<std::string>& notices,
                             const DataOptions& options, const std::string& split) {
  std::vector<std::string> skipped;
  std::erase_if(problems, [&](const Problem& problem) {
    if (options.skip_bad && problem.skippable) skipped.push_back(problem.message);
    return options.skip_bad && problem.skippable;
  });
  if (skipped.empty()) return;
  notices.push_back(text("`skip_bad` passed over ", counted(std::ssize(skipped), "problem"), " in ",
                         split, ": ", listed(skipped, 3, "; ")));
}

inline void require_no_problems(const std::vector<Problem>& problems) {
  if (!problems.empty()) throw InputError(summarize(problems));
}

}  // namespace encoding::detail
