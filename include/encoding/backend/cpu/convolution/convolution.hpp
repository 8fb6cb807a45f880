#pragma once

#include <any>
#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <type_traits>
#include <utility>

#include "encoding/backend/cpu/convolution/algorithm.hpp"
#include "encoding/backend/cpu/convolution/narrow_winograd.hpp"
#include "encoding/backend/cpu/convolution/narrow_winograd_gradient.hpp"
#include "encoding/backend/cpu/convolution/tap_gradients.hpp"
#include "encoding/backend/cpu/convolution/tap_products.hpp"
#include "encoding/backend/cpu/convolution/winograd.hpp"
#include "encoding/backend/cpu/convolution/winograd_gradient.hpp"
#include "encoding/backend/cpu/convolution/zero_skipping.hpp"
#include "encoding/backend/cpu/onednn/convolution.hpp"

namespace encoding::detail {

/// `Wide` and `Narrow` are the two forms of one pass.
template <class Wide, class Narrow, class Problem>
void run_winograd(Algorithm algorithm, const ThreadsAndScratch& resources, const Problem& problem) {
  using namespace winograd;  // NOLINT(google-build-using-namespace)
  const Convolution& convolution = problem.convolution;
  const auto with = [&](Method method, Tiling tiling) {
    Wide(resources, std::move(method), std::move(tiling), problem).run();
  };
  const auto in_squares = [&]<int M>(std::integral_constant<int, M> /*side*/) {
    if (has_whole_packs(convolution) &&
        !Narrow::is_faster(convolution, count_tiles(convolution, M))) {
      return with(square_method<M>(), {convolution, M});
    }
    Narrow(resources, NarrowMethod::of<M>(), problem).run();
  };
  if (algorithm == Algorithm::winograd3) return in_squares(std::integral_constant<int, 3>{});
  if (algorithm == Algorithm::winograd4) return in_squares(std::integral_constant<int, 4>{});
  if (algorithm == Algorithm::winograd5) return in_squares(std::integral_constant<int, 5>{});
  for_grid_sizes(convolution, [&](AxisTiles down, AxisTiles across) {
    with(grid_method({down.side, across.side}), {convolution, down, across});
  });
}

inline void run(Algorithm algorithm, const ThreadsAndScratch& resources,
                const Correlation& problem) {
  if (algorithm == Algorithm::taps) {
    convolve_by_taps(resources, problem);
  } else if (algorithm == Algorithm::skipping) {
    convolve_skipping(resources, problem);
  } else {
    run_winograd<winograd::Forward, winograd::NarrowForward>(algorithm, resources, problem);
  }
}

inline void run(Algorithm algorithm, const ThreadsAndScratch& resources,
                const WeightGradient<float>& problem) {
  if (algorithm == Algorithm::taps) {
    weight_gradient_by_taps<DenseGradient<FloatOperands>>(resources, problem);
  } else if (algorithm == Algorithm::skipping) {
    weight_gradient_by_taps<SkippingGradient>(resources, problem);
  } else {
    run_winograd<winograd::Backward, winograd::NarrowBackward>(algorithm, resources, problem);
  }
}

/// A source's rows if they are fp32, else a copy that is.
class FloatRows {
 public:
  FloatRows(const ThreadsAndScratch& resources, const Shape& shape, Source source)
      : copy_(resources, source.type == ElementType::float32 ? 0 : shape.count()),
        rows_{static_cast<const float*>(source.data), source.stride} {
    if (source.type == ElementType::float32) return;
    cpu_map(resources.threads, shape, Copy{source, {copy_.data(), shape.channels}});
    rows_ = {copy_.data(), shape.channels};
  }

  [[nodiscard]] Rows<const float> rows() const { return rows_; }

 private:
  Scratch copy_;
  Rows<const float> rows_;
};

/// Sends each convolution to the algorithm that suits it.
class CpuConvolution {
  using Pass = onednn::Pass;

 public:
  /// A `forced` algorithm must be able to do all that is asked.
  CpuConvolution(ThreadsAndScratch resources, std::optional<Algorithm> forced,
                 SkippingChoice skipping = SkippingChoice())
      : resources_(std::move(resources)),
        onednn_(resources_.allocator, resources_.threads),
        forced_(forced),
        skipping_(skipping) {}

  void forward(const Convolution& convolution, Source x, const float* weights, Sink y,
               const ConvolutionTail& tail, PackedWeights* kept) {
    const Algorithm algorithm = choose(convolution, x.type, Pass::forward);
    if (algorithm == Algorithm::onednn) {
      onednn_.forward(convolution, x, weights, y, tail, kept);
      return;
    }
    using Packed = std::shared_ptr<const PackedFilter>;
    const auto* const known = std::any_cast<Packed>(kept);
    const Packed filter =
        known != nullptr ? *known
                         : std::make_shared<PackedFilter>(resources_, convolution, weights, false);
    if (kept != nullptr) *kept = filter;
    correlate(algorithm, convolution, x, *filter, y, tail);
  }

  [[nodiscard]] bool runs_curves(const Convolution& convolution, ElementType type) const {
    return choose(convolution, type, Pass::forward) != Algorithm::onednn;
  }

  void backward_data(const Convolution& convolution, Source dy, const float* weights, Sink dx) {
    const Algorithm algorithm = choose(convolution, dy.type, Pass::backward_data);
    if (algorithm == Algorithm::onednn) {
      onednn_.backward_data(convolution, dy, weights, dx);
      return;
    }
    const Convolution reverse = transposed(convolution);
    correlate(algorithm, reverse, dy, PackedFilter(resources_, reverse, weights, true), dx, {});
  }

  void backward_weights(const Convolution& convolution, Source x, Source dy, float* d_weights) {
    const Algorithm algorithm = choose(convolution, x.type, Pass::backward_weights);
    if (algorithm == Algorithm::onednn) {
      onednn_.backward_weights(convolution, x, dy, d_weights);
      return;
    }
#ifdef ENCODING_BF16_PAIRS
    if (algorithm == Algorithm::taps && x.type == ElementType::bfloat16) {
      const auto rows = [](Source source) {
        return Rows<const std::uint16_t>{static_cast<const std::uint16_t*>(source.data),
                                         source.stride};
      };
      weight_gradient_by_taps<DenseGradient<PairOperands>>(
          resources_, {convolution, rows(x), rows(dy), d_weights});
      return;
    }
#endif
    const FloatRows inputs(resources_, convolution.input, x);
    const FloatRows gradients(resources_, convolution.output(), dy);
    launch(algorithm,
           WeightGradient<float>{convolution, inputs.rows(), gradients.rows(), d_weights});
  }

  /// The name of a launch in a profile.
  [[nodiscard]] std::string describe(const Convolution& convolution, ElementType type,
                                     Pass pass) const {
    constexpr std::array passes{"forward", "data gradient", "weight gradient"};
    constexpr std::array algorithms{"oneDNN",   "taps",     "taps",    "Winograd",
                                    "Winograd", "Winograd", "Winograd"};
    return text("Convolution ", convolution.kernel, "x", convolution.kernel, " ",
                passes.at(static_cast<std::size_t>(pass)), " (",
                algorithms.at(static_cast<std::size_t>(choose(convolution, type, pass))), ")");
  }

  [[nodiscard]] std::set<std::string> onednn_implementations() const {
    return onednn_.implementations();
  }
  [[nodiscard]] Index skipping_launches() const { return skipping_.skipping_launches(); }

 private:
  [[nodiscard]] Algorithm choose(const Convolution& convolution, ElementType type,
                                 Pass pass) const {
    return forced_ ? *forced_ : choose_algorithm(convolution, type, pass);
  }

  template <class Problem>
  void launch(Algorithm algorithm, const Problem& problem) {
    const bool skips = !forced_ && algorithm == Algorithm::taps && skipping_.skips(problem);
    run(skips ? Algorithm::skipping : algorithm, resources_, problem);
  }

  /// Our algorithms read and write fp32; other rows pass through a copy.
  void correlate(Algorithm algorithm, const Convolution& convolution, Source x,
                 const PackedFilter& filter, Sink y, const ConvolutionTail& tail) {
    const FloatRows input(resources_, convolution.input, x);
    if (y.type == ElementType::float32) {
      launch(algorithm, Correlation{convolution,
                                    input.rows(),
                                    &filter,
                                    {static_cast<float*>(y.data), y.stride},
                                    y.accumulate,
                                    tail});
      return;
    }
    const Shape shape = convolution.output();
    const Scratch output(resources_, shape.count());
    launch(algorithm,
           Correlation{
               convolution, input.rows(), &filter, {output.data(), shape.channels}, false, tail});
    cpu_map(resources_.threads, shape, Copy{{output.data(), shape.channels}, y});
  }

  ThreadsAndScratch resources_;
  OneDnnConvolution onednn_;
  std::optional<Algorithm> forced_;
  SkippingChoice skipping_;
};

}  // namespace encoding::detail
