#include "encoding/boxes.hpp"

#include <doctest/doctest.h>

#include <cmath>
#include <numbers>
#include <vector>

#include "encoding/core/random.hpp"
#include "support/refusals.hpp"

namespace encoding::testing {
namespace {

using doctest::Approx;
using std::numbers::pi;

TEST_CASE("axis-aligned IoU counts lengths or pixels") {
  const Box2d a{0, 0, 3, 3};
  CHECK(box_iou(a, {1, 0, 4, 3}) == Approx(0.5));
  CHECK(box_iou(a, {1, 0, 4, 3}, BoxEdges::inclusive_pixels) == Approx(0.6));
  CHECK(box_iou(a, {3, 0, 6, 3}) == 0);
  CHECK(box_iou(a, {3, 0, 6, 3}, BoxEdges::inclusive_pixels) == Approx(4.0 / 28));
  CHECK(box_iou(a, {5, 5, 6, 6}) == 0);
  CHECK(box_iou(Box2d{}, Box2d{}) == 0);
  CHECK(box_iou(a, {NAN, 0, 1, 1}) == 0);
}

TEST_CASE("rotated IoU of identical, touching, nested and empty boxes, at any pose") {
  Random random{RandomKey(1)};
  for (int i = 0; i < 500; ++i) {
    const double angle = i < 9 ? (i - 4) * pi / 4 : random.uniform(-7, 7);
    const auto [x, y, width, length, unused] =
        RotatedBox{random.uniform(-70, 70), random.uniform(-70, 70), random.uniform(0.5, 3),
                   random.uniform(0.5, 5)};
    const RotatedBox box{x, y, width, length, angle};
    const auto moved = [&](double u, double v) {
      return RotatedBox{box.x + u * std::cos(angle) + v * std::sin(angle),
                        box.y - u * std::sin(angle) + v * std::cos(angle), box.width, box.length,
                        angle};
    };
    CHECK(box_iou(box, box) == Approx(1).epsilon(1e-12));
    CHECK(box_iou(box, {x, y, width, length, angle + pi}) == Approx(1).epsilon(1e-12));
    CHECK(box_iou(box, {x, y, length, width, angle + pi / 2}) == Approx(1).epsilon(1e-12));
    CHECK(box_iou(box, moved(width, 0)) == 0);
    CHECK(box_iou(box, moved(-width, length)) == 0);
    CHECK(box_iou(box, moved(0, length / 2)) == Approx(1.0 / 3));
    CHECK(box_iou(box, {x, y, 0.3, 0.2, 1}) == Approx(0.06 / (width * length)));
    CHECK(box_iou(box, {x, y, 0, length, angle}) == 0);
    CHECK(box_iou(box, {x, y, width, length, NAN}) == 0);
  }
  CHECK(box_iou(RotatedBox{}, RotatedBox{}) == 0);
  CHECK(box_iou(RotatedBox{0, 0, 2, 2, 0}, {0, 0, 2, 2, pi / 4}) == Approx(std::sqrt(0.5)));
}

TEST_CASE("rotated IoU is symmetric, and agrees with a count of grid points") {
  Random random{RandomKey(2)};
  const auto any = [&] {
    return Box3d{random.uniform(-1, 1), random.uniform(-1, 1), 0,
                 random.uniform(1, 2),  random.uniform(2, 4),  1,
                 random.uniform(-4, 4)};
  };
  const auto holds = [](const Box3d& box, double x, double y) {
    const double u = (x - box.x) * std::cos(box.angle) - (y - box.y) * std::sin(box.angle);
    const double v = (x - box.x) * std::sin(box.angle) + (y - box.y) * std::cos(box.angle);
    return std::abs(u) < box.width / 2 && std::abs(v) < box.length / 2;
  };
  for (int i = 0; i < 20; ++i) {
    const Box3d a = any();
    const Box3d b = any();
    double both = 0;
    double either = 0;
    for (int row = -100; row < 100; ++row) {
      for (int column = -100; column < 100; ++column) {
        const int count =
            int{holds(a, column / 30.0, row / 30.0)} + int{holds(b, column / 30.0, row / 30.0)};
        both += count == 2 ? 1 : 0;
        either += count > 0 ? 1 : 0;
      }
    }
    CHECK(std::abs(box_iou(a.footprint(), b.footprint()) - both / either) < 0.005);
    CHECK(intersection_area(a.footprint(), b.footprint()) ==
          intersection_area(b.footprint(), a.footprint()));
    CHECK(box_iou(a, b) == Approx(box_iou(b.footprint(), a.footprint())));
  }
}

TEST_CASE("3-D IoU takes the heights in") {
  const Box3d box{1, 2, 0, 2, 4, 2, 0.3};
  CHECK(box_iou(box, box) == Approx(1));
  CHECK(box_iou(box, {1, 2, 1, 2, 4, 2, 0.3}) == Approx(1.0 / 3));
  CHECK(box_iou(box, {1, 2, 0.2, 1, 4, 1, 0.3}) == Approx(0.25));
  CHECK(box_iou(box, {1, 2, 2, 2, 4, 2, 0.3}) == 0);
  CHECK(box_iou(box, {1, 2, 0, 2, 4, 0, 0.3}) == 0);
}

TEST_CASE("greedy NMS suppresses from the threshold on, and only by boxes that it keeps") {
  using Kept = std::vector<Index>;
  const std::vector<Box2d> boxes{{0, 0, 3, 1}, {1, 0, 4, 1}, {2, 0, 5, 1}, {9, 0, 10, 1}};
  const std::vector<float> scores{0.5F, 0.5F, 0.4F, 0.9F};
  CHECK(nms(boxes, scores, {.threshold = 0.5}) == Kept{3, 0, 2});
  CHECK(nms(boxes, scores, {.threshold = 0.51}) == Kept{3, 0, 1, 2});
  CHECK(nms(boxes, scores, {.threshold = 0}) == Kept{3, 0});
  CHECK(nms(boxes, scores, {.max_boxes = 1}) == Kept{3});
  CHECK(nms(std::vector<Box2d>{}, {}).empty());

  const std::vector<RotatedBox> turned{
      {0, 0, 1, 6, pi / 4}, {1, 1, 1, 6, pi / 4}, {1, -1, 1, 6, pi / 4}, {0, 0, 0, 0, 0}};
  CHECK(nms(turned, scores, {.threshold = 0.01}) == Kept{3, 0, 2});
  check_mentions(refusal([&] { nms(boxes, std::vector{1.0F}); }), {"4 boxes", "1 scores"});
  check_mentions(refusal([&] { nms(boxes, std::vector{1.0F, NAN, 0.0F, 0.0F}); }), {"box 1"});
}

TEST_CASE("soft-NMS lowers scores, and gives the original indices") {
  // In pixels, box 1 meets box 2 at IoU 0.6 and box 0 at 1/7; those two meet at 1/3.
  const std::vector<Box2d> boxes{{3, 0, 6, 0}, {0, 0, 3, 0}, {1, 0, 4, 0}, {20, 0, 21, 0}};
  const std::vector<float> scores{0.5F, 0.9F, 0.8F, 1e-5F};
  const auto check = [&](ScoreDecay decay, const std::vector<ScoredIndex>& wanted) {
    const std::vector<ScoredIndex> kept = soft_nms(boxes, scores, {.decay = decay});
    REQUIRE(kept.size() == wanted.size());
    for (Index i = 0; i < std::ssize(kept); ++i) {
      CHECK(kept[i].index == wanted[i].index);
      CHECK(kept[i].score / wanted[i].score == Approx(1));
    }
  };
  const auto bell = [](float overlap) { return std::exp(-2 * overlap * overlap); };
  check(ScoreDecay::hard, {{1, 0.9F}, {0, 0.5F}, {3, 1e-5F}});
  check(ScoreDecay::linear, {{1, 0.9F}, {0, 0.5F}, {2, 0.8F * 0.4F * 2 / 3}, {3, 1e-5F}});
  check(
      ScoreDecay::gaussian,
      {{1, 0.9F}, {0, 0.5F * bell(1.0F / 7)}, {2, 0.8F * bell(0.6F) * bell(1.0F / 3)}, {3, 1e-5F}});
  const std::vector<RotatedBox> turned{{0, 0, 2, 2, 0}, {0, 0, 2, 2, pi / 4}};
  CHECK(soft_nms(turned, std::vector{0.5F, 1.0F}, {.decay = ScoreDecay::linear}).at(1).score ==
        Approx(0.5 * (1 - std::sqrt(0.5))));
}

}  // namespace
}  // namespace encoding::testing
