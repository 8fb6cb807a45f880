#include <doctest/doctest.h>

#include "encoding/comm/thread_ranks.hpp"
#include "encoding/core/random.hpp"
#include "encoding/train/boundary_iou.hpp"
#include "encoding/train/class_weights.hpp"
#include "encoding/train/confusion.hpp"
#include "encoding/train/segmentation/best_by.hpp"

namespace encoding::testing {

TEST_CASE("the classes' IoU leaves out the background, by its name or else by its size") {
  Confusion counts(3);
  counts.add(std::vector{0, 1, 1, 1, 1, 2}, std::vector{1, 1, 1, 1, 1, 2});
  CHECK(detail::mean_iou_without_background(counts, {"a", "b", "c"}) == 0.5);
  CHECK(detail::mean_iou_without_background(counts, {"a", "b", "Background"}) == 0.4);
  counts.add(std::vector{2, 2}, std::vector{2, 2});
  CHECK(detail::mean_iou_without_background(counts, {"a", "b", "c"}) == counts.mean_iou());
}

TEST_CASE("scores leave out ignored pixels and absent classes") {
  Confusion counts(3);
  counts.add(std::vector{0, 0, 1, 1, -1}, std::vector{0, 1, 1, 1, 2});
  CHECK(counts.total() == 4);
  CHECK(counts.accuracy() == 0.75);
  CHECK(counts.iou(0) == 0.5);
  CHECK(counts.iou(1) == 2.0 / 3);
  CHECK_FALSE(counts.iou(2).has_value());
  CHECK(counts.mean_iou() == doctest::Approx(7.0 / 12));
  CHECK(counts.dice(1) == 0.8);
  CHECK(counts.recall(0) == 0.5);
  CHECK(counts.precision(1) == 2.0 / 3);
  CHECK(counts.never_predicted().empty());
  CHECK(std::ranges::equal(counts.row(0), std::vector{1, 1, 0}));
  CHECK_THROWS_AS(counts.add(std::vector{3}, std::vector{0}), InputError);
}

TEST_CASE("a class that is only in the truth is never predicted, and has no precision") {
  Confusion counts(4);
  counts.add(std::vector{0, 1, 1}, std::vector{0, 0, 2});
  CHECK(counts.never_predicted() == std::vector<Index>{1});
  CHECK_FALSE(counts.precision(1).has_value());
}

TEST_CASE("a pixel is near a boundary if the square around it is not all its label") {
  const Size size{23, 31};
  Random random{RandomKey(1)};
  std::vector<std::int32_t> labels(size.area());
  for (int box = 0; box < 6; ++box) {
    const Index top = random.integer(0, 15);
    const Index left = random.integer(0, 20);
    for (Index i = 0; i < Index{8} * 11; ++i)
      labels[(top + i / 11) * size.width + left + i % 11] = box % 3;
  }
  for (const Index reach : {1, 3, 20}) {
    std::vector<bool> wanted(labels.size());
    const Index side = 2 * reach + 1;
    for (Index i = 0; i < size.area(); ++i) {
      for (Index tap = 0; tap < side * side; ++tap) {
        const Index y = i / size.width + tap / side - reach;
        const Index x = i % size.width + tap % side - reach;
        if (y < 0 || y >= size.height || x < 0 || x >= size.width ||
            labels[y * size.width + x] != labels[i])
          wanted[i] = true;
      }
    }
    CHECK(detail::near_boundary(labels, size, reach) == wanted);
  }
}

TEST_CASE("boundary IoU falls far where a square is off by one pixel, and IoU hardly does") {
  const Size size{30, 40};  // The reach is one pixel.
  const auto square_from = [&](Index left) {
    std::vector<std::int32_t> labels(size.area());
    for (Index i = 0; i < 400; ++i) labels[(5 + i / 20) * size.width + left + i % 20] = 1;
    return labels;
  };
  BoundaryIou boundary(3);
  boundary.add(size, square_from(5), square_from(6));
  // Each outline has 76 pixels. They share 19 of the top row and 19 of the bottom one.
  CHECK(boundary.of(1) == 38.0 / (2 * 76 - 38));
  CHECK_FALSE(boundary.of(2).has_value());
  CHECK(boundary.mean() == (boundary.of(0).value_or(0) + boundary.of(1).value_or(0)) / 2);
}

TEST_CASE("counts stay exact past 32 bits, and for the most classes") {
  run_ranks(2, [](ThreadRank& world) {
    Confusion counts(65'535);
    counts.add(std::vector{65'534}, std::vector{world.rank() == 0 ? 65'534 : 0});
    for (int doubling = 0; doubling < 33; ++doubling) {
      if (doubling == 32) counts.add(std::vector{1}, std::vector{1});
      counts.sum_over(world);
    }
    CHECK(counts.total() == (Index{1} << 33) + 2);
    CHECK(counts.iou(65'534) == 0.5);
  });
}

TEST_CASE("computed class weights favour rare classes") {
  const std::vector<Index> pixels{10, 0, 30, 60};
  CHECK(class_weights(pixels, ClassBalance::median) == std::vector{3.0F, 1.0F, 1.0F, 0.5F});
  CHECK(class_weights(pixels, ClassBalance::log)[0] == doctest::Approx(8.82391));
  CHECK(class_weights({1, 1000, 16'000}, ClassBalance::mild) == std::vector{4.0F, 2.0F, 1.0F});
}

}  // namespace encoding::testing
