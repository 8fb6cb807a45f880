#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "encoding/ops/cross_entropy.hpp"
#include "support/labels.hpp"
#include "support/operation.hpp"
#include "support/reference.hpp"

namespace encoding::testing {
namespace {

Array plain_cross_entropy(const Array& logits, const std::vector<std::int32_t>& labels,
                          const Array& weights) {
  const Array probabilities = reference::softmax(logits);
  double loss = 0;
  double total = 0;
  for (Index pixel = 0; pixel < logits.shape.rows(); ++pixel) {
    const Index label = labels[static_cast<std::size_t>(pixel)];
    if (label < 0) continue;
    loss -= weights[label] * std::log(probabilities[pixel * logits.shape.channels + label]);
    total += weights[label];
  }
  return {{}, {loss / total}};
}

void check_cross_entropy(Shape coarse, Size size, bool corners, bool weighted) {
  INFO(coarse, " to ", size, ", corners ", corners);
  const Shape shape = coarse.with_size(size);
  const std::vector<std::int32_t> labels = random_labels(shape);
  const Array weights = random_array({.channels = shape.channels}, 2, 1, weighted ? 0.25F : 0);
  check_operation({{random_array(coarse, 1, 0, 3)},
                   [&](TestTape& tape, const Variables& v) {
                     TestContext& context = tape.context();
                     return cross_entropy(tape, {v[0], size, corners},
                                          Labels(context, shape, labels, shape.channels), {},
                                          weighted ? upload(context, weights) : Tensor());
                   },
                   [&](const Arrays& a) {
                     return plain_cross_entropy(reference::resize(a[0], size, corners), labels,
                                                weights);
                   }});
}

TEST_CASE("cross_entropy matches its reference") {
  for (const bool corners : {true, false}) {
    check_cross_entropy({2, 3, 4, 5}, {11, 9}, corners, false);
    check_cross_entropy({1, 2, 3, 19}, {5, 7}, corners, true);
    check_cross_entropy({2, 3, 3, 2}, {3, 3}, corners, true);
    check_cross_entropy({2, 7, 6, 3}, {3, 4}, corners, false);
    check_cross_entropy({2, 1, 1, 16}, {3, 2}, corners, false);
    check_cross_entropy({5, 2, 3, 3}, {1, 1}, corners, false);
  }
}

struct LossPass {
  double loss = 0;
  Array gradient;
};

LossPass loss_pass(TestContext& context, CommunicatorRef world, const Array& logits, Size size,
                   std::span<const std::int32_t> labels) {
  TestTape tape(context, world);
  const Variable input = tape.watch(upload(context, logits));
  const Labels truth(context, logits.shape.with_size(size), labels, logits.shape.channels);
  const Gradients gradients = tape.gradients(cross_entropy(tape, {input, size}, truth));
  return {context.download(gradients.loss())[0], download(context, tape.gradient_of(input))};
}

TEST_CASE("cross_entropy is zero where nothing is labelled, and finite for huge logits") {
  TestContext context;
  const Array logits = random_array({2, 2, 2, 3}, 1);
  const LossPass none = loss_pass(context, {}, logits, {3, 3}, std::vector<std::int32_t>(18, -1));
  CHECK(none.loss == 0);
  CHECK(dot(none.gradient, none.gradient) == 0);
  const LossPass huge = loss_pass(context, {}, {{.channels = 2}, {1e4, -1e4}}, {1, 1}, {{1}});
  CHECK(huge.loss == 2e4);
  CHECK(huge.gradient.values == std::vector<double>{1, -1});
}

TEST_CASE("cross_entropy divides by the labelled pixels of all ranks") {
  const Array logits = random_array({3, 2, 3, 5}, 1);
  std::vector<std::int32_t> labels = random_labels({3, 4, 5, 5});
  std::fill_n(labels.begin(), 27, -1);
  TestContext alone;
  const LossPass whole = loss_pass(alone, {}, logits, {4, 5}, labels);
  std::array<LossPass, 3> passes;
  on_ranks(3, [&](TestContext& context, CommunicatorRef world) {
    const auto rank = static_cast<std::size_t>(world.rank());
    passes.at(rank) = loss_pass(context, world, images_of(logits, world.rank(), 1), {4, 5},
                                std::span(labels).subspan(20 * rank, 20));
  });
  for (Index rank = 0; rank < 3; ++rank) {
    const LossPass& own = passes.at(static_cast<std::size_t>(rank));
    CHECK(own.loss == doctest::Approx(whole.loss).epsilon(1e-6));
    CHECK(largest_error(own.gradient, images_of(whole.gradient, rank, 1)) <= 1e-6);
  }
}

TEST_CASE("a label outside the classes is refused before any kernel sees it") {
  TestContext context;
  const Array logits = random_array({1, 1, 2, 5}, 1);
  CHECK_THROWS_WITH_AS(loss_pass(context, {}, logits, {1, 2}, {{0, 5}}),
                       doctest::Contains("label 5 at x 1, y 0, outside the classes 0-4"),
                       InputError);
  CHECK_THROWS_AS(loss_pass(context, {}, logits, {1, 2}, {{-2, 0}}), InputError);
  TestTape tape(context);
  const Labels more_classes(context, logits.shape, {{0, 6}}, 7);
  CHECK_THROWS_AS(cross_entropy(tape, {upload(context, logits), {1, 2}}, more_classes), InputError);
}

TEST_CASE("argmax picks the largest upsampled logit, and the first of equals") {
  TestContext context;
  for (const Index classes : {3, 37}) {
    const Array coarse = random_array({2, 3, 4, classes}, 1);
    const Array full = reference::resize(coarse, {7, 9}, false);
    std::vector<std::int32_t> wanted;
    for (auto row = full.values.begin(); row != full.values.end(); row += classes) {
      wanted.push_back(static_cast<std::int32_t>(std::max_element(row, row + classes) - row));
    }
    const Logits logits{upload_slice(context, coarse), {7, 9}, false};
    CHECK(context.download_integers(argmax(context, logits)) == wanted);
  }
  Array tied{{.channels = 37}};
  tied[5] = tied[18] = tied[21] = 1;
  CHECK(context.download_integers(argmax(context, {upload(context, tied), {1, 1}}))[0] == 5);
}

}  // namespace
}  // namespace encoding::testing
