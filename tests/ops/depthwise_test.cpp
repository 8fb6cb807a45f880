#include <doctest/doctest.h>

#include <array>

#include "encoding/ops/depthwise.hpp"
#include "support/broadcast.hpp"
#include "support/operation.hpp"
#include "support/reference.hpp"

namespace encoding::testing {
namespace {

TEST_CASE("depthwise_conv2d matches its reference") {
  // The kernel, the stride, the padding, the dilation and the channels.
  for (const std::array<Index, 5>& row : {std::array<Index, 5>{3, 1, 1, 1, 21},
                                          {3, 2, 1, 1, 20},
                                          {3, 2, 0, 1, 21},
                                          {3, 1, 6, 6, 20},
                                          {3, 2, 2, 2, 21},
                                          {3, 3, 0, 1, 20},
                                          {5, 1, 4, 2, 16},
                                          {5, 2, 2, 1, 16},
                                          {5, 2, 1, 1, 3},
                                          {7, 1, 3, 1, 16},
                                          {7, 2, 3, 1, 4},
                                          {2, 1, 3, 1, 4}}) {
    const Index kernel = row[0];
    const Index channels = row[4];
    const ConvolutionOptions options{row[1], row[2], row[3], channels};
    INFO("kernel ", kernel, ", stride ", options.stride, ", dilation ", options.dilation);
    check_operation(
        {{random_array({2, 4, 11, channels}, 1), random_array({channels, kernel, kernel, 1}, 2),
          random_array({.channels = channels}, 3)},
         [&](TestTape& tape, const Variables& v) {
           return depthwise_conv2d(tape, v[0], v[1], options, v[2]);
         },
         [&](const Arrays& a) {
           return elementwise([](double y, double bias) { return y + bias; },
                              reference::conv2d(a[0], a[1], options), a[2]);
         }});
  }
}

}  // namespace
}  // namespace encoding::testing
