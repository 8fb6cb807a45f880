#include <doctest/doctest.h>

#include "encoding/ops/depthwise.hpp"
#include "support/operation.hpp"
#include "support/reference.hpp"

namespace encoding::testing {
namespace {

TEST_CASE("depthwise_conv2d matches its reference") {
  for (const ConvolutionOptions& options : {ConvolutionOptions{1, 1, 1, 21},
                                            {2, 1, 1, 21},
                                            {1, 6, 6, 21},
                                            {2, 2, 2, 21},
                                            {3, 0, 1, 21}}) {
    INFO("stride ", options.stride, ", dilation ", options.dilation);
    check_operation({{random_array({2, 7, 6, 21}, 1), random_array({21, 3, 3, 1}, 2)},
                     [&](TestTape& tape, const Variables& v) {
                       return depthwise_conv2d(tape, v[0], v[1], options);
                     },
                     [&](const Arrays& a) { return reference::conv2d(a[0], a[1], options); }});
  }
}

}  // namespace
}  // namespace encoding::testing
