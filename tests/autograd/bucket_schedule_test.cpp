#include <doctest/doctest.h>

#include <array>
#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "encoding/nn/initialize.hpp"
#include "encoding/ops/elementwise.hpp"
#include "encoding/train/train_step.hpp"
#include "support/operation.hpp"

namespace encoding::testing {
namespace {

/// One of two ranks, which writes down its calls. Its sums are never carried out.
struct RecordingRank {
  std::string calls{};

  static int rank() { return 0; }
  static int size() { return 2; }
  void all_reduce(std::span<float> /*values*/) { calls += "loss "; }
  static void all_gather(std::span<const std::byte> /*mine*/, std::span<std::byte> /*all*/) {}
  void start_all_reduce(std::span<float> values, const std::shared_ptr<void>& owner) {
    CHECK(owner != nullptr);
    calls += detail::text("start", values.size() / detail::parameter_alignment - 1, ' ');
  }
  static void advance_all_reduces() {}
  void finish_all_reduces() { calls += "finish "; }
  void begin_step() { calls += "begin "; }
  void end_step(bool completed) { calls += completed ? "end " : "abandon "; }
};

/// Three parameters, each in a bucket of its own whose size tells its number.
struct ThreeBuckets {
  std::array<Parameter, 3> weights;

  explicit ThreeBuckets(TestContext& context) {
    // The later buckets fill this hole, so that the order of addresses is another.
    Tensor hole = context.empty({.channels = 5 * detail::parameter_alignment});
    for (Index i = 0; i < 3; ++i) {
      weights[i] = Parameter({(i + 1) * detail::parameter_alignment}, Role::weight, {});
      weights[i].bind(context.zeros(weights[i].shape()));
      hole = {};
    }
  }

  /// A chain of steps. Each adds `slope` to the gradient of one parameter, and writes to `calls`.
  Variable loss(TestTape& tape, const std::vector<int>& used, std::string& calls, float slope = 1) {
    Variable value = tape.context().zeros({});
    for (const int i : used) {
      value = tape.record(
          value.value(), [&calls, i, slope, input = tape.slot(value),
                          weight = tape.slot(weights[i])](TestTape& pass, const Tensor& dy) {
            calls += detail::text("back", i, ' ');
            const std::vector<float> part(static_cast<std::size_t>(weight->shape.count()), slope);
            pass.give(weight, pass.context().upload(weight->shape, part));
            pass.give(input, dy);
          });
    }
    return value;
  }
};

struct RecordingOptimizer {
  std::string* calls = nullptr;

  void step(const Gradients& /*gradients*/, float /*rate*/) const { *calls += "update "; }
  static Parameters state() { return {}; }
};

TEST_CASE("a bucket's sum starts once no step can add to it, and the last allocated goes first") {
  const auto calls_for = [](const std::vector<int>& used) {
    TestContext context;
    RecordingRank world;
    ThreeBuckets model(context);
    TestTape tape(context, world, {.sum_over_ranks = true});
    all_reduce(world, tape.gradients(model.loss(tape, used, world.calls)));
    return world.calls;
  };
  CHECK(calls_for({0, 1, 2}) == "loss back2 start2 back1 start1 back0 start0 finish ");
  CHECK(calls_for({0, 1, 2, 1}) == "loss back1 back2 start2 back1 start1 back0 start0 finish ");
  CHECK(calls_for({1, 2, 0}) == "loss back0 back2 start2 back1 start1 start0 finish ");
  CHECK(calls_for({0, 2}) == "loss back2 start2 back0 start0 finish ");
}

TEST_CASE("all_reduce sums the buckets in the same order, and only once") {
  TestContext context;
  RecordingRank world;
  ThreeBuckets model(context);
  TestTape tape(context, world);
  const Gradients sums = all_reduce(
      world, all_reduce(world, tape.gradients(model.loss(tape, {1, 2, 0}, world.calls))));
  CHECK(world.calls == "back0 back2 back1 loss start2 start1 start0 finish ");

  TestTape next(context, world);
  CHECK_THROWS_WITH_AS(next.gradients(model.loss(next, {0}, world.calls), sums),
                       doctest::Contains("only for the last pass"), InputError);
}

TEST_CASE("a step sums in its last pass alone, also the buckets that only earlier passes reach") {
  TestContext context;
  RecordingRank world;
  ThreeBuckets model(context);
  RecordingOptimizer optimizer{&world.calls};
  train_step(context, world, optimizer, {.passes = 2}, [&](TestTape& tape, Index pass) {
    return model.loss(tape, pass == 0 ? std::vector{0, 2} : std::vector{1, 2}, world.calls);
  });
  CHECK(world.calls ==
        "begin back2 back0 loss back2 start2 back1 start1 start0 finish update end ");
}

TEST_CASE("an operation that takes a parameter's slot too late is refused, or summed last") {
  TestContext context;
  RecordingRank world;
  ThreeBuckets model(context);
  TestTape tape(context, world, {.sum_over_ranks = true});
  const Variable late = tape.record(context.zeros({}), [&](TestTape& pass, const Tensor&) {
    pass.give(pass.slot(model.weights[2]), context.zeros(model.weights[2].shape()));
  });
  const auto loss_with = [&](int used) {
    return add(tape, late, model.loss(tape, {used}, world.calls));
  };
  SUBCASE("its bucket has left") {
    CHECK_THROWS_WITH_AS(tape.gradients(loss_with(2)), doctest::Contains("tape.slot"), InputError);
  }
  SUBCASE("nothing else uses its bucket") {
    tape.gradients(loss_with(1));
    CHECK(world.calls == "loss back1 start1 start2 finish ");
  }
}

TEST_CASE("sums made during the backward pass hold every rank's and every pass's part") {
  on_ranks(3, [](TestContext& context, CommunicatorRef world) {
    ThreeBuckets model(context);
    std::string calls;
    const auto slope = static_cast<float>(1 << world.rank());
    TestTape first(context, world);
    Gradients sums = first.gradients(model.loss(first, {0, 1}, calls, slope));
    TestTape last(context, world, {.sum_over_ranks = true});
    sums = last.gradients(model.loss(last, {1, 2, 1, 2}, calls, slope), std::move(sums));
    const std::array wanted{7.0F, 21.0F, 14.0F};
    for (std::size_t i = 0; i < 3; ++i) {
      const std::vector<float> values = context.download(sums.of(model.weights[i].value()));
      CHECK(values == std::vector(values.size(), wanted[i]));
    }
  });
}

}  // namespace
}  // namespace encoding::testing
