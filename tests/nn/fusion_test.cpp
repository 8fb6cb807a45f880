#include <doctest/doctest.h>

#include <string>

#include "encoding/nn/aspp.hpp"
#include "encoding/nn/initialize.hpp"
#include "encoding/nn/residual.hpp"
#include "support/launches.hpp"
#include "support/operation.hpp"

namespace encoding::testing {
namespace {

auto residual_unit() {
  return Residual(Sequential{Conv2d({.in = 5, .out = 5, .kernel = 3}), SyncBatchNorm(5), Relu{},
                             Conv2d({.in = 5, .out = 5}), SyncBatchNorm(5)});
}

TEST_CASE("in training, norm, sum and activation are one kernel in each direction") {
  CountingContext counting;
  TestContext& context = counting.context;
  auto unit = residual_unit();
  initialize(context, unit);
  const Tensor x = upload(context, random_array({2, 4, 4, 5}, 1));
  const Tensor dy = upload(context, random_array(x.shape(), 2));
  counting.launches();

  TestTape tape(context, {.recompute = false});
  const Variable y = unit(tape, tape.watch(x));
  CHECK(counting.launches() ==
        "Convolution 1x1 forward 1, Convolution 3x3 forward 1, NormAddActivate 2, "
        "NormFromMoments 2, NormMoments 2");
  backpropagate(tape, {{y, dy}});
  // The copy and the fill are of the loss.
  CHECK(counting.launches() ==
        "Convolution 1x1 data gradient 1, Convolution 1x1 weight gradient 1, "
        "Convolution 3x3 data gradient 1, Convolution 3x3 weight gradient 1, Copy 1, Fill 1, "
        "NormGradientSums 2, NormInputGradient 2, NormParameterGradients 2");
}

TEST_CASE("in inference, a residual unit is its two convolutions, with the same result") {
  CountingContext counting;
  TestContext& context = counting.context;
  auto unit = residual_unit();
  initialize(context, unit);
  const Tensor x = upload(context, random_array({2, 4, 4, 5}, 1));
  for (int round = 0; round < 2; ++round) {
    TestTape training(context);  // moves the running statistics
    unit(training, x);
    TestTape unfolded(context, {.training = false});
    const Array wanted = download(context, unit(unfolded, x).value());
    TestTape tape(context, inference);
    unit(tape, x);
    counting.launches();
    const Variable y = unit(tape, x);
    CHECK(counting.launches() == "Convolution 1x1 forward 1, Convolution 3x3 forward 1");
    CHECK(largest_error(download(context, y.value()), wanted) <= 1e-5);
  }
}

TEST_CASE("ASPP's branches write into one tensor, with no copy") {
  CountingContext counting;
  TestContext& context = counting.context;
  Aspp<SyncBatchNorm> aspp({.in = 6, .out = 3, .dilations = {1, 2, 3}});
  initialize(context, aspp);
  const Tensor x = upload(context, random_array({2, 4, 4, 6}, 1));
  counting.launches();
  TestTape training(context);
  aspp(training, x);
  CHECK(counting.launches() ==
        "Convolution 1x1 forward 3, Convolution 3x3 forward 3, Drop 1, NormAddActivate 6, "
        "NormFromMoments 6, NormMoments 6, Spread 1, Sum 1");
  TestTape tape(context, inference);
  aspp(tape, x);
  counting.launches();
  aspp(tape, x);
  CHECK(counting.launches() ==
        "Convolution 1x1 forward 3, Convolution 3x3 forward 3, Spread 1, Sum 1");
}

TEST_CASE("a sum that follows a list's own activation is not moved before it") {
  TestContext context;
  TestTape tape(context);
  Residual block(Sequential{Identity{}, LeakyRelu{0.5F}}, Identity{}, LeakyRelu{0.25F});
  CHECK(context.download(block(tape, upload(context, {{}, {-8}})).value())[0] == -3);
}

}  // namespace
}  // namespace encoding::testing
