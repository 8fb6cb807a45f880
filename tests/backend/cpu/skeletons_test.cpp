#include "encoding/backend/cpu/skeletons.hpp"

#include <doctest/doctest.h>
#include <omp.h>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <vector>

namespace encoding::testing {
namespace {

/// Adds its image's row to each value of `x`, both into `y` and as the term of a sum.
struct AddRowOfImage {
  static constexpr bool constants_by_image = true;

  Source x;
  Source per_image;
  Sink y;

  [[nodiscard]] detail::Inputs<1> inputs() const { return {{x}}; }
  template <int W>
  [[nodiscard]] Pack<W> constants(Site<W> at) const {
    return per_image.load(at, at.image);
  }
  template <int W>
  [[nodiscard]] Terms<W, 1> apply(Site<W> at, Pack<W> row, const Terms<W, 1>& in) const {
    y.store(at, in.values[0] + row);
    return {{in.values[0] + row}};
  }
  template <int W>
  Terms<W, 1> operator()(Site<W> at) const {
    return detail::run_stages(*this, at);
  }
};

/// Whole numbers, whose sums are exact.
std::vector<float> small_numbers(Index count, Index period) {
  std::vector<float> values(static_cast<std::size_t>(count));
  for (Index i = 0; i < count; ++i) values[i] = static_cast<float>(i % period);
  return values;
}

TEST_CASE("a staged kernel visits each site once, with its image's constants, at any width") {
  for (Index channels = 1; channels <= 75; ++channels) {
    CAPTURE(channels);
    const Shape shape{3, 7, 11, channels};  // Images end inside blocks of rows.
    const std::vector<float> x = small_numbers(shape.count(), 13);
    const std::vector<float> rows = small_numbers(shape.batch * channels, 101);
    std::vector<float> wanted(x.size());
    std::vector<float> wanted_sums(static_cast<std::size_t>(channels));
    for (Index i = 0; i < shape.count(); ++i) {
      wanted[i] = x[i] + rows[i / channels / shape.size().area() * channels + i % channels];
      wanted_sums[i % channels] += wanted[i];
    }

    std::vector<float> y(x.size());
    std::vector<float> sums(wanted_sums.size());
    const Sink adding{y.data(), channels, ElementType::float32, true};
    detail::cpu_sum_rows(2, shape, 1,
                         AddRowOfImage{{x.data(), channels}, {rows.data(), channels}, adding},
                         sums.data());
    CHECK((y == wanted));
    CHECK((sums == wanted_sums));
  }
}

bool runs_each_task_once(int threads, Index count) {
  std::vector<std::atomic<int>> calls(static_cast<std::size_t>(count));
  detail::parallel_for(threads, count,
                       [&](Index task, int thread) { calls[task] += thread < threads ? 1 : 2; });
  return std::ranges::all_of(calls, [](const std::atomic<int>& made) { return made == 1; });
}

TEST_CASE("each task runs once, whether there are more tasks or more threads") {
  for (const int threads : {1, 2, 4}) {
    for (const Index count : {0, 1, 2, 3, 7, 1000}) CHECK(runs_each_task_once(threads, count));
  }
}

TEST_CASE("each task runs once when OpenMP gives fewer threads than were asked for") {
  const int levels = omp_get_max_active_levels();
  omp_set_max_active_levels(0);
  const bool is_right = runs_each_task_once(4, 37);
  omp_set_max_active_levels(levels);
  CHECK(is_right);
}

}  // namespace
}  // namespace encoding::testing
