#include <doctest/doctest.h>

#include <cmath>
#include <vector>

#include "encoding/interactive/ops/click_maps.hpp"
#include "encoding/interactive/ops/normalized_focal_loss.hpp"
#include "encoding/ops/scale_shift.hpp"
#include "support/labels.hpp"
#include "support/operation.hpp"
#include "support/reference.hpp"

namespace encoding::testing {
namespace {

TEST_CASE("click_maps measures to the nearest click of each sign") {
  // Image 0 has no negative click. Only a pair of two negative numbers is an empty slot.
  const Array clicks{{2, 2, 2, 2},
                     {3, 4, 10.5, 0.25, -1, -1, -1, -1, -1, -1, -6, 2, 40, 90, 1, -3}};
  const Array wanted = tabulate({2, 13, 9, 2}, [&](Index n, Index y, Index x, Index sign) {
    double value = 1;
    for (Index slot = 0; slot < 2; ++slot) {
      const double row = clicks(n, sign, slot, 0);
      const double column = clicks(n, sign, slot, 1);
      if (row == -1 && column == -1) continue;
      const double distance =
          std::hypot(static_cast<double>(y) - row, static_cast<double>(x) - column);
      value = std::min(value, std::tanh(2 * distance / 26));
    }
    return value;
  });
  TestContext context;
  const Tensor maps = click_maps(context, upload(context, clicks), {13, 9}, 26);
  CHECK(largest_error(download(context, maps), wanted) <= 1e-6);
  CHECK_THROWS_AS(click_maps(context, context.zeros({1, 1, 4, 2}), {13, 9}), InputError);
}

TEST_CASE("scale_shift matches its reference") {
  check_operation({{random_array({2, 5, 4, 21}, 1), random_array({1, 1, 2, 21}, 2)},
                   [](TestTape& tape, const Variables& v) { return scale_shift(tape, v[0], v[1]); },
                   [](const Arrays& a) {
                     return tabulate(a[0].shape, [&](Index n, Index y, Index x, Index c) {
                       return (1 + a[1](0, 0, 0, c)) * a[0](n, y, x, c) + a[1](0, 0, 1, c);
                     });
                   }});
}

TEST_CASE("normalized_focal_loss matches its reference, whose scale has no gradient") {
  const Shape shape{3, 11, 9, 1};
  const Index area = shape.size().area();
  std::vector<std::int32_t> labels = random_labels(shape.with_channels(2));
  std::fill_n(labels.begin() + area, area, -1);  // An image that counts for nothing.
  const Array start = random_array({3, 4, 3, 1}, 1, 0, 3);
  // Each image's sums of the weights and of the weighted losses.
  const auto sums = [&](const Array& coarse) {
    const Array logits = reference::resize(coarse, shape.size(), true);
    Array all{{3, 1, 1, 2}};
    for (Index i = 0; i < shape.rows(); ++i) {
      if (labels[i] < 0) continue;
      const double right = 1 / (1 + std::exp(labels[i] == 1 ? -logits[i] : logits[i]));
      const double weight = (1 - right) * (1 - right);
      all[i / area * 2] += weight;
      all[i / area * 2 + 1] -= (labels[i] == 1 ? 0.25 : 0.75) * weight * std::log(right + 1e-12);
    }
    return all;
  };
  const Array fixed = sums(start);
  check_operation({{start},
                   [&](TestTape& tape, const Variables& v) {
                     return normalized_focal_loss(tape, {v[0], shape.size()},
                                                  Labels(tape.context(), shape, labels, 2), 0.25F);
                   },
                   [&](const Arrays& a) {
                     const Array own = sums(a[0]);
                     return Array{{}, {(own[1] / fixed[0] + own[5] / fixed[4]) / 3}};
                   }});
}

TEST_CASE("normalized_focal_loss is finite where logits saturate") {
  TestContext context;
  const Shape shape{2, 1, 2, 1};
  const std::vector<std::int32_t> labels{1, 0, 0, 1};
  TestTape tape(context);
  const Variable logits = tape.watch(upload(context, {shape, {200, -200, 200, -200}}));
  const Gradients gradients = tape.gradients(
      normalized_focal_loss(tape, {logits, shape.size()}, Labels(context, shape, labels, 2)));
  CHECK(context.download(gradients.loss())[0] == doctest::Approx(-0.25 * std::log(1e-12)));
  for (const float slope : context.download(tape.gradient_of(logits))) CHECK(std::isfinite(slope));
}

}  // namespace
}  // namespace encoding::testing
