// What only the emulator can observe or bring about.

#include <doctest/doctest.h>

#include <chrono>
#include <functional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "cuda/emulator/machine.hpp"
#include "cuda/emulator/nccl.hpp"
#include "cuda/small_network.hpp"

namespace encoding::testing {
namespace {

TEST_CASE("a warm training step is one graph, with no stall and no allocation") {
  TestContext context({.cache_memory = true});
  SmallTraining training(context);
  std::function<std::vector<float>()> loss = training.step();
  const auto step_and_read_the_last_loss = [&] { std::exchange(loss, training.step())(); };
  for (int i = 0; i < 5; ++i) step_and_read_the_last_loss();

  const emulator::Counts before = emulator::machine().counts;
  for (int i = 0; i < 3; ++i) step_and_read_the_last_loss();
  const emulator::Counts after = emulator::machine().counts;
  CHECK(after.stalls == before.stalls);
  CHECK(after.allocations == before.allocations);
  CHECK(after.graph_launches == before.graph_launches + 3);
  CHECK(after.convolutions == before.convolutions);
}

TEST_CASE("bias, residual and ReLU run inside cuDNN's convolution") {
  TestContext context({.graphs = false});
  const Convolution convolution{{1, 3, 3, 4}, 8};
  const Tensor x = context.zeros(convolution.input);
  const Tensor weights = context.zeros(convolution.weights());
  const Tensor residual = context.zeros(convolution.output());
  const Tensor y = context.empty(convolution.output());
  const int launches = emulator::machine().counts.launches;
  context.backend().convolve(convolution, x.source(), weights.data(), y.sink(),
                             {weights.data(), residual.source(), Activation::relu()}, nullptr);
  CHECK(emulator::machine().counts.launches == launches);
}

TEST_CASE("taps that never touch the map cost nothing, in any pass") {
  TestContext context({.graphs = false});
  Cuda& backend = context.backend();
  for (const auto& [size, taps] :
       {std::pair<Size, Index>{{5, 5}, 9}, {{4, 5}, 3}, {{5, 4}, 3}, {{4, 4}, 1}}) {
    CAPTURE(size);
    const Convolution convolution{{1, size.height, size.width, 4}, 4, 3, 1, 4, 4};
    const Tensor x = context.zeros(convolution.input);
    const Tensor y = context.zeros(convolution.output());
    const Tensor weights = context.zeros(convolution.weights());
    std::size_t before = 0;
    for (int repeat = 0; repeat < 2; ++repeat) {  // the first also tries each plan
      before = emulator::machine().counts.products;
      backend.convolve(convolution, x.source(), weights.data(), y.sink(), {}, nullptr);
      backend.convolve_backward_data(convolution, y.source(), weights.data(), x.sink());
      backend.convolve_backward_weights(convolution, x.source(), y.source(),
                                        weights.mutable_data());
    }
    CHECK(emulator::machine().counts.products - before ==
          static_cast<std::size_t>(3 * size.area() * taps * 4 * 4));
  }
}

TEST_CASE("an upload of no bytes launches nothing") {
  TestContext context;
  const int launches = emulator::machine().counts.launches;
  context.backend().upload(nullptr, nullptr, 0);
  context.backend().synchronize();
  CHECK(emulator::machine().counts.launches == launches);
}

TEST_CASE("TF32 is used only when it is asked for") {
  const auto square = [](Precision precision) {
    TestContext context({.precision = precision});
    const Tensor x = upload(context, {{}, {1 + 0x1p-12}});
    const Tensor y = context.empty({});
    context.backend().convolve({{}, 1}, x.source(), x.data(), y.sink(), {}, nullptr);
    return context.download(y)[0];
  };
  CHECK(square(Precision::fp32) > 1);
  CHECK(square(Precision::tf32) == 1);
}

TEST_CASE("without a driver there are no GPUs, and the reason is given") {
  const int devices = std::exchange(emulator::machine().devices, 0);
  CHECK(find_cuda_devices().count() == 0);
  CHECK_THROWS_WITH_AS(Cuda(), doctest::Contains("no NVIDIA driver"), InputError);
  emulator::machine().devices = devices;
}

/// All ranks reduce a value and wait for it, after `first(rank)`.
void reduce_after(const std::function<void(int)>& first, RankOptions options = {}) {
  run_ranks(3, [&](ThreadRank& host) {
    TestContext context({.device = host.rank()});
    NcclRank world(context.backend(), host, options);
    const Tensor value = context.zeros({});
    rank_barrier(host);
    first(world.rank());
    world.all_reduce({value.mutable_data(), 1});
    context.backend().synchronize();
  });
}

TEST_CASE("a rank's error stops the ranks that wait for it in NCCL") {
  CHECK_THROWS_WITH_AS(reduce_after([](int rank) { detail::require(rank != 1, "a bad file"); }),
                       "rank 1: a bad file", InputError);
}

TEST_CASE("a silent rank is named after the time-out") {
  using std::chrono::milliseconds;
  const auto dawdle = [](int rank) {
    if (rank == 2) std::this_thread::sleep_for(milliseconds(1500));
  };
  CHECK_THROWS_WITH_AS(reduce_after(dawdle, {.timeout = milliseconds(700)}),
                       doctest::Contains("no word from rank 2"), Error);
}

TEST_CASE("an asynchronous NCCL error ends the wait for a collective") {
  CHECK_THROWS_WITH_AS(reduce_after([](int) { emulator::break_network(); }),
                       doctest::Contains("NCCL failed: remote process exited"), Error);
}

}  // namespace
}  // namespace encoding::testing
