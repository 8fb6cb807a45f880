#include "encoding/interactive/fbrs_engine.hpp"

#include <doctest/doctest.h>

#include <vector>

#include "encoding/cpu.hpp"
#include "encoding/nn/state.hpp"
#include "support/array.hpp"

namespace encoding::testing {
namespace {

TEST_CASE("each refinement starts from the plain pass, and has the gradient of its logits") {
  Context<Cpu> context({.threads = 1, .onednn_only = true});
  const FbrsSpec spec{.backbone = "resnet18", .output_stride = 16, .width = 16};
  Fbrs<SyncBatchNorm> net(spec);
  initialize(context, net);
  FbrsEngine engine(context, net);
  const Size size{21, 26};
  ClickInput input{
      size, random_array({1, 21, 26, 3}, 1).floats(), {{4, 7}, {20.5, 3, false}}, true};
  const auto as_array = [](const std::vector<float>& values) {
    return Array{{.channels = std::ssize(values)}, {values.begin(), values.end()}};
  };

  Tape tape(context, inference);
  const PackedClicks clicks =
      pack_clicks(std::vector{input.clicks, Clicks{{21, 7}, {4.5, 3, false}}});
  const Tensor images =
      context.upload({2, 21, 26, 3}, detail::with_mirror_image(input.image, size));
  const Array plain = as_array(context.download(
      upsample(tape, net(tape, images, context.upload(clicks.shape, clicks.values))).value()));
  const Array upstream = random_array(plain.shape, 2);

  for (const auto& [refinement, count] : {std::pair<Refinement, Index>{Refinement::none, 0},
                                          {Refinement::fbrs_a, 2 * 512},
                                          {Refinement::fbrs_b, 2 * (16 + 32)},
                                          {Refinement::fbrs_c, 2 * 16},
                                          {Refinement::rgb, 3 * size.area()},
                                          {Refinement::distance_maps, 2 * size.area()}}) {
    const int number = static_cast<int>(refinement);
    CAPTURE(number);
    input.refinement = refinement;
    REQUIRE(engine.prepare(input) == count);
    CHECK(largest_error(as_array(engine.forward({}, false)), plain) <= 1e-5);
    if (count == 0) continue;
    const Array zeros{{.channels = count}};
    CHECK(largest_error(as_array(engine.forward(zeros.floats(), true)), plain) <= 1e-5);
    const Array gradient = as_array(engine.backward(upstream.floats()));
    const double length = std::sqrt(dot(gradient, gradient));
    const auto moved = [&](double distance) {
      return dot(upstream, as_array(engine.forward(
                               plus(zeros, gradient, distance / length).floats(), false)));
    };
    // A finite step crosses some of the ReLUs' kinks.
    CHECK((moved(1e-3) - moved(-1e-3)) / 2e-3 == doctest::Approx(length).scale(0).epsilon(0.02));
  }
}

TEST_CASE("the head fits any ResNet, and the tensors tell which") {
  for (const char* const backbone :
       {"resnet18", "resnet50s", "resnet50d", "resnext50_32x4d", "resnest50"}) {
    const FbrsSpec spec{.backbone = backbone, .width = 256};
    Fbrs<SyncBatchNorm> net(spec);
    StateDict shapes;
    for (const auto& [name, parameter] : parameters_of(net))
      shapes.push_back({name, parameter.dimensions(), {}});
    CHECK(infer_fbrs_spec(shapes) == spec);
    shapes.erase(shapes.begin());
    CHECK(!infer_fbrs_spec(shapes));
  }
  CHECK_THROWS_AS(Fbrs<SyncBatchNorm>({.backbone = "xception65"}), InputError);
}

}  // namespace
}  // namespace encoding::testing
