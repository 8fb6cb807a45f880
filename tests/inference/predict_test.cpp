#include "encoding/inference/predict.hpp"

#include <doctest/doctest.h>

#include <cmath>
#include <numeric>

#include "encoding/inference/tiles.hpp"
#include "support/array.hpp"
#include "support/reference.hpp"
#include "train/tiny_model.hpp"

namespace encoding::testing {
namespace {

Array mirror_of(const Array& image) {
  return tabulate(image.shape, [&](Index n, Index y, Index x, Index c) {
    return image(n, y, image.shape.width - 1 - x, c);
  });
}

/// PyTorch-Encoding's protocol at one size, step by step in double precision.
template <class Network>
Array plain_window_scores(const Array& image, const PredictOptions& options, Network network) {
  const Size size = image.shape.size();
  const Size crop = options.crop;
  const Normalization& levels = options.normalization;
  Array sums{image.shape.with_channels(TinyModel::classes)};
  Array cover{sums.shape};
  for (Index top = 0, bottom = 0; bottom < size.height; top += 2 * crop.height / 3) {
    for (Index left = 0, right = 0; right < size.width; left += 2 * crop.width / 3) {
      bottom = min_of(top + crop.height, size.height);
      right = min_of(left + crop.width, size.width);
      const Array window =
          tabulate(image.shape.with_size(crop), [&](Index, Index y, Index x, Index c) {
            return top + y < bottom && left + x < right ? image(0, top + y, left + x, c)
                                                        : -levels.mean[c] / levels.deviation[c];
          });
      Array logits = network(window);
      if (options.flip) logits = plus(logits, mirror_of(network(mirror_of(window))));
      for_elements(sums.shape.with_size({bottom - top, right - left}),
                   [&](Index, Index y, Index x, Index c) {
                     sums(0, top + y, left + x, c) += std::exp(logits(0, y, x, c));
                     cover(0, top + y, left + x, c) += 1;
                   });
    }
  }
  for (Index i = 0; i < sums.shape.count(); ++i) sums[i] /= cover[i];
  return sums;
}

}  // namespace

TEST_CASE("multi-scale scores follow the published protocol, also where exp overflows fp32") {
  TestContext context;
  TinyModel model;
  PredictOptions options{
      .scales = {0.5, 1, 1.75}, .base_size = 20, .crop = {9, 12}, .logits = true};
  float bias = 0;
  SUBCASE("no flip") {}
  SUBCASE("flip") { options.flip = true; }
  SUBCASE("huge logits") { bias = 100; }
  initialize(context, model);
  context.upload(parameters_of(model).back().parameter.value(), std::vector(3, bias));
  const auto logits_of = [&](const Array& image, const PredictOptions& how = {.logits = true}) {
    const Prediction got =
        predict(context, model, context.upload(image.shape, image.floats()), how);
    return Array{got.shape, {got.logits.begin(), got.logits.end()}};
  };

  const Array image = random_array({1, 17, 26, 3}, 1);
  Array wanted{image.shape};
  for (const Size size : {Size{7, 10}, Size{13, 20}, Size{23, 35}}) {
    const Array scores =
        plain_window_scores(reference::resize(image, size, true), options, logits_of);
    wanted = plus(wanted, reference::resize(scores, image.shape.size(), true));
  }
  const Array got = logits_of(image, options);
  double error = 0;
  for (Index i = 0; i < got.shape.count(); ++i) error += std::abs(got[i] - std::log(wanted[i]));
  CHECK(error / static_cast<double>(got.shape.count()) < 2e-5);

  const Array both = plus(logits_of(image), mirror_of(logits_of(mirror_of(image))));
  CHECK(largest_error(logits_of(image, {.flip = true, .logits = true}), both) < 1e-5);
}

TEST_CASE("tiles give each pixel once, from away from their inner edges") {
  for (const Size size : {Size{1, 1}, Size{8, 9}, Size{37, 20}}) {
    std::vector<std::int32_t> numbers(size.area());
    std::iota(numbers.begin(), numbers.end(), 0);
    const Prediction whole =
        predict_in_tiles(size, {.size = 8, .overlap = 4}, [&](const PixelBox& tile) {
          CHECK(tile.size.area() <= 64);
          Prediction part{Shape().with_size(tile.size), tile.cut(numbers, size.width, 1)};
          for_elements(part.shape, [&](Index, Index y, Index x, Index) {
            const auto near_edge = [](Index at, Index start, Index length, Index all) {
              return (start > 0 && at < 2) || (start + length < all && at >= length - 2);
            };
            if (near_edge(y, tile.top, tile.size.height, size.height) ||
                near_edge(x, tile.left, tile.size.width, size.width)) {
              part.classes[y * tile.size.width + x] = -1;
            }
          });
          return part;
        });
    CHECK(whole.classes == numbers);
  }
}

}  // namespace encoding::testing
