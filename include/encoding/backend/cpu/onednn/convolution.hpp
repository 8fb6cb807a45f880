#pragma once

#include <algorithm>
#include <cstddef>
#include <exception>
#include <list>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "encoding/backend/cpu/onednn/plan.hpp"
#include "encoding/backend/cpu/skeletons.hpp"
#include "encoding/backend/cpu/team.hpp"
#include "encoding/kernels/elementwise.hpp"

namespace encoding::detail {

/// Any convolution, through oneDNN's direct algorithms in NHWC.
class OneDnnConvolution {
 public:
  OneDnnConvolution(std::shared_ptr<CachingAllocator> allocator, int threads)
      : runner_(std::move(allocator)), threads_(threads) {}

  void forward(const Convolution& convolution, Source x, const float* weights, Sink y,
               const ConvolutionTail& tail, PackedWeights* kept) {
    const ExactTeam team(threads_for(convolution));
    const Shape shape = convolution.output();
    const onednn::Plan& chosen =
        plan(team, {convolution, onednn::Pass::forward, x.type, tail.bias != nullptr,
                    static_cast<bool>(tail.residual), tail.activation.slope});
    const std::shared_ptr<Packed> packed = pack(chosen, weights, kept);
    through_dense(shape, y, [&](Sink dense) {
      if (tail.residual) cpu_map(threads_, shape, Copy{tail.residual, dense});
      runner_.run(chosen.convolve, {{DNNL_ARG_SRC, x.data},
                                    {DNNL_ARG_WEIGHTS, packed->values->data()},
                                    {DNNL_ARG_BIAS, tail.bias},
                                    {DNNL_ARG_DST, dense.data}});
    });
  }

  void backward_data(const Convolution& convolution, Source dy, const float* weights, Sink dx) {
    const ExactTeam team(threads_for(convolution));
    const onednn::Plan& chosen = plan(team, {convolution, onednn::Pass::backward_data, dy.type});
    const std::shared_ptr<Packed> packed = pack(chosen, weights, nullptr);
    through_dense(convolution.input, dx, [&](Sink dense) {
      runner_.run(chosen.convolve, {{DNNL_ARG_DIFF_DST, dy.data},
                                    {DNNL_ARG_WEIGHTS, packed->values->data()},
                                    {DNNL_ARG_DIFF_SRC, dense.data}});
    });
  }

  /// oneDNN's threads spin at a barrier in this pass, which beside a busy program costs a whole
  /// time slice. So in a small problem each of our threads gives some images to oneDNN on one
  /// thread.
  // NOLINTNEXTLINE(readability-non-const-parameter): oneDNN writes through it
  void backward_weights(const Convolution& convolution, Source x, Source dy, float* d_weights) {
    const bool is_small = padded_flop(convolution) < small_flop;
    Index shares = is_small ? threads_for(convolution) : 1;
    while (convolution.input.batch % shares != 0) --shares;
    Convolution part = convolution;
    part.input.batch /= shares;

    const ExactTeam team(is_small ? 1 : threads_);
    const onednn::Plan& chosen = plan(team, {part, onednn::Pass::backward_weights, x.type});
    std::vector<std::unique_ptr<Storage>> sums;
    for (Index share = 0; share < shares; ++share)
      sums.push_back(runner_.buffer(chosen.packed.bytes()));
    std::vector<std::exception_ptr> errors(sums.size());
    parallel_for(threads_, shares, [&](Index share, int /*thread*/) {
      const auto images_of = [&](Source all, const Shape& shape) {
        return static_cast<const std::byte*>(all.data) + share * shape.count() * size_of(all.type);
      };
      try {
        runner_.run(chosen.convolve, {{DNNL_ARG_SRC, images_of(x, part.input)},
                                      {DNNL_ARG_DIFF_DST, images_of(dy, part.output())},
                                      {DNNL_ARG_DIFF_WEIGHTS, sums[share]->data()}});
      } catch (...) {
        errors[share] = std::current_exception();
      }
    });
    for (Index share = 0; share < shares; ++share) {
      if (errors[share]) std::rethrow_exception(errors[share]);
      runner_.run(chosen.reorder, {{DNNL_ARG_FROM, sums[share]->data()}, {DNNL_ARG_TO, d_weights}});
    }
  }

  /// oneDNN's names for the implementations in use; those with "ref" are slow.
  [[nodiscard]] std::set<std::string> implementations() const {
    std::set<std::string> names;
    for (const onednn::Plan& known : plans_) names.insert(known.convolve.implementation());
    return names;
  }

 private:
  /// A convolution below this many FLOP takes about two milliseconds on one core.
  static constexpr double small_flop = 64e6;
  /// Some tens of microseconds of one core: less than it takes to wake a thread.
  static constexpr double tiny_flop = 2e6;

  /// The arithmetic, with a rough allowance for the vector lanes that narrow layers leave empty.
  static double padded_flop(const Convolution& convolution) {
    const Shape weights = convolution.weights();
    const Index pairs = weights.channels * (convolution.out_channels / convolution.groups);
    return convolution.flop() * std::clamp(256.0 / static_cast<double>(pairs), 1.0, 4.0);
  }

  [[nodiscard]] int threads_for(const Convolution& convolution) const {
    return padded_flop(convolution) < tiny_flop ? 1 : threads_;
  }

  struct Packed {
    onednn::Layout layout;
    std::unique_ptr<Storage> values;
  };

  /// The most plans kept for each pass. That is enough for a train step, and bounds the memory when
  /// every image has another size.
  static constexpr std::ptrdiff_t most_plans = 128;

  const onednn::Plan& plan(const ExactTeam& team, onednn::Request request) {
    request.threads = team.size();
    const auto known = std::ranges::find(plans_, request, &onednn::Plan::request);
    if (known != plans_.end()) {
      plans_.splice(plans_.begin(), plans_, known);
    } else {
      plans_.emplace_front(runner_, request);
      std::ptrdiff_t alike = 0;
      plans_.remove_if([&](const onednn::Plan& other) {
        return other.request.pass == request.pass && ++alike > most_plans;
      });
    }
    return plans_.front();
  }

  std::shared_ptr<Packed> pack(const onednn::Plan& chosen, const float* weights,
                               PackedWeights* kept) const {
    const auto* const known = std::any_cast<std::shared_ptr<Packed>>(kept);
    if (known != nullptr && (*known)->layout == chosen.packed) return *known;
    auto packed =
        std::make_shared<Packed>(Packed{chosen.packed, runner_.buffer(chosen.packed.bytes())});
    runner_.run(chosen.reorder, {{DNNL_ARG_FROM, weights}, {DNNL_ARG_TO, packed->values->data()}});
    if (kept != nullptr) *kept = packed;
    return packed;
  }

  /// oneDNN's fast kernels only overwrite dense rows; any other sink is served through a buffer.
  template <class Write>
  void through_dense(const Shape& shape, Sink to, Write write) const {
    if (to.stride == shape.channels && !to.accumulate) {
      write(to);
      return;
    }
    const auto buffer = runner_.buffer(static_cast<std::size_t>(shape.count()) * size_of(to.type));
    const Sink dense{buffer->mutable_data(), shape.channels, to.type};
    write(dense);
    cpu_map(threads_, shape, Copy{dense.source(), to});
  }

  onednn::Runner runner_;
  int threads_;
  std::list<onednn::Plan> plans_;  // the latest used first
};

}  // namespace encoding::detail
