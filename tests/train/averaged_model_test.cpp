// Copies of models: `deep_copy` and `AveragedModel`.

#include "encoding/train/averaged_model.hpp"

#include <doctest/doctest.h>

#include <memory>
#include <vector>

#include "encoding/models/erased.hpp"
#include "encoding/nn/sequential.hpp"
#include "encoding/nn/state.hpp"
#include "support/noise.hpp"
#include "support/refusals.hpp"

namespace encoding::testing {
namespace {

auto unit_of(Index out) { return conv_unit<BatchNorm>({.in = 3, .out = out}); }

template <class M>
std::vector<float> prediction_of(TestContext& context, M& model) {
  Tape tape(context, inference);
  return context.download(model(tape, normal_noise(context, {1, 2, 2, 3})).value());
}

struct PointsToLayer {
  std::shared_ptr<Conv2d> conv = std::make_shared<Conv2d>(Conv2dOptions{.in = 1, .out = 1});
  void visit(const Visitor& visitor) const { visitor("conv", *conv); }
};

TEST_CASE("deep_copy: the copy has the values, and keeps them when the model changes") {
  TestContext context;
  auto net = unit_of(4);
  freeze(std::get<0>(net.layers()));
  const Parameters all = initialize(context, net);
  context.upload(all[3].parameter.value(), std::vector(4, -0.5F));  // The running mean.
  const std::vector<float> before = prediction_of(context, net);
  auto copy = deep_copy(context, net);
  reset_parameters(context, all, 2);
  CHECK(prediction_of(context, net) != before);
  CHECK(prediction_of(context, copy) == before);
  CHECK(!parameters_of(copy)[0].parameter.trainable());
  allocate(context, copy);  // The copy owns its memory, and so keeps it.
  CHECK(prediction_of(context, copy) == before);

  PointsToLayer shallow;
  initialize(context, shallow);
  check_mentions(refusal([&] { return deep_copy(context, shallow); }), {"both point to", "conv"});
}

TEST_CASE("deep_copy: a model that cannot be copied takes a twin") {
  using Erased = AnyClassifier<TestBackend>;
  TestContext context;
  Erased net(unit_of(4));
  initialize(context, net);
  Erased copy = deep_copy(context, net, Erased(unit_of(4)));
  CHECK(prediction_of(context, copy) == prediction_of(context, net));
  check_mentions(refusal([&] { return deep_copy(context, net, Erased(unit_of(5))); }),
                 {"0.weight", "N 4", "N 5"});
}

TEST_CASE("AveragedModel: it predicts with the average, after each update and after loading") {
  TestContext context;
  auto net = unit_of(4);
  const Parameters all = initialize(context, net);
  AveragedModel ema(context, net, 0.75F);
  static_assert(Module<decltype(ema)>);
  const StateDict first = state_dict(context, all);
  const std::vector<float> at_first = prediction_of(context, net);
  CHECK(prediction_of(context, ema) == at_first);

  reset_parameters(context, all, 2);
  context.upload(all[3].parameter.value(), std::vector(4, -2.F));
  const StateDict second = state_dict(context, all);
  CHECK(prediction_of(context, ema) == at_first);
  ema.update(1000);
  StateDict mixed = first;
  for (std::size_t i = 0; i < mixed.size(); ++i) {
    for (std::size_t j = 0; j < mixed[i].values.size(); ++j) {
      mixed[i].values[j] += (second[i].values[j] - first[i].values[j]) / 4;
    }
  }
  load_state_dict(context, all, mixed);
  CHECK(prediction_of(context, ema) == prediction_of(context, net));

  load_state_dict(context, allocate(context, ema), first, Loading::strict);
  CHECK(prediction_of(context, ema.model()) == at_first);
  ema.update(1000);
  CHECK(prediction_of(context, ema) != at_first);
}

}  // namespace
}  // namespace encoding::testing
