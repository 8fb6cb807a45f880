#include <doctest/doctest.h>

#include <utility>
#include <vector>

#include "encoding/ops/resize.hpp"
#include "support/operation.hpp"
#include "support/reference.hpp"

namespace encoding::testing {
namespace {

TEST_CASE("resize matches its reference") {
  const std::vector<std::pair<Size, Size>> sizes{
      {{3, 4}, {7, 9}}, {{9, 7}, {2, 3}}, {{5, 2}, {3, 7}}, {{1, 1}, {3, 2}},
      {{3, 4}, {1, 1}}, {{1, 3}, {4, 3}}, {{2, 3}, {2, 3}}};
  for (const auto& pair : sizes) {
    for (const bool corners : {true, false}) {
      INFO(pair.first, " to ", pair.second, ", corners ", corners);
      check_operation(
          {{random_array(Shape{2, 0, 0, 17}.with_size(pair.first), 1)},
           [&](TestTape& tape, const Variables& v) {
             return resize(tape, v[0], pair.second, {corners});
           },
           [&](const Arrays& a) { return reference::resize(a[0], pair.second, corners); }});
    }
  }
}

}  // namespace
}  // namespace encoding::testing
