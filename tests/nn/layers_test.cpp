#include <doctest/doctest.h>

#include "encoding/nn/group_norm.hpp"
#include "encoding/nn/initialize.hpp"
#include "encoding/nn/residual.hpp"
#include "encoding/nn/sequential.hpp"
#include "support/launches.hpp"
#include "support/operation.hpp"

namespace encoding::testing {
namespace {

TEST_CASE("GroupNorm runs its epilogue itself, and treats each image alone") {
  CountingContext counting;
  TestContext& context = counting.context;
  Residual unit(GroupNorm(66));
  initialize(context, unit);
  const Array x = random_array({3, 1, 1, 66}, 1);
  const Tensor images = upload(context, x);
  counting.launches();
  TestTape tape(context);
  const Variable y = unit(tape, images);
  CHECK(counting.launches() == "GroupMoments 1, GroupNormAddActivate 1, GroupStatistics 1");

  const Tensor ones = upload(context, random_array({.channels = 66}, 1, 1, 0));
  const Tensor last = upload(context, images_of(x, 2, 1));
  const Variable wanted = group_norm(tape, last, ones, context.zeros(ones.shape()), {.groups = 22},
                                     {.residual = last, .activation = Activation::relu()});
  CHECK(largest_error(images_of(download(context, y.value()), 2, 1),
                      download(context, wanted.value())) <= 1e-6);
}

TEST_CASE("a rectified convolution sees no border in a flat image, in inference too") {
  for (const Rectify mode : {Rectify::sum, Rectify::average}) {
    TestContext context;
    Sequential unit{
        Conv2d({.in = 2, .out = 1, .kernel = 3, .init = Init::constant(1), .rectify = mode}),
        FrozenBatchNorm(1, {.epsilon = 0})};
    initialize(context, unit);
    TestTape tape(context, inference);
    const Variable y = unit(tape, upload(context, random_array({1, 3, 4, 2}, 1, 1, 0)));
    const Array flat = random_array(y.shape(), 1, mode == Rectify::sum ? 18 : 2, 0);
    CHECK(largest_error(download(context, y.value()), flat) <= 1e-6);
  }
}

}  // namespace
}  // namespace encoding::testing
