#include <doctest/doctest.h>

#include <vector>

#include "encoding/ops/rectify.hpp"
#include "support/operation.hpp"
#include "support/reference.hpp"

namespace encoding::testing {
namespace {

TEST_CASE("rectify divides by the taps inside the image") {
  for (const Convolution& convolution : {Convolution{{2, 9, 8, 1}, 21, 3, 1, 1, 1},
                                         {{1, 9, 8, 1}, 3, 7, 2, 3, 1},
                                         {{1, 9, 8, 1}, 3, 3, 1, 4, 4},
                                         {{1, 9, 8, 1}, 3, 5, 2, 4, 2}}) {
    const Index kernel = convolution.kernel;
    const Array taps = reference::conv2d(
        random_array(convolution.input, 1, 1, 0), random_array(convolution.weights(), 1, 1, 0),
        {convolution.stride, convolution.padding, convolution.dilation});
    for (const Rectify mode : {Rectify::sum, Rectify::average}) {
      INFO("kernel ", kernel, ", dilation ", convolution.dilation);
      const double whole = mode == Rectify::sum ? kernel * kernel : 1;
      check_operation({{random_array(taps.shape, 1)},
                       [&](TestTape& tape, const Variables& v) {
                         return rectify(tape, v[0], convolution, mode);
                       },
                       [&](const Arrays& a) {
                         return tabulate(taps.shape, [&](Index n, Index y, Index x, Index c) {
                           return a[0](n, y, x, c) * whole / taps(n, y, x, c);
                         });
                       }});
    }
  }
}

TEST_CASE("rectify counts a tap too many where both borders clip, as trained weights expect") {
  TestContext context;
  TestTape tape(context);
  const Convolution convolution{{1, 1, 3, 1}, 1, 3, 1, 2, 2};
  const Variable y =
      rectify(tape, upload(context, {convolution.input, {1, 1, 1}}), convolution, Rectify::average);
  CHECK(context.download(y.value()) == std::vector<float>{0.5F, 0.5F, 0.5F});
}

}  // namespace
}  // namespace encoding::testing
