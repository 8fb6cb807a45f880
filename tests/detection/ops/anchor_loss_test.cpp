#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <vector>

#include "encoding/detection/anchor_loss.hpp"
#include "support/operation.hpp"

namespace encoding::testing {
namespace {

/// Frames with two objects, none and one.
std::vector<AnchorTargets> some_anchor_targets() {
  const Anchors anchors({0, 0, -3, 4, 2.4F, 1}, {3, 5});
  const Box3d first{1, 1.2, -1, 1.5, 4, 1.5, 0.2};
  const Box3d second{3, 1, -0.8, 1.7, 3.5, 1.4, -1.7};
  return {anchors.targets(std::vector{first, second}), anchors.targets({}),
          anchors.targets(std::vector{second})};
}

double plain_anchor_loss(const Arrays& maps, const std::vector<AnchorTargets>& targets) {
  double total = 0;
  Index anchor = 0;
  for (const AnchorTargets& frame : targets) {
    double sum = 0;
    for (const int role : frame.roles) {
      const double q = 1 / (1 + std::exp(-maps[0][anchor]));
      if (role == AnchorTargets::background) sum -= 0.75 * q * q * std::log(1 - q);
      if (role >= 0) {
        sum -= 0.25 * (1 - q) * (1 - q) * std::log(q);
        const auto& [code, direction] = frame.positives[role];
        for (Index i = 0; i < 7; ++i) {
          const double gap = maps[1][7 * anchor + i] - code[i];
          const double error = std::abs(i == 6 ? std::sin(gap) : gap);
          sum += 2 * (error <= 1.0 / 9 ? 4.5 * error * error : error - 1.0 / 18);
        }
        const std::array odds{std::exp(maps[2][2 * anchor]), std::exp(maps[2][2 * anchor + 1])};
        sum -= 0.2 * std::log(odds[direction > 0 ? 1 : 0] / (odds[0] + odds[1]));
      }
      ++anchor;
    }
    total += sum / std::max<double>(1, frame.positives.size());
  }
  return total / static_cast<double>(targets.size());
}

Arrays random_anchor_maps() {
  return {random_array({3, 3, 5, 2}, 1, -1, 2), random_array({3, 3, 5, 14}, 2, 0, 0.4F),
          random_array({3, 3, 5, 4}, 3)};
}

TEST_CASE("anchor_loss matches its reference") {
  const std::vector<AnchorTargets> targets = some_anchor_targets();
  REQUIRE(std::ranges::count(targets[0].roles, AnchorTargets::ignored) > 0);
  REQUIRE(targets[0].positives.size() > 1);
  const auto operation = [&](TestTape& tape, const Variables& v) {
    return anchor_loss(tape, {v[0], v[1], v[2]}, targets);
  };
  const auto plain = [&](const Arrays& a) { return Array{{}, {plain_anchor_loss(a, targets)}}; };
  check_operation({random_anchor_maps(), operation, plain, 3});
}

TEST_CASE("anchor_loss is the mean over the frames of all ranks") {
  const std::vector<AnchorTargets> targets = some_anchor_targets();
  const Arrays maps = random_anchor_maps();
  std::array<double, 2> losses{};
  on_ranks(2, [&](TestContext& context, CommunicatorRef world) {
    const Index first = world.rank();
    const auto own = [&](int map) {
      return upload(context, images_of(maps[map], first, first + 1));
    };
    TestTape tape(context, world);
    const Variable loss =
        anchor_loss(tape, {own(0), own(1), own(2)}, std::span(targets).subspan(first, first + 1));
    losses[first] = context.download(loss.value()).front();
  });
  for (const double loss : losses) CHECK(loss == doctest::Approx(plain_anchor_loss(maps, targets)));
}

struct OverlapsOfBoxes {
  const Box3d* boxes;
  float* overlaps;

  ENCODING_KERNEL void operator()(Index i) const {
    overlaps[2 * i] = static_cast<float>(box_iou(boxes[0].footprint(), boxes[i].footprint()));
    overlaps[2 * i + 1] = static_cast<float>(box_iou(boxes[0], boxes[i]));
  }
};

TEST_CASE("kernels can take the IoU of identical, touching, nested and empty boxes") {
  const std::vector<Box3d> boxes{
      {1, 1, 0, 2, 4, 2, 0}, {3, 1, 0, 2, 4, 2, 0}, {1, 1, 0, 1, 1, 1, 0.7}, {1, 1, 0, 0, 4, 2, 0}};
  TestContext context;
  const Tensor placed = detail::upload_records(context, std::span(boxes));
  const Tensor overlaps = context.empty({.channels = 8});
  context.backend().for_each(4, OverlapsOfBoxes{placed.data<Box3d>(), overlaps.mutable_data()});
  CHECK(context.download(overlaps) == std::vector<float>{1, 1, 0, 0, 0.125, 0.0625, 0, 0});
}

}  // namespace
}  // namespace encoding::testing
