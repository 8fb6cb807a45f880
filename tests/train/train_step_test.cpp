#include "encoding/train/train_step.hpp"

#include <doctest/doctest.h>

#include <cmath>
#include <span>

#include "encoding/ops/cross_entropy.hpp"
#include "encoding/train/adamw.hpp"
#include "encoding/train/sgd.hpp"
#include "encoding/train/transfer.hpp"
#include "support/array.hpp"
#include "support/labels.hpp"
#include "train/tiny_model.hpp"

namespace encoding::testing {
namespace {

/// All values of a model in one row.
Array flattened(const StateDict& state) {
  std::vector<double> all;
  for (const NamedArray& array : state)
    all.insert(all.end(), array.values.begin(), array.values.end());
  return {{.channels = std::ssize(all)}, all};
}

/// A TinyModel on six images, of which the second and third are wholly ignored.
struct TinyTraining {
  static constexpr Shape batch{6, 9, 7, 3};

  TestContext* context;
  TinyModel model;
  Parameters parameters = initialize(*context, model);

  Variable loss(TestTape& tape, Index first, Index count) {
    const Array images = images_of(random_array(batch, 1), first, count);
    const Index area = batch.size().area();
    std::vector<std::int32_t> labels = random_labels(batch);
    std::fill_n(labels.begin() + area, 2 * area, -1);
    return cross_entropy(
        tape, model(tape, context->upload(images.shape, images.floats())).main,
        Labels(*context, images.shape, std::span(labels).subspan(first * area, count * area), 3));
  }
  template <Optimizer O>
  float step(O& optimizer, const TrainStepOptions& options, Index first = 0, Index count = 6,
             CommunicatorRef world = {}) {
    const auto objective = [&](TestTape& tape, Index pass) {
      return loss(tape, first + pass * count, count);
    };
    return context->download(train_step(*context, world, optimizer, options, objective)).front();
  }
  [[nodiscard]] Array values() const { return flattened(state_dict(*context, parameters)); }

  /// Leaves only the gradient to change anything.
  void make_plain() {
    model.drop.rate = 0;
    freeze(model.norm);
  }
  /// Of the loss at the present weights, which stay.
  Array gradient(Index first = 0, Index count = 6) {
    const StateDict before = state_dict(*context, parameters);
    Sgd sgd(*context, parameters, {.weight_decay = 0});
    step(sgd, {.rate = 1}, first, count);
    const Array after = values();
    load_state_dict(*context, parameters, before);
    return plus(flattened(before), after, -1);
  }
};

}  // namespace

TEST_CASE("1 x 6, 2 x 3 and 3 x 2 give the same losses, weights and statistics") {
  Arrays losses;
  Arrays weights;
  for (const int ranks : {1, 2, 3}) {
    on_ranks(ranks, [&](TestContext& context, CommunicatorRef world) {
      TinyTraining training{&context};
      Sgd sgd(context, training.parameters);
      Array own{{.channels = 4}};
      for (Index step = 0; step < 4; ++step) {
        own[step] = training.step(sgd, {.step = step, .rate = 0.2F, .clip_norm = 0.1F},
                                  world.rank() * 6 / ranks, 6 / ranks, world);
      }
      if (world.rank() != ranks - 1) return;
      losses.push_back(own);
      weights.push_back(training.values());
    });
    CHECK(largest_error(losses.back(), losses.front()) < 1e-5);
    CHECK(largest_error(weights.back(), weights.front()) < 1e-5);
  }
}

TEST_CASE("accumulation averages gradients, and clipping scales them") {
  TestContext context;
  TinyTraining training{&context};
  training.make_plain();
  const Array start = training.values();
  Sgd sgd(context, training.parameters, {.weight_decay = 0});
  const Array wanted = plus(training.gradient(0, 3), training.gradient(3, 3));
  double factor = 0.5;
  float limit = 0;
  SUBCASE("no limit") {}
  SUBCASE("a limit that is not reached") { limit = 100; }
  SUBCASE("a limit that is") {
    limit = 0.05F;
    factor = limit / std::sqrt(dot(wanted, wanted));
    REQUIRE(factor < 0.4);
  }
  training.step(sgd, {.rate = 1, .passes = 2, .clip_norm = limit}, 0, 3);
  CHECK(largest_error(plus(start, training.values(), -1),
                      plus(Array{start.shape}, wanted, factor)) < 1e-4);
}

TEST_CASE("a batch with no labelled pixel has no gradient") {
  TestContext context;
  TinyTraining training{&context};
  training.make_plain();
  CHECK(training.gradient(1, 2).values == Array{training.values().shape}.values);
}

TEST_CASE("AdamW follows its formula") {
  TestContext context;
  TinyTraining training{&context};
  training.make_plain();
  training.parameters = parameters_of(training.model);
  std::erase_if(training.parameters,
                [](const auto& entry) { return !entry.parameter.trainable(); });
  AdamW adam(context, training.parameters, {.epsilon = 1e-3F, .weight_decay = 0.1F});
  Array wanted = training.values();
  Array mean{wanted.shape};
  Array square{wanted.shape};
  for (int count = 1; count <= 3; ++count) {
    const Array slope = training.gradient();
    for (Index i = 0; i < wanted.shape.count(); ++i) {
      mean[i] = 0.9 * mean[i] + 0.1 * slope[i];
      square[i] = 0.999 * square[i] + 0.001 * slope[i] * slope[i];
      const double root = std::sqrt(square[i] / (1 - std::pow(0.999, count)));
      wanted[i] -= 0.05 * (0.1 * wanted[i] + mean[i] / (1 - std::pow(0.9, count)) / (root + 1e-3));
    }
    training.step(adam, {.rate = 0.05F});
    CHECK(largest_error(training.values(), wanted) < 2e-5);
  }
}

TEST_CASE("a group of parameters that does not exist is refused") {
  TestContext context;
  const TinyTraining training{&context};
  CHECK_THROWS_WITH(Sgd(context, training.parameters, {.groups = {{.prefix = "haed"}}}),
                    doctest::Contains("'haed'"));
  CHECK_THROWS_AS(AdamW(context, training.parameters, {.groups = {{.prefix = "head."}}}),
                  InputError);
}

TEST_CASE("a transfer needs the whole backbone, and lists the rest") {
  TestContext context;
  const TinyTraining training{&context};
  StateDict state = state_dict(context, training.parameters);
  state.back() = {"head.bias", {5}, std::vector<float>(5)};
  state.push_back({"pretrained.fc.bias", {1}, {0}});
  const WeightMatch match = match_weights(training.parameters, state);
  CHECK(match.loaded.size() == 6);
  CHECK(match.fresh == std::vector<std::string>{"head.bias"});
  CHECK(match.skipped == std::vector<std::string>{"head.bias", "pretrained.fc.bias"});
  state.push_back({"pretrained.deeper.bias", {1}, {0}});
  CHECK_THROWS_WITH(match_weights(training.parameters, state), doctest::Contains("deeper"));
}

TEST_CASE("a first convolution keeps its response on other channels") {
  const auto adapted = [](Index channels) {
    StateDict state{{"pretrained.conv1.weight", {1, 3, 1, 1}, {1, 2, 4}}};
    adapt_input_channels(state, channels);
    return state.front().values;
  };
  CHECK(adapted(1) == std::vector{7.0F});
  CHECK(adapted(3) == std::vector{1.0F, 2.0F, 4.0F});
  CHECK(adapted(6) == std::vector{0.5F, 1.0F, 2.0F, 0.5F, 1.0F, 2.0F});
  StateDict four{{"pretrained.conv1.weight", {1, 4, 1, 1}, {1, 2, 4, 8}}};
  CHECK(adapt_input_channels(four, 2, "pretrained.", 4));
  CHECK(four.front().values == std::vector{5.0F, 10.0F});
}

}  // namespace encoding::testing
