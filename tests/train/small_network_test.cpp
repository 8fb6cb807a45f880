// One whole network, small enough to train unoptimised under the sanitizers.

#include <doctest/doctest.h>

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "encoding/encoding.hpp"
#include "support/backend.hpp"

namespace encoding::testing {
namespace {

/// Rank 0's losses when the ranks share one batch of four images, step after step.
std::vector<float> small_network_losses(int ranks, Index steps) {
  const Shape whole{4, 25, 19, 3};
  const Shape share{whole.batch / ranks, whole.height, whole.width, whole.channels};
  std::vector<float> pixels(whole.count());
  std::vector<std::int32_t> classes(whole.rows());
  for (Index i = 0; i < whole.count(); ++i) pixels[i] = RandomKey(1).normal(i);
  for (Index row = 0; row < whole.rows(); ++row) {
    const Index x = row % whole.width;
    classes[row] = row % 7 == 0 ? Labels::ignored : static_cast<std::int32_t>(x / 8);
    pixels[3 * row + x / 8] += 2;
  }

  std::vector<float> losses;
  on_ranks(ranks, [&](TestContext& context, CommunicatorRef world) {
    ResNetOptions options = resnest_options(50, 8);
    options.blocks = {1, 1, 1, 1};
    options.planes = options.deep_stem_width = 4;
    const ResNet<SyncBatchNorm> body(options);
    Segmenter net(
        body, DeepLabHead<SyncBatchNorm>({.channels = body.channels(), .classes = 3}),
        FcnHead<SyncBatchNorm>({.channels = body.channels(), .classes = 3, .feature = 2}));
    Sgd sgd(context, initialize(context, net));

    const Index rank = world.rank();
    const Tensor images = context.upload_images(
        share, std::span(pixels).subspan(rank * share.count(), share.count()));
    const Labels labels(context, share,
                        std::span(classes).subspan(rank * share.rows(), share.rows()), 3);
    for (Index step = 0; step < steps; ++step) {
      Tape tape(context, world, {.step = step});
      const Variable loss = segmentation_loss(tape, net(tape, images), labels);
      const Gradients gradients = all_reduce(world, tape.gradients(loss));
      sgd.step(gradients, 0.02F);
      if (rank == 0) losses.push_back(context.download(gradients.loss()).front());
    }

    Tape tape(context, inference);
    const Tensor predicted = argmax(context, net(tape, images).main);
    for (const std::int32_t label : context.download_integers(predicted)) {
      if (label < 0 || label > 2) FAIL("predicted the class ", label);
    }
  });
  return losses;
}

TEST_CASE("a small DeepLabV3 on ResNeSt learns, alike on one rank and on two") {
  const std::vector<float> alone = small_network_losses(1, 8);
  const std::vector<float> shared = small_network_losses(2, 2);
  CHECK(alone.back() < 0.9F * alone.front());
  CHECK(shared[0] == doctest::Approx(alone[0]).epsilon(1e-4));
  CHECK(shared[1] == doctest::Approx(alone[1]).epsilon(5e-3));
}

}  // namespace
}  // namespace encoding::testing
