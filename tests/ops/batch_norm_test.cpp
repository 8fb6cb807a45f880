#include <doctest/doctest.h>

#include <array>
#include <cmath>
#include <cstddef>
#include <span>

#include "encoding/ops/batch_norm.hpp"
#include "support/operation.hpp"
#include "support/reference.hpp"

namespace encoding::testing {
namespace {

TEST_CASE("batch_norm matches its reference with every epilogue") {
  const Shape shape{2, 3, 3, 19};
  const Shape vector{.channels = 19};
  const reference::Moments running{random_array(vector, 5), random_array(vector, 6, 2, 0.2F)};
  for (const Statistics statistics :
       {Statistics::running, Statistics::this_rank, Statistics::all_ranks}) {
    for (const float slope : {1.0F, 0.0F, 0.25F}) {
      for (const bool adds : {false, true}) {
        INFO("statistics ", static_cast<int>(statistics), ", slope ", slope, ", residual ", adds);
        Arrays inputs{random_array(shape, 1, 0.5F, 2)};
        if (adds) inputs.push_back(random_array(shape, 2));
        const std::size_t maps = inputs.size();
        inputs.insert(inputs.end(), {random_array(vector, 3), random_array(vector, 4)});
        const auto operation = [&](TestTape& tape, const Variables& v) {
          TestContext& context = tape.context();
          const BatchNormState state{v[maps], v[maps + 1], upload(context, running.mean),
                                     upload(context, running.variance)};
          const Tensor slice = v[0].value().is_dense() ? Tensor() : upload_slice(context, {shape});
          return batch_norm(tape, v[0], state, statistics,
                            {adds ? v[1] : Variable(), {slope}, slice});
        };
        const auto plain = [&](const Arrays& a) {
          const bool fixed = statistics == Statistics::running;
          const Array y = reference::normalize(a[0], fixed ? running : reference::moments(a[0]),
                                               a[maps], a[maps + 1]);
          return reference::activate(adds ? plus(y, a[1]) : y, slope);
        };
        check_operation({inputs, operation, plain, maps});
      }
    }
  }
}

/// Counts the collectives that pass through it.
struct CountingWorld {
  CommunicatorRef world;
  int collectives = 0;

  [[nodiscard]] int rank() const { return world.rank(); }
  [[nodiscard]] int size() const { return world.size(); }
  void all_reduce(std::span<float> values) {
    ++collectives;
    world.all_reduce(values);
  }
  void all_gather(std::span<const std::byte> mine, std::span<std::byte> all) {
    ++collectives;
    world.all_gather(mine, all);
  }
};

struct NormPass {
  Array y, dx, d_weight, d_bias, mean, variance;
  int forward_collectives = 0;
  int backward_collectives = 0;
};

/// With a momentum of 1, so that the running statistics are the batch's.
NormPass norm_pass(TestContext& context, CommunicatorRef ranks, const Array& x, const Array& dy,
                   Statistics statistics = Statistics::all_ranks) {
  CountingWorld world{ranks};
  TestTape tape(context, world);
  const Shape vector{.channels = x.shape.channels};
  const Variable input = tape.watch(upload(context, x));
  const BatchNormState state{.weight = tape.watch(upload(context, random_array(vector, 3))),
                             .bias = tape.watch(upload(context, random_array(vector, 4))),
                             .running_mean = context.zeros(vector),
                             .running_variance = context.zeros(vector),
                             .momentum = 1};
  const Variable y = batch_norm(tape, input, state, statistics, {.activation = Activation::relu()});
  const int forward = world.collectives;
  backpropagate(tape, {{y, upload(context, dy)}});
  return {download(context, y.value()),
          download(context, tape.gradient_of(input)),
          download(context, tape.gradient_of(state.weight)),
          download(context, tape.gradient_of(state.bias)),
          download(context, state.running_mean),
          download(context, state.running_variance),
          forward,
          world.collectives - forward};
}

TEST_CASE("sync batch norm is one norm of the joined batch, whatever the ranks hold") {
  const std::array<Shape, 4> shapes{{{2, 3, 5, 19}, {0, 4, 4, 19}, {1, 1, 1, 19}, {1, 7, 2, 19}}};
  const std::array<Index, 4> first_rows{0, 30, 30, 31};
  Array x = random_array({45, 1, 1, 19}, 1);
  for (Index i = Index{31} * 19; i < x.shape.count(); ++i) x[i] *= 4;
  const Array dy = random_array(x.shape, 2);
  const auto share = [&](const Array& all, std::size_t rank) {
    return Array{shapes.at(rank),
                 images_of(all, first_rows.at(rank), shapes.at(rank).rows()).values};
  };
  std::array<NormPass, 4> passes;
  on_ranks(4, [&](TestContext& context, CommunicatorRef world) {
    const auto rank = static_cast<std::size_t>(world.rank());
    passes.at(rank) = norm_pass(context, world, share(x, rank), share(dy, rank));
  });

  TestContext context;
  const NormPass whole = norm_pass(context, {}, x, dy);
  Array d_weight{whole.d_weight.shape};
  Array d_bias{whole.d_bias.shape};
  for (std::size_t rank = 0; rank < passes.size(); ++rank) {
    CAPTURE(rank);
    const NormPass& own = passes.at(rank);
    CHECK(largest_error(own.y, share(whole.y, rank)) <= 1e-5);
    CHECK(largest_error(own.dx, share(whole.dx, rank)) <= 1e-5);
    CHECK(largest_error(own.variance, whole.variance) <= 1e-5);
    CHECK(own.mean.values == passes[0].mean.values);
    CHECK(own.forward_collectives == 1);
    CHECK(own.backward_collectives == 1);
    d_weight = plus(d_weight, own.d_weight);
    d_bias = plus(d_bias, own.d_bias);
  }
  CHECK(largest_error(d_weight, whole.d_weight) <= 1e-5);
  CHECK(largest_error(d_bias, whole.d_bias) <= 1e-5);
}

TEST_CASE("local and running statistics need no collective") {
  std::array<int, 2> counts{-1, -1};
  on_ranks(2, [&](TestContext& context, CommunicatorRef world) {
    const Array x = random_array({2, 2, 2, 3}, 1);
    const NormPass local = norm_pass(context, world, x, x, Statistics::this_rank);
    const NormPass fixed = norm_pass(context, world, x, x, Statistics::running);
    counts.at(static_cast<std::size_t>(world.rank())) =
        local.forward_collectives + local.backward_collectives + fixed.forward_collectives +
        fixed.backward_collectives;
  });
  CHECK(counts == std::array{0, 0});
}

TEST_CASE("batch norm keeps the variance under a large mean, and survives a constant channel") {
  Array x = random_array({3, 9, 11, 17}, 1, 1000, 0.1F);
  for (Index row = 0; row < x.shape.rows(); ++row) x[row * 17 + 2] = 1000.5;
  const reference::Moments wanted = reference::moments(x);
  const Array unbiased = plus({wanted.variance.shape}, wanted.variance, 297.0 / 296);
  for (const int ranks : {1, 3}) {
    NormPass pass;
    on_ranks(ranks, [&](TestContext& context, CommunicatorRef world) {
      const Array own = images_of(x, world.rank(), 3 / ranks);
      const NormPass result = norm_pass(context, world, own, random_array(own.shape, 2));
      if (world.rank() == 0) pass = result;
    });
    CHECK(largest_error(pass.mean, wanted.mean) <= 1e-7);
    CHECK(largest_error(pass.variance, unbiased) <= 1e-5);
    CHECK(pass.variance[2] == 0);
    CHECK(pass.y[2] == reference::activate(random_array({.channels = 17}, 4))[2]);
    CHECK(std::isfinite(dot(pass.dx, pass.dx)));
  }
}

TEST_CASE("batch norm moves its running statistics by the momentum") {
  TestContext context;
  TestTape tape(context);
  const auto scalar = [&](double value) { return upload(context, {{}, {value}}); };
  const BatchNormState state{scalar(1), scalar(0), scalar(10), scalar(1)};
  batch_norm(tape, upload(context, {{.width = 3}, {1, 3, 5}}), state, Statistics::this_rank);
  CHECK(context.download(state.running_mean)[0] == doctest::Approx(9.3));
  CHECK(context.download(state.running_variance)[0] == doctest::Approx(1.3));
  CHECK_THROWS_WITH_AS(batch_norm(tape, scalar(2), state, Statistics::this_rank),
                       doctest::Contains("`batch_size`"), InputError);
  CHECK_THROWS_AS(batch_norm(tape, context.zeros({2, 1, 1, 2}), state, Statistics::running),
                  InputError);
  BatchNormState halved = state;
  halved.weight = context.zeros({}, ElementType::bfloat16);
  CHECK_THROWS_WITH_AS(batch_norm(tape, scalar(2), halved, Statistics::running),
                       doctest::Contains("the weight must be fp32"), InputError);
}

}  // namespace
}  // namespace encoding::testing
