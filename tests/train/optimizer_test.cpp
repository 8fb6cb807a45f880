#include <doctest/doctest.h>

#include <cmath>
#include <limits>
#include <map>
#include <string>
#include <vector>

#include "encoding/encoding.hpp"
#include "support/array.hpp"
#include "support/labels.hpp"
#include "support/refusals.hpp"
#include "train/tiny_model.hpp"

namespace encoding::testing {
namespace {

Variable tiny_loss(TestTape& tape, TinyModel& model, std::uint64_t seed) {
  const Shape batch{2, 9, 7, 3};
  TestContext& context = tape.context();
  const Tensor images = context.upload(batch, random_array(batch, seed).floats());
  return cross_entropy(tape, model(tape, images).main,
                       Labels(context, batch, random_labels(batch), TinyModel::classes));
}

Gradients tiny_gradients(TestContext& context, TinyModel& model, std::uint64_t seed) {
  TestTape tape(context);
  return tape.gradients(tiny_loss(tape, model, seed));
}

std::vector<float> all_values(TestContext& context, TinyModel& model) {
  std::vector<float> all;
  for (const NamedArray& array : state_dict(context, parameters_of(model)))
    all.insert(all.end(), array.values.begin(), array.values.end());
  return all;
}

struct Factors {
  double rate = 1;
  double decay = 1;
};

/// Three steps against v = momentum v + g + decay p and p = p - rate v, in double precision.
void check_sgd_formula(const SgdOptions& options, const std::map<std::string, Factors>& factors) {
  TestContext context;
  TinyModel model;
  const Parameters parameters = initialize(context, model);
  Sgd sgd(context, parameters, options);
  std::map<std::string, std::vector<double>> velocities;
  for (const float rate : {0.5F, 0.25F, 0.75F}) {
    const Gradients gradients = tiny_gradients(context, model, std::llround(4 * rate));
    std::map<std::string, std::vector<double>> wanted;
    for (const auto& [name, parameter] : parameters) {
      if (parameter.role() == Role::statistic) continue;
      const Factors own = factors.contains(name) ? factors.at(name) : Factors();
      const std::vector<float> values = context.download(parameter.value());
      const std::vector<float> gradient = context.download(gradients.of(parameter.value()));
      std::vector<double>& velocity = velocities[name];
      velocity.resize(values.size());
      for (std::size_t i = 0; i < values.size(); ++i) {
        velocity[i] = options.momentum * velocity[i] + gradient[i] +
                      options.weight_decay * own.decay * values[i];
        wanted[name].push_back(values[i] - rate * own.rate * velocity[i]);
      }
    }
    sgd.step(gradients, rate);
    REQUIRE(wanted.size() == 5);
    for (const auto& [name, parameter] : parameters) {
      const std::vector<float> got = context.download(parameter.value());
      double error = 0;
      for (std::size_t i = 0; i < wanted[name].size(); ++i)
        error = std::max(error, std::abs(got[i] - wanted[name][i]) / (1 + std::abs(got[i])));
      CHECK_MESSAGE(error < 2e-6, name, " at the rate ", rate);
    }
  }
}

}  // namespace

TEST_CASE("SGD follows its formula") {
  SUBCASE("plain") { check_sgd_formula({.momentum = 0, .weight_decay = 0}, {}); }
  SUBCASE("momentum") { check_sgd_formula({.momentum = 0.8F, .weight_decay = 0}, {}); }
  SUBCASE("weight decay") { check_sgd_formula({.momentum = 0, .weight_decay = 0.1F}, {}); }
  SUBCASE("both") { check_sgd_formula({.momentum = 0.8F, .weight_decay = 0.1F}, {}); }
}

TEST_CASE("each factor of a parameter group acts on its parameters alone") {
  const auto with = [](std::vector<ParameterGroup> groups) {
    return SgdOptions{.momentum = 0.8F, .weight_decay = 0.1F, .groups = std::move(groups)};
  };
  SUBCASE("the rate, by prefix") {
    check_sgd_formula(with({{.prefix = "head", .rate = 3}}),
                      {{"head.weight", {.rate = 3}}, {"head.bias", {.rate = 3}}});
  }
  SUBCASE("the weight decay, by role") {
    check_sgd_formula(
        with({{.role = Role::norm, .weight_decay = 0}}),
        {{"pretrained.norm.weight", {.decay = 0}}, {"pretrained.norm.bias", {.decay = 0}}});
  }
  SUBCASE("groups that overlap multiply") {
    check_sgd_formula(
        with({{.prefix = "head", .rate = 3, .weight_decay = 2},
              {.prefix = "head", .role = Role::bias, .rate = 0.5F, .weight_decay = 2}}),
        {{"head.weight", {3, 2}}, {"head.bias", {1.5, 4}}});
  }
}

TEST_CASE("an optimiser trains weights that were loaded after it was made") {
  TestContext context;
  TinyModel source;
  const StateDict weights = state_dict(context, initialize(context, source, 7));
  const std::vector<float> loaded = all_values(context, source);
  Sgd(context, parameters_of(source)).step(tiny_gradients(context, source, 1), 0.5F);

  TinyModel model;
  Sgd sgd(context, initialize(context, model));
  load_state_dict(context, allocate(context, model), weights);
  CHECK(all_values(context, model) == loaded);
  sgd.step(tiny_gradients(context, model, 1), 0.5F);
  CHECK(all_values(context, model) == all_values(context, source));
  CHECK(state_dict(context, parameters_of(model)).back().values != weights.back().values);
}

TEST_CASE("an optimiser refuses gradients that reach none of its parameters") {
  TestContext context;
  TinyModel model;
  TinyModel other;
  initialize(context, model);
  Sgd sgd(context, initialize(context, other));
  check_mentions(refusal([&] { sgd.step(tiny_gradients(context, model, 1), 0.5F); }),
                 {"none of this optimiser's parameters"});
}

TEST_CASE("a loss that is not finite on one rank leaves the weights of all as they were") {
  on_ranks(2, [](TestContext& context, CommunicatorRef world) {
    TinyModel model;
    freeze(model.norm);
    Sgd sgd(context, initialize(context, model));
    const std::vector<float> before = all_values(context, model);
    const auto step = [&](float factor) {
      const auto objective = [&](TestTape& tape, Index /*pass*/) {
        return scale(tape, tiny_loss(tape, model, 1), world.rank() == 1 ? factor : 1);
      };
      return context.download(train_step(context, world, sgd, {.rate = 0.5F}, objective)).front();
    };
    CHECK_FALSE(std::isfinite(step(std::numeric_limits<float>::infinity())));
    CHECK(all_values(context, model) == before);
    CHECK(std::isfinite(step(1)));
    CHECK(all_values(context, model) != before);
  });
}

TEST_CASE("two tapes do not mix, and a loss must reach a parameter") {
  TestContext context;
  TinyModel model;
  initialize(context, model);
  TestTape tape(context);
  TestTape other(context);
  const Variable loss = tiny_loss(tape, model, 1);
  check_mentions(refusal([&] { other.gradients(loss); }), {"another tape"});
  check_mentions(refusal([&] { scale(other, loss, 2); }), {"another tape"});
  check_mentions(refusal([&] { other.gradients(scale(other, loss.value(), 2)); }),
                 {"reaches no parameter"});
  CHECK_FALSE(tape.gradients(loss).buckets().empty());
}

}  // namespace encoding::testing
