// Tiled attention and blocked products at sizes that take several tiles, groups and tasks.

#include <doctest/doctest.h>

#include <cstddef>
#include <vector>

#include "encoding/ops/attention.hpp"
#include "encoding/ops/matmul.hpp"
#include "support/operation.hpp"

namespace encoding::testing {
namespace {

/// The CPU without its own attention, so that it takes the path of a GPU.
struct CpuByProducts : Cpu {
  using Cpu::Cpu;
  static void attend() = delete;
};
static_assert(!AttendsInTiles<CpuByProducts>);

/// The result, and then the gradient of each input.
template <Backend B, class Operation>
Arrays both_directions(int threads, const Arrays& inputs, const Operation& operation) {
  Context<B> context({.threads = threads});
  Tape tape(context);
  Variables watched;
  for (const Array& input : inputs) {
    watched.push_back(tape.watch(context.upload(input.shape, input.floats())));
  }
  const Variable y = operation(tape, watched);
  tape.gradients(tape.record(context.zeros({}), [&](Tape<B>& pass, const Tensor& /*unused*/) {
    pass.give(pass.slot(y), context.upload(y.shape(), random_array(y.shape(), 9).floats()));
  }));
  Arrays results;
  const auto add = [&](const Tensor& tensor) {
    const std::vector<float> values = context.download(tensor);
    results.push_back({tensor.shape(), {values.begin(), values.end()}});
  };
  add(y.value());
  for (const Variable& input : watched) add(tape.gradient_of(input));
  return results;
}

TEST_CASE("tiled attention agrees with attention by products, on any number of threads") {
  const Arrays inputs{random_array({2, 1, 293, 20}, 1, 0, 3), random_array({2, 1, 101, 20}, 2),
                      random_array({2, 1, 101, 38}, 3), random_array({1, 2, 293, 101}, 4)};
  const auto attended = [](auto& tape, const Variables& v) {
    return attend(tape, v[0], v[1], v[2],
                  {.heads = 2, .parts = 2, .dropout = 0.2F, .block_elements = 20000, .bias = v[3]});
  };
  const Arrays tiled = both_directions<Cpu>(1, inputs, attended);
  const Arrays threaded = both_directions<Cpu>(3, inputs, attended);
  const Arrays by_products = both_directions<CpuByProducts>(2, inputs, attended);
  for (std::size_t i = 0; i < tiled.size(); ++i) {
    CHECK(threaded[i].values == tiled[i].values);
    CHECK(largest_error(tiled[i], by_products[i]) <= 1e-5);
  }
}

TEST_CASE("matmul does not depend on the number of threads") {
  const Arrays inputs{random_array({1, 1, 200, 300}, 1), random_array({1, 1, 300, 21}, 2)};
  const auto product = [](auto& tape, const Variables& v) { return matmul(tape, v[0], v[1]); };
  const Arrays alone = both_directions<Cpu>(1, inputs, product);
  const Arrays threaded = both_directions<Cpu>(3, inputs, product);
  for (std::size_t i = 0; i < alone.size(); ++i) CHECK(threaded[i].values == alone[i].values);
}

TEST_CASE("attention's memory does not grow with the square of the tokens") {
  constexpr Index tokens = 1500;  // With fewer, the padding of AVX-512 would count.
  Context<Cpu> context({.threads = 1, .memory_limit = tokens * tokens * sizeof(float) / 2});
  Tape tape(context);
  const Variable x = tape.watch(upload(context, random_array({1, 1, tokens, 2}, 1)));
  const Variable y = attend(tape, x, x, x);
  CHECK_NOTHROW(backpropagate(tape, {{y, context.zeros(y.shape())}}));
}

}  // namespace
}  // namespace encoding::testing
