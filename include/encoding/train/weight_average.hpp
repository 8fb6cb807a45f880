#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "encoding/autograd/context.hpp"
#include "encoding/kernels/elementwise.hpp"
#include "encoding/kernels/weight_average.hpp"
#include "encoding/nn/initialize.hpp"

namespace encoding {

/// An exponential moving average (EMA) of a model's parameters and norm statistics. It begins as a
/// copy of them. The context must outlive it.
///
///     WeightAverage average(context, parameters_of(net), 0.999F);
///     average.update(step);  // after each train step
template <Backend B>
class WeightAverage {
 public:
  WeightAverage(Context<B>& context, Parameters parameters, float decay)
      : context_(&context), averages_(std::move(parameters)), decay_(decay) {
    detail::require(decay >= 0 && decay < 1, "`ema` is ", decay,
                    ", but must be at least 0 and below 1");
    for (auto& [name, parameter] : averages_) {
      const Tensor value = parameter.value();
      parameter.bind(
          bucket_of(value).average.part(detail::TensorAccess::offset(value), value.shape()));
    }
  }

  /// Takes in the model's values after a step, counted from 0. The decay starts low and grows, so
  /// that the average spans about the last tenth of a short run, and forgets the first weights.
  void update(Index step) {
    const float share = max_of(1 - decay_, 9 / static_cast<float>(step + 10));
    for (const auto& [live, average] : buckets_) {
      context_->backend().map(live.shape(),
                              detail::MoveAverage{live.source(), average.sink(), share});
    }
  }
  /// Gives the model the average, and keeps the model's values; a second call undoes it.
  void swap() {
    for (const auto& [live, average] : buckets_) {
      context_->backend().map(live.shape(), detail::Exchange{live.sink(), average.sink()});
    }
  }
  /// The averages, under the model's names, to save or to load.
  [[nodiscard]] const Parameters& parameters() const { return averages_; }

 private:
  /// Parameters lie together in a few buffers, so an update takes one launch for each buffer.
  struct Bucket {
    Tensor live;
    Tensor average;
  };

  const Bucket& bucket_of(const Tensor& value) {
    using detail::parameter_alignment;
    using detail::TensorAccess;
    const auto found = std::ranges::find_if(buckets_, [&](const Bucket& bucket) {
      return TensorAccess::storage(bucket.live) == TensorAccess::storage(value);
    });
    if (found != buckets_.end()) return *found;
    const Tensor whole = TensorAccess::whole(value);
    const Tensor live = whole.part(
        0, {.width = whole.shape().count() / parameter_alignment, .channels = parameter_alignment});
    const Bucket& bucket = buckets_.emplace_back(Bucket{live, context_->empty(live.shape())});
    context_->backend().map(live.shape(), detail::Copy{live.source(), bucket.average.sink()});
    return bucket;
  }

  Context<B>* context_;
  Parameters averages_;
  float decay_;
  std::vector<Bucket> buckets_;
};

}  // namespace encoding
