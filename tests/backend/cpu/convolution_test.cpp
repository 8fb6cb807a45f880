#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <optional>
#include <random>
#include <utility>
#include <vector>

#include "encoding/autograd/context.hpp"
#include "encoding/cpu.hpp"
#include "encoding/kernels/functions.hpp"

namespace encoding::testing {
namespace {

using detail::Algorithm;

/// One convolution's three passes, against their definitions in double precision. Large results
/// are checked at a sample of their elements.
class AlgorithmCheck {
 public:
  AlgorithmCheck(const Convolution& convolution, std::optional<Algorithm> algorithm, int threads,
                 ElementType type = ElementType::float32)
      : convolution_(convolution),
        output_(convolution.output()),
        inputs_(detail::group_inputs(convolution)),
        outputs_(detail::group_outputs(convolution)),
        type_(type),
        algorithms_({threads, context_.backend().allocator()}, algorithm),
        x_(random(convolution.input, type)),
        dy_(random(output_, type)),
        // Rounded to the maps' type, they are the same to every algorithm.
        weights_(random(convolution.weights(), type)) {
    weights_.tensor = context_.dense(weights_.tensor, ElementType::float32);
  }

  void run() {
    INFO(convolution_.input, " to ", output_, ", kernel ", convolution_.kernel, ", dilation ",
         convolution_.dilation, ", groups ", convolution_.groups);
    check_forward();
    check_weight_gradient();
    if (convolution_.stride == 1) check_data_gradient();
  }

 private:
  struct Values {
    Tensor tensor;
    std::vector<float> host;

    double operator[](Index i) const { return host[static_cast<std::size_t>(i)]; }
  };

  Values random(Shape shape, ElementType type) {
    std::vector<float> values(static_cast<std::size_t>(shape.count()));
    // Off centre, as activations are: a mean is what Winograd's transforms must cancel.
    std::uniform_real_distribution<float> distribution(-0.9F, 1.1F);
    for (float& value : values) value = distribution(generator_);
    const Tensor tensor = context_.upload(shape, values, type);
    return {tensor, context_.download(tensor)};
  }

  /// The input row that a tap joins to an output row; -1 for padding.
  [[nodiscard]] Index input_row(Index row, Index tap) const {
    const Convolution& c = convolution_;
    const auto along = [&](Index out, Index k) {
      return out * c.stride - c.padding + k * c.dilation;
    };
    const Index y = along(row / output_.width % output_.height, tap / c.kernel);
    const Index x = along(row % output_.width, tap % c.kernel);
    const bool inside = y >= 0 && y < c.input.height && x >= 0 && x < c.input.width;
    return inside ? c.input.row(row / output_.size().area(), y, x) : -1;
  }
  [[nodiscard]] Index taps() const { return convolution_.kernel * convolution_.kernel; }

  void compare(const Tensor& result, Index terms, const std::function<double(Index)>& expected) {
    const std::vector<float> values = context_.download(result);
    const Index count = std::ssize(values);
    const Index samples = std::min(count, 4'000'000 / terms);
    double error = 0;
    double largest = 0;
    for (Index sample = 0; sample < samples; ++sample) {
      const Index i = samples == count ? sample : static_cast<Index>(generator_()) % count;
      const double wanted = expected(i);
      const double gap = std::abs(values[static_cast<std::size_t>(i)] - wanted);
      error = std::isnan(gap) ? HUGE_VAL : std::max(error, gap);
      largest = std::max(largest, std::abs(wanted));
    }
    CHECK(error <= largest * (result.type() == ElementType::bfloat16 ? 0x1p-7 : 2e-5));
  }

  /// With a bias, a residual and an activation, into some channels of a wider tensor.
  void check_forward() {
    const Index channels = output_.channels;
    const Values bias = random({.channels = channels}, ElementType::float32);
    const Tensor wide = context_.zeros(output_.with_channels(channels + 3), type_);
    const Tensor y = wide.channels(1, channels);
    algorithms_.forward(convolution_, x_.tensor.source(), weights_.tensor.data(), y.sink(),
                        {bias.tensor.data(), dy_.tensor.source(), Activation::leaky_relu(0.5F)},
                        nullptr);
    compare(y, taps() * inputs_, [&](Index i) {
      const Index out = i % channels;
      double sum = bias[out] + dy_[i];
      for (Index tap = 0; tap < taps(); ++tap) {
        const Index row = input_row(i / channels, tap);
        for (Index in = 0; row >= 0 && in < inputs_; ++in) {
          sum += x_[row * convolution_.input.channels + out / outputs_ * inputs_ + in] *
                 weights_[(out * taps() + tap) * inputs_ + in];
        }
      }
      return sum > 0 ? sum : sum / 2;
    });
    for (const Index outside : {Index{0}, channels + 1}) {
      CHECK(std::ranges::count(context_.download(wide.channels(outside, 1)), 0.0F) ==
            output_.rows());
    }
  }

  void check_data_gradient() {
    const Convolution& c = convolution_;
    for (const bool accumulate : {false, true}) {
      const Values dx = random(c.input, type_);
      Sink sink = dx.tensor.sink();
      sink.accumulate = accumulate;
      algorithms_.backward_data(c, dy_.tensor.source(), weights_.tensor.data(), sink);
      compare(dx.tensor, taps() * outputs_, [&](Index i) {
        const Index row = i / c.input.channels;
        const Index in = i % inputs_;
        const Index first = i % c.input.channels / inputs_ * outputs_;
        double sum = accumulate ? dx[i] : 0;
        for (Index tap = 0; tap < taps(); ++tap) {
          const Index y =
              row / c.input.width % c.input.height + c.padding - tap / c.kernel * c.dilation;
          const Index x = row % c.input.width + c.padding - tap % c.kernel * c.dilation;
          if (y < 0 || y >= output_.height || x < 0 || x >= output_.width) continue;
          const Index from = output_.row(row / c.input.size().area(), y, x) * output_.channels;
          for (Index out = first; out < first + outputs_; ++out) {
            sum += dy_[from + out] * weights_[(out * taps() + tap) * inputs_ + in];
          }
        }
        return sum;
      });
    }
  }

  void check_weight_gradient() {
    const Values sums = random(convolution_.weights(), ElementType::float32);
    algorithms_.backward_weights(convolution_, x_.tensor.source(), dy_.tensor.source(),
                                 sums.tensor.mutable_data());
    compare(sums.tensor, 4 * output_.rows(), [&](Index i) {
      const Index out = i / inputs_ / taps();
      const Index in = out / outputs_ * inputs_ + i % inputs_;
      double sum = sums[i];
      for (Index row = 0; row < output_.rows(); ++row) {
        const Index from = input_row(row, i / inputs_ % taps());
        if (from < 0) continue;
        sum += dy_[row * output_.channels + out] * x_[from * convolution_.input.channels + in];
      }
      return sum;
    });
  }

  Convolution convolution_;
  Shape output_;
  Index inputs_;
  Index outputs_;
  ElementType type_;
  std::mt19937 generator_{1};
  Context<Cpu> context_{{.threads = 1}};
  detail::CpuConvolution algorithms_;
  Values x_;
  Values dy_;
  Values weights_;
};

/// A convolution that keeps the map's size.
Convolution same_size(Shape input, Index out, Index kernel, Index dilation = 1, Index groups = 1) {
  return {input, out, kernel, 1, dilation * (kernel / 2), dilation, groups};
}

TEST_CASE("each algorithm for 3x3 convolutions matches the definition") {
  for (const Algorithm algorithm : {Algorithm::onednn, Algorithm::taps, Algorithm::winograd3,
                                    Algorithm::winograd4, Algorithm::winograd5}) {
    CAPTURE(static_cast<int>(algorithm));
    AlgorithmCheck(same_size({2, 7, 11, 16}, 48, 3), algorithm, 1).run();
    AlgorithmCheck(same_size({1, 1, 1, 32}, 16, 3), algorithm, 1).run();
    AlgorithmCheck(same_size({1, 9, 13, 32}, 160, 3, 2, 2), algorithm, 3).run();
    AlgorithmCheck(same_size({2, 5, 14, 16}, 16, 3, 12), algorithm, 2).run();
    AlgorithmCheck({{1, 6, 9, 16}, 32, 3}, algorithm, 1).run();
    // Several blocks of inputs and outputs, and then of tiles.
    AlgorithmCheck(same_size({1, 4, 5, 304}, 272, 3), algorithm, 2).run();
    AlgorithmCheck(same_size({1, 41, 39, 16}, 16, 3), algorithm, 4).run();
    // Enough tiles for each thread to take its own.
    AlgorithmCheck(same_size({1, 51, 49, 32}, 32, 3, 1, 2), algorithm, 2).run();
    AlgorithmCheck(same_size({2, 83, 79, 16}, 32, 3), algorithm, 3)
        .run();  // in the weight gradient too
  }
}

TEST_CASE("Winograd's method serves channels that do not fill whole packs") {
  for (const Algorithm algorithm :
       {Algorithm::winograd3, Algorithm::winograd4, Algorithm::winograd5}) {
    CAPTURE(static_cast<int>(algorithm));
    AlgorithmCheck(same_size({2, 17, 23, 16}, 21, 3), algorithm, 1).run();
    AlgorithmCheck(same_size({1, 1, 1, 3}, 1, 3), algorithm, 2).run();
    AlgorithmCheck(same_size({1, 19, 13, 18}, 38, 3, 2, 2), algorithm, 3).run();
    AlgorithmCheck({{1, 16, 9, 5}, 2, 3}, algorithm, 1).run();
    // Several blocks of the filter, with more threads than blocks of tiles.
    AlgorithmCheck(same_size({1, 11, 12, 301}, 133, 3), algorithm, 4).run();
    // Several blocks of tiles in a task, and several shares of the weight gradient.
    AlgorithmCheck(same_size({2, 83, 79, 7}, 19, 3), algorithm, 1).run();
  }
  AlgorithmCheck(same_size({1, 19, 17, 24}, 21, 3), Algorithm::winograd4, 2, ElementType::bfloat16)
      .run();
}

TEST_CASE("a pack that is cut short takes nothing from the channels after it") {
  const Convolution convolution = same_size({1, 20, 20, 5}, 3, 3);
  const auto run = [&](float beside) {
    constexpr Index stride = 24;
    std::vector<float> x(static_cast<std::size_t>(convolution.input.rows() * stride), beside);
    for (Index i = 0; i < convolution.input.count(); ++i) {
      x[i / 5 * stride + i % 5] = static_cast<float>(i % 7);
    }
    const std::vector<float> weights(static_cast<std::size_t>(convolution.weights().count()), 1);
    std::vector<float> y(static_cast<std::size_t>(convolution.output().count()));
    std::vector<float> sums(weights.size());
    detail::CpuConvolution algorithms({1, detail::make_host_allocator(0)}, Algorithm::winograd4);
    algorithms.forward(convolution, {x.data(), stride}, weights.data(), {y.data(), 3}, {}, nullptr);
    algorithms.backward_weights(convolution, {x.data(), stride}, {x.data(), stride}, sums.data());
    return std::pair{y, sums};
  };
  CHECK((run(NAN) == run(0)));
}

TEST_CASE("an activation's curve follows the bias in a pack that is cut short") {
  const Convolution convolution = same_size({1, 9, 11, 4}, 21, 3);
  const std::vector<float> zeros(static_cast<std::size_t>(convolution.output().count()));
  std::vector<float> bias(21);
  std::iota(bias.begin(), bias.end(), 1.0F);
  std::vector<float> y(zeros.size());
  const detail::functions::Square square;
  detail::CpuConvolution({1, detail::make_host_allocator(0)}, Algorithm::winograd4)
      .forward(convolution, {zeros.data(), 4}, zeros.data(), {y.data(), 21},
               {.bias = bias.data(), .curve = detail::RowActivation::of<Cpu::pack_width>(square)},
               nullptr);
  std::vector<float> expected(y.size());
  for (std::size_t i = 0; i < y.size(); ++i) expected[i] = bias[i % 21] * bias[i % 21];
  CHECK((y == expected));
}

TEST_CASE("odd channel counts take Winograd's method where its transforms pay") {
  const auto chosen = [](const Convolution& convolution) {
    return detail::choose_algorithm(convolution, ElementType::float32,
                                    detail::onednn::Pass::forward);
  };
  if (detail::simd_width >= detail::onednn_width()) {
    CHECK(chosen(same_size({4, 64, 64, 150}, 64, 3)) == Algorithm::winograd5);
  }
  CHECK(chosen(same_size({4, 64, 64, 3}, 64, 3)) == Algorithm::onednn);
  CHECK(chosen(same_size({4, 64, 64, 150}, 64, 1)) == Algorithm::onednn);
  CHECK(chosen(same_size({2, 60, 60, 150}, 64, 3, 24)) != Algorithm::whole_grids);
}

TEST_CASE("whole grids of every size match the definition") {
  constexpr Algorithm grids = Algorithm::whole_grids;
  for (Index height = 1; height <= detail::winograd::longest_grid; ++height) {
    for (Index width = 1; width <= detail::winograd::longest_grid; ++width) {
      AlgorithmCheck(same_size({2, height, width, 16}, 32, 3), grids, 1).run();
    }
  }
  // Grids of four sizes at once, then with phases that hold no pixel.
  AlgorithmCheck(same_size({1, 7, 13, 32}, 160, 3, 3, 2), grids, 3).run();
  AlgorithmCheck(same_size({2, 5, 14, 16}, 16, 3, 12), grids, 2).run();
  // Several blocks of inputs and outputs, and then of tiles.
  AlgorithmCheck(same_size({1, 4, 5, 304}, 272, 3, 2), grids, 2).run();
  AlgorithmCheck(same_size({1, 41, 39, 272}, 16, 3, 24), grids, 2).run();
  AlgorithmCheck(same_size({1, 41, 39, 16}, 16, 3, 24), grids, 2).run();
  AlgorithmCheck(same_size({1, 9, 7, 32}, 48, 3, 4), grids, 2, ElementType::bfloat16).run();
}

TEST_CASE("a narrow filter's result has the same bits on any number of threads") {
  const Convolution convolution = same_size({1, 51, 49, 32}, 32, 3);
  std::vector<float> x(static_cast<std::size_t>(convolution.input.count()));
  Random random(RandomKey(1));
  for (float& value : x) value = static_cast<float>(random.normal());
  const float* const weights = x.data();
  const auto forward = [&](int threads) {
    std::vector<float> y(x.size());
    detail::CpuConvolution({threads, detail::make_host_allocator(0)}, Algorithm::winograd5)
        .forward(convolution, {x.data(), 32}, weights, {y.data(), 32}, {}, nullptr);
    return y;
  };
  CHECK(std::ranges::equal(forward(1), forward(3)));
}

TEST_CASE("a narrow filter's gradient has the same bits on any number of threads") {
  const Convolution convolution = same_size({1, 161, 163, 32}, 16, 3);
  std::vector<float> x(static_cast<std::size_t>(convolution.input.count()));
  Random random(RandomKey(1));
  for (float& value : x) value = static_cast<float>(random.normal());
  const auto gradient = [&](int threads) {
    std::vector<float> sums(static_cast<std::size_t>(convolution.weights().count()));
    detail::CpuConvolution({threads, detail::make_host_allocator(0)}, Algorithm::winograd5)
        .backward_weights(convolution, {x.data(), 32}, {x.data(), 16}, sums.data());
    return sums;
  };
  CHECK(std::ranges::equal(gradient(1), gradient(3)));
}

TEST_CASE("threads that split a filter, for want of tiles, give the same bits as one") {
  const Convolution convolution = same_size({1, 16, 19, 37}, 37, 3);
  std::vector<float> x(static_cast<std::size_t>(convolution.weights().count()));
  Random random(RandomKey(1));
  for (float& value : x) value = static_cast<float>(random.normal());
  const auto run = [&](int threads) {
    std::vector<float> y(static_cast<std::size_t>(convolution.output().count()));
    std::vector<float> sums(x.size());
    detail::CpuConvolution algorithms({threads, detail::make_host_allocator(0)},
                                      Algorithm::winograd5);
    algorithms.forward(convolution, {x.data(), 37}, x.data(), {y.data(), 37}, {}, nullptr);
    algorithms.backward_weights(convolution, {x.data(), 37}, {y.data(), 37}, sums.data());
    return std::pair{y, sums};
  };
  CHECK((run(1) == run(3)));
}

TEST_CASE("products by taps serve any kernel and stride") {
  AlgorithmCheck(same_size({3, 1, 1, 16}, 32, 1), Algorithm::taps, 2).run();
  AlgorithmCheck(same_size({1, 23, 25, 32}, 592, 1), Algorithm::taps, 3).run();
  AlgorithmCheck(same_size({1, 6, 7, 16}, 16, 5), Algorithm::taps, 1).run();
  AlgorithmCheck({{2, 9, 8, 32}, 16, 1, 2}, Algorithm::taps, 1).run();
  AlgorithmCheck({{2, 9, 8, 16}, 80, 3, 2, 1}, Algorithm::taps, 2).run();
}

TEST_CASE("products that skip zeros match the definition") {
  AlgorithmCheck(same_size({1, 13, 14, 128}, 384, 1), Algorithm::skipping, 2).run();
}

TEST_CASE("a convolution whose padding is wider than its kernel has a data gradient") {
  AlgorithmCheck({{1, 4, 5, 16}, 16, 3, 1, 3}, std::nullopt, 1).run();
}

TEST_CASE("bf16 maps go through each algorithm") {
  constexpr ElementType bf16 = ElementType::bfloat16;
  AlgorithmCheck(same_size({1, 9, 7, 32}, 48, 3), Algorithm::winograd4, 2, bf16).run();
  AlgorithmCheck(same_size({1, 33, 21, 32}, 80, 3, 5), Algorithm::taps, 2, bf16).run();
  if (Cpu::supports_bf16()) AlgorithmCheck(same_size({1, 9, 7, 32}, 48, 1), {}, 2, bf16).run();
}

TEST_CASE("3x3 convolutions take Winograd's method until only the centre tap touches the image") {
  const auto chosen = [](Index dilation) {
    return detail::cheapest_algorithm(same_size({2, 60, 60, 2048}, 256, 3, dilation), 1);
  };
  CHECK(chosen(1) == Algorithm::winograd5);
  CHECK(chosen(24) == Algorithm::whole_grids);
  CHECK(chosen(36) == Algorithm::whole_grids);
  CHECK(chosen(60) == Algorithm::taps);
}

TEST_CASE("whole grids are not chosen where the padding differs from the dilation") {
  for (const Index padding : {12, 23, 25}) {
    const Convolution convolution{{2, 60, 60, 2048}, 256, 3, 1, padding, 24};
    CHECK(detail::cheapest_algorithm(convolution, 1) != Algorithm::whole_grids);
  }
}

TEST_CASE("the choice counts the tiles that Winograd's method makes") {
  for (const Index side : {3, 4, 5}) {
    for (const Index dilation : {1, 2, 5, 12}) {
      for (Index height = 1; height < 30; ++height) {
        const Convolution convolution = same_size({2, height, 23, 16}, 16, 3, dilation);
        CHECK(detail::winograd::count_tiles(convolution, side) ==
              detail::winograd::Tiling(convolution, side).count());
      }
    }
  }
}

TEST_CASE("a context's threads do not become the default of later ones") {
  const int standard = Cpu().threads();
  AlgorithmCheck(same_size({1, 4, 5, 3}, 8, 3), Algorithm::onednn, standard + 1).run();
  CHECK(Cpu().threads() == standard);
}

TEST_CASE("the convolutions of DeepLabV3 on ResNeSt-50 are right at 2 x 480 x 480" *
          doctest::test_suite("full")) {
  for (const Convolution& convolution :
       {same_size({2, 240, 240, 32}, 64, 3), same_size({2, 120, 120, 64}, 128, 3, 1, 2),
        same_size({2, 60, 60, 256}, 512, 3, 2, 2), same_size({2, 60, 60, 512}, 1024, 3, 4, 2),
        same_size({2, 60, 60, 1024}, 256, 3), same_size({2, 60, 60, 2048}, 256, 3, 12),
        same_size({2, 60, 60, 2048}, 256, 3, 24), same_size({2, 60, 60, 2048}, 256, 3, 36),
        same_size({2, 60, 60, 1024}, 2048, 1)}) {
    AlgorithmCheck(convolution, std::nullopt, 2).run();
  }
}

}  // namespace
}  // namespace encoding::testing
