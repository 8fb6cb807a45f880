#include <doctest/doctest.h>

#include <cmath>
#include <vector>

#include "encoding/ops/softmax.hpp"
#include "support/broadcast.hpp"
#include "support/operation.hpp"

namespace encoding::testing {
namespace {

TEST_CASE("softmax and log_softmax match their references") {
  for (const Index channels : {3, 21, 150}) {
    for (const bool is_log : {false, true}) {
      check_operation(
          {{random_array({2, 2, 3, channels}, 1)},
           [&](TestTape& tape, const Variables& v) {
             return is_log ? log_softmax(tape, v[0]) : softmax(tape, v[0]);
           },
           [&](const Arrays& a) {
             const Array odds = elementwise([](double x) { return std::exp(x); }, a[0]);
             return elementwise(
                 [&](double own, double all) { return is_log ? std::log(own / all) : own / all; },
                 odds, summed_over(odds, Over::channels));
           }});
    }
  }
}

TEST_CASE("softmax does not overflow") {
  TestContext context;
  TestTape tape(context);
  const Tensor x = context.upload({.channels = 3}, std::vector{2000.F, 1000.F, -HUGE_VALF});
  CHECK(context.download(softmax(tape, x).value()) == std::vector{1.F, 0.F, 0.F});
  CHECK(context.download(log_softmax(tape, x).value()) == std::vector{0.F, -1000.F, -HUGE_VALF});
}

}  // namespace
}  // namespace encoding::testing
