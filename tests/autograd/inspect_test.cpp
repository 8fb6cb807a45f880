#include "encoding/autograd/inspect.hpp"

#include <doctest/doctest.h>

#include <limits>
#include <numeric>
#include <vector>

#include "support/backend.hpp"
#include "support/refusals.hpp"

namespace encoding::testing {
namespace {

TEST_CASE("inspect: the statistics are of the finite values, and the others are counted") {
  TestContext context;
  constexpr float infinity = std::numeric_limits<float>::infinity();
  const Tensor x = context.upload(
      {1, 1, 2, 3},
      std::vector{1.F, std::numeric_limits<float>::quiet_NaN(), 3.F, -infinity, infinity, 2.F});
  CHECK(detail::text(inspect(context, x)) ==
        "float32 [N 1, H 1, W 2, C 3]\n"
        "  min 1, max 3, mean 2, std 0.8165; 1 NaN, 2 infinite\n"
        "  [0, 0, 0, :]          1        nan          3\n"
        "  [0, 0, 1, :]       -inf        inf          2");
  const TensorInfo slice = inspect(TestTape(context), x.channels(2, 1));
  CHECK(slice.is_finite());
  CHECK(slice.values == std::vector<double>{3, 2});
  CHECK(slice.at(0, 0, 1, 0) == 2);
  check_mentions(refusal([&] { return slice.at(0, 0, 2, 0); }), {"[0, 0, 2, 0] is outside"});
  check_mentions(detail::text(inspect(context, Tensor())), {"empty tensor"});
}

TEST_CASE("inspect: a large tensor is abbreviated, and each element type prints") {
  TestContext context;
  std::vector<float> values(240);
  std::iota(values.begin(), values.end(), 0.F);
  const std::string lines =
      detail::text(inspect(context, context.upload({2, 3, 4, 10}, values, ElementType::bfloat16)));
  check_mentions(lines, {"bfloat16", "2  ...          7", "\n  ...\n", "[1, 2, 3, :]", "239"});
  CHECK(std::ranges::count(lines, '\n') == 8);

  const std::vector<std::int32_t> classes{16777217, -1, 5, 6};
  const Tensor labels = context.empty({1, 2, 1, 2}, ElementType::int32);
  context.backend().upload(labels.mutable_data<void>(), classes.data(), labels.bytes());
  check_mentions(detail::text(inspect(context, labels)), {"int32", "max 16777217"});
  check_mentions(detail::text(inspect(context, labels.channels(1, 1))),
                 {"[0, 0, :, 0]         -1", "[0, 1, :, 0]          6"});
}

}  // namespace
}  // namespace encoding::testing
