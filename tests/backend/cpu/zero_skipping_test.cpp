#include "encoding/backend/cpu/convolution/zero_skipping.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <random>
#include <vector>

#include "encoding/cpu.hpp"

namespace encoding::testing {
namespace {

std::vector<float> partly_zero(Index count, double density, unsigned seed) {
  std::mt19937 generator(seed);
  std::bernoulli_distribution is_kept(density);
  std::uniform_real_distribution<float> uniform(-1, 1);
  std::vector<float> values(static_cast<std::size_t>(count));
  for (float& value : values) value = is_kept(generator) ? uniform(generator) : 0;
  return values;
}

/// A convolution whose input is some channels of a wider map, with a share that is not zero.
struct SparseLayer {
  using Choice = std::optional<detail::Algorithm>;

  Convolution convolution;
  double density;
  int threads = 2;
  Index x_stride = convolution.input.channels + 5;
  std::vector<float> x = partly_zero(convolution.input.rows() * x_stride, density, 1);
  std::vector<float> like_y = partly_zero(convolution.output().count(), 1, 2);
  std::vector<float> weights = partly_zero(convolution.weights().count(), 1, 3);

  [[nodiscard]] detail::CpuConvolution algorithms(Choice choice) const {
    return {{threads, detail::make_host_allocator(0)}, choice};
  }

  /// With a tail, or else added to earlier values.
  [[nodiscard]] std::vector<float> forward(Choice choice, bool has_tail) const {
    const Index outputs = convolution.out_channels;
    std::vector<float> y = like_y;
    Sink sink{y.data(), outputs};
    sink.accumulate = !has_tail;
    const ConvolutionTail tail{
        weights.data(), {like_y.data(), outputs}, Activation::leaky_relu(0.5F)};
    algorithms(choice).forward(convolution, {x.data(), x_stride}, weights.data(), sink,
                               has_tail ? tail : ConvolutionTail{}, nullptr);
    return y;
  }

  [[nodiscard]] std::vector<float> weight_gradient(Choice choice) const {
    std::vector<float> sums = weights;
    algorithms(choice).backward_weights(convolution, {x.data(), x_stride},
                                        {like_y.data(), convolution.out_channels}, sums.data());
    return sums;
  }

  void check_weight_gradient(Choice choice) const {
    CHECK(std::ranges::equal(weight_gradient(choice), weight_gradient(detail::Algorithm::taps)));
  }
  void check(Choice choice) const {
    INFO(convolution.input, " to ", convolution.out_channels, " at density ", density);
    for (const bool has_tail : {false, true}) {
      CHECK(std::ranges::equal(forward(choice, has_tail),
                               forward(detail::Algorithm::taps, has_tail)));
    }
    check_weight_gradient(choice);
  }
};

TEST_CASE("skipping zeros changes no bit of a result") {
  constexpr auto skipping = detail::Algorithm::skipping;
  for (const double density : {0.0, 0.02, 0.5, 1.0}) {
    SparseLayer{{{2, 5, 7, 80}, 128, 1}, density}.check(skipping);
  }
  SparseLayer{{{1, 1, 1, 16}, 128, 1}, 0.5}.check(skipping);
  // Several blocks of inputs, of outputs, and of pixels.
  SparseLayer{{{1, 3, 5, 592}, 128, 1}, 0.5}.check(skipping);
  SparseLayer{{{1, 3, 5, 16}, 1152, 1}, 0.5, 3}.check(skipping);
  SparseLayer{{{1, 23, 25, 16}, 128, 1}, 0.5, 1}.check(skipping);
  SparseLayer{{{1, 23, 25, 16}, 128, 1}, 0.5, 3}.check(skipping);
  SparseLayer{{{2, 9, 8, 32}, 256, 3, 2, 1, 1, 2}, 0.5}.check_weight_gradient(skipping);
}

TEST_CASE("sparse maps give the dense product's bits, whatever is chosen for them") {
  for (const Convolution& convolution : {Convolution{{1, 33, 32, 16}, 128, 1},
                                         {{1, 33, 32, 16}, 48, 1},
                                         {{1, 12, 12, 16}, 128, 1, 2},
                                         {{1, 12, 12, 16}, 128, 1, 1, 1},
                                         {{1, 12, 12, 32}, 256, 1, 1, 0, 1, 2}}) {
    // A build with narrower vectors than oneDNN's leaves these to oneDNN.
    if (detail::onednn_width() == detail::simd_width) SparseLayer{convolution, 0.05}.check({});
  }
}

TEST_CASE("skipping is chosen for both passes below the break-even density, and not above it") {
  const auto skipping_launches = [](double density) {
    SparseLayer layer{{{1, 33, 32, 16}, 128, 1}, density};
    detail::CpuConvolution algorithms({2, detail::make_host_allocator(0)}, std::nullopt,
                                      detail::SkippingChoice(0.5));
    const Source x{layer.x.data(), layer.x_stride};
    algorithms.forward(layer.convolution, x, layer.weights.data(), {layer.like_y.data(), 128}, {},
                       nullptr);
    algorithms.backward_weights(layer.convolution, x, {layer.like_y.data(), 128},
                                layer.weights.data());
    return algorithms.skipping_launches();
  };
  // A build with narrower vectors than oneDNN's leaves the direct products to oneDNN.
  if (detail::onednn_width() == detail::simd_width) CHECK(skipping_launches(0.2) == 2);
  CHECK(skipping_launches(0.75) == 0);

  CHECK(detail::break_even_between(0.5, 0.9) == detail::most_skipping_density);
  CHECK(detail::break_even_between(0.48, 1.48) == doctest::Approx(0.5625));
  CHECK(detail::break_even_between(1.0, 2.0) == 0);
}

TEST_CASE("a NaN in the input is not skipped as a zero") {
  SparseLayer layer{{{1, 1, 2, 16}, 128, 1}, 0.5};
  layer.x[3] = std::nanf("");
  const auto nans = [](const std::vector<float>& values) {
    return std::ranges::count_if(values, [](float value) { return std::isnan(value); });
  };
  CHECK(nans(layer.forward(detail::Algorithm::skipping, false)) == 128);
  CHECK(nans(layer.weight_gradient(detail::Algorithm::skipping)) == 128);
}

TEST_CASE("the density is sampled from all parts of a map") {
  const Shape shape{1, 40, 25, 16};
  std::vector<float> x(static_cast<std::size_t>(shape.count()), 1);
  const detail::Rows<const float> rows{x.data(), shape.channels};
  CHECK(detail::sampled_density(rows, shape) == 1);
  std::fill_n(x.begin(), x.size() / 2, 0.0F);
  CHECK(detail::sampled_density(rows, shape) == 0.5);
}

}  // namespace
}  // namespace encoding::testing
