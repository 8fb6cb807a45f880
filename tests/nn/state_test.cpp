#include "encoding/nn/state.hpp"

#include <doctest/doctest.h>

#include <string>
#include <vector>

#include "encoding/nn/sequential.hpp"
#include "support/backend.hpp"
#include "support/refusals.hpp"

namespace encoding::testing {
namespace {

TEST_CASE("load_state_dict: each mode accepts its own differences, and names the others") {
  using Names = std::vector<std::string>;
  TestContext context;
  auto unit = conv_unit<BatchNorm>({.in = 1, .out = 2});
  const Parameters all = initialize(context, unit);
  const auto scale = [&] { return context.download(all[1].parameter.value()); };
  StateDict state = state_dict(context, all);
  state.push_back({"1.num_batches_tracked", {}, {7}});
  CHECK(load_state_dict(context, all, state, Loading::strict).loaded == 5);

  state[1].values = {2, 3};
  state.push_back({"fc.weight", {1}, {0}});
  CHECK(refusal([&] { load_state_dict(context, all, state, Loading::strict); }) ==
        "the weights have 1 tensor that the model lacks: fc.weight");
  CHECK(scale() == std::vector{1.F, 1.F});
  CHECK(load_state_dict(context, all, state).unexpected == Names{"fc.weight"});
  CHECK(scale() == std::vector{2.F, 3.F});

  state[1].values = {4, 5};
  state[0].name = "conv.weight";
  state[2] = {"1.bias", {1}, {0}};
  check_mentions(refusal([&] { load_state_dict(context, all, state, Loading::strict); }),
                 {"0.weight: the model wants [2, 1, 1, 1], the weights have none",
                  "1.bias: the model wants [2], the weights have [1]", "conv.weight, fc.weight"});
  CHECK(detail::text(load_state_dict(context, all, state, Loading::lenient)) ==
        "loaded 3 tensors\n  missing: 0.weight\n  unexpected: conv.weight, fc.weight\n"
        "  of another shape: 1.bias");
  CHECK(scale() == std::vector{4.F, 5.F});
  check_mentions(refusal([&] { load_state_dict(context, all, {state[0]}, Loading::lenient); }),
                 {"5 of the model's 5 tensors"});
}

}  // namespace
}  // namespace encoding::testing
