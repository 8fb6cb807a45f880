#pragma once

#include <algorithm>
#include <functional>
#include <iterator>
#include <string_view>
#include <utility>
#include <vector>

#include "encoding/comm/host_limits.hpp"
#include "encoding/data/options.hpp"
#include "encoding/data/prefetcher.hpp"

namespace encoding::detail {

template <class T>
void append(std::vector<T>& target, std::vector<T> more) {
  target.insert(target.end(), std::make_move_iterator(more.begin()),
                std::make_move_iterator(more.end()));
}

/// `compute(0)` to `compute(count - 1)`, on all the threads allowed, with reports of progress.
/// A thread takes up to `longest_run` neighbours at a time.
template <class Result>
std::vector<Result> parallel_map(Index count, const DataOptions& options, std::string_view what,
                                 const std::function<Result(Index)>& compute,
                                 Index longest_run = 32) {
  const Index threads = options.threads > 0 ? options.threads : host_limits().cores;
  const Index stride = std::clamp<Index>(count / (8 * threads + 1), 1, longest_run);
  const auto compute_chunk = [&](Index chunk) {
    std::vector<Result> results;
    for (Index i = chunk * stride; i < min_of(count, (chunk + 1) * stride); ++i) {
      results.push_back(compute(i));
    }
    return results;
  };
  std::vector<Result> all;
  for (auto& results : Prefetcher<std::vector<Result>>(
           compute_chunk, {.end = ceil_div(count, stride), .workers = threads})) {
    append(all, std::move(results));
    if (options.progress) options.progress(what, std::ssize(all), count);
  }
  return all;
}

}  // namespace encoding::detail
