#include <doctest/doctest.h>

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "encoding/nn/initialize.hpp"
#include "encoding/ops/cross_entropy.hpp"
#include "encoding/ops/one_hot.hpp"
#include "encoding/ops/reduce.hpp"
#include "encoding/ops/softmax.hpp"
#include "support/broadcast.hpp"
#include "support/launches.hpp"
#include "support/operation.hpp"

namespace encoding::testing {
namespace {

Array products_of(const Arrays& a) {
  return elementwise([](double x, double y) { return x * y; }, a[0], a[1]);
}

TEST_CASE("sums, means and maxima of an expression match their references over any axes") {
  for (unsigned bits = 1; bits < 16; ++bits) {
    INFO("axes ", bits);
    const auto axes = static_cast<Over>(bits);
    const Index channels = bits == 8 || bits == 15 ? 141 : 11;  // A GPU gives wide rows a warp.
    const Arrays inputs{random_array({2, 3, 2, channels}, 1, 0.5F),
                        random_array({.channels = channels}, 2, 0.5F)};
    const bool averages = bits % 3 == 0;
    check_operation({inputs,
                     [&](TestTape& tape, const Variables& v) {
                       return averages ? mean(tape, v[0] * v[1], axes)
                                       : sum(tape, v[0] * v[1], axes);
                     },
                     [&](const Arrays& a) {
                       return (averages ? averaged_over : summed_over)(products_of(a), axes);
                     }});
    check_operation(
        {inputs, [&](TestTape& tape, const Variables& v) { return max(tape, v[0] * v[1], axes); },
         [&](const Arrays& a) { return largest_over(products_of(a), axes); }, 1, false});
  }
}

TEST_CASE("a sum over the pixels never stores its expression") {
  CountingContext counting;
  const Tensor x = upload(counting.context, random_array({2, 4, 4, 8}, 1));
  TestTape tape(counting.context);
  counting.launches();
  sum(tape, Variable(x) * x, Over::pixels);
  CHECK(counting.launches() == "SumOverPixels 1");
}

TEST_CASE("the first of equal maxima gets the gradient, and a NaN comes through") {
  TestContext context;
  for (const Shape shape : {Shape{.channels = 50}, {.channels = 20}, {.width = 50}}) {
    std::vector<float> values(shape.count(), -3);
    values[5] = values[13] = values[18] = -1;
    TestTape tape(context);
    const Variable x = tape.watch(context.upload(shape, values));
    CHECK(context.download(min(tape, x).value())[0] == -3);
    CHECK(context.download(tape.gradients(max(tape, x)).loss())[0] == -1);
    std::vector<float> wanted(values.size());
    wanted[5] = 1;
    CHECK(context.download(tape.gradient_of(x)) == wanted);
    values[7] = NAN;
    CHECK(std::isnan(context.download(max(tape, context.upload(shape, values)).value())[0]));
  }
}

struct LossWeights {
  Parameter gains{{3}, Role::weight, Init::normal(1)};
  Parameter log_variance{{1}, Role::weight, Init::constant(0.3F)};

  void visit(const Visitor& visitor) {
    visitor("gains", gains);
    visitor("log_variance", log_variance);
  }
};

using OwnLoss = std::function<Variable(TestTape&, const Variable&, const Labels&, LossWeights&)>;

/// The loss, and the gradients of the weights, from some of three images.
std::vector<float> own_loss_results(TestContext& context, CommunicatorRef world, Index first,
                                    Index count, const OwnLoss& loss) {
  const Array images = images_of(random_array({3, 2, 2, 3}, 1), first, count);
  const std::vector<std::int32_t> all{0, 1, -1, 2, 2, 2, 0, 1, -1, -1, -1, 0};
  const Labels labels(context, images.shape, std::span(all).subspan(4 * first, 4 * count), 3);
  LossWeights weights;
  const Parameters parameters = initialize(context, weights);
  TestTape tape(context, world, {.sum_over_ranks = true});
  const Variable logits =
      compute(tape, upload(context, images) * weights.gains + weights.log_variance * weights.gains);
  const Gradients gradients = tape.gradients(loss(tape, logits, labels, weights));
  std::vector<float> results = context.download(gradients.loss());
  for (const auto& [name, parameter] : parameters) {
    for (const float value : context.download(gradients.of(parameter.value())))
      results.push_back(value);
  }
  return results;
}

TEST_CASE("a loss of expressions, and its gradients, are the same on any number of ranks") {
  const std::vector<OwnLoss> losses{
      [](TestTape& tape, const Variable& x, const Labels&, LossWeights&) {
        return mean(tape, square(x));
      },
      // Sums over the whole batch, joined and then averaged over the classes.
      [](TestTape& tape, const Variable& x, const Labels& labels, LossWeights&) {
        const Variable hits =
            sum(tape, softmax(tape, x) * one_hot(tape, labels), Over::batch | Over::pixels);
        const Tensor class_weights = upload(tape.context(), random_array({.channels = 3}, 5));
        const Variable pixels = sum(tape, is_labelled(tape, labels));
        return sum(tape, compute(tape, hits / pixels) * class_weights);
      },
      // Statistics of the batch meet each rank's own samples again.
      [](TestTape& tape, const Variable& x, const Labels&, LossWeights&) {
        const Variable centre = mean(tape, x, Over::batch | Over::pixels);
        return mean(tape, square(compute(tape, x * centre - max(tape, x))));
      },
      // A learnt weight of a built-in loss, and a penalty on parameters.
      [](TestTape& tape, const Variable& x, const Labels& labels, LossWeights& weights) {
        const Variable entropy = scale(tape, cross_entropy(tape, {x, {2, 2}}, labels), 2);
        return add(tape, compute(tape, entropy * weights.log_variance),
                   sum(tape, square(weights.gains)));
      },
      [](TestTape& tape, const Variable&, const Labels&, LossWeights& weights) {
        return sum(tape, weights.gains * weights.log_variance);
      }};
  for (std::size_t which = 0; which < losses.size(); ++which) {
    INFO("loss ", which);
    TestContext alone;
    const std::vector<float> wanted = own_loss_results(alone, {}, 0, 3, losses[which]);
    std::array<std::vector<float>, 3> results;
    on_ranks(3, [&](TestContext& context, CommunicatorRef world) {
      const Index rank = world.rank();  // They have no image, one and two.
      results.at(rank) = own_loss_results(context, world, rank / 2, rank, losses[which]);
    });
    for (const std::vector<float>& result : results) {
      for (std::size_t i = 0; i < wanted.size(); ++i) {
        CHECK(result.at(i) == doctest::Approx(wanted[i]).epsilon(1e-5));
      }
    }
  }
}

TEST_CASE("one_hot and is_labelled leave ignored pixels out") {
  TestContext context;
  TestTape tape(context);
  const Labels labels(context, {1, 1, 3, 1}, std::vector<std::int32_t>{17, -1, 2}, 18);
  std::vector<float> wanted(54);
  wanted[17] = wanted[38] = 1;
  CHECK(context.download(one_hot(tape, labels).value()) == wanted);
  CHECK(context.download(is_labelled(tape, labels).value()) == std::vector{1.F, 0.F, 1.F});
}

}  // namespace
}  // namespace encoding::testing
