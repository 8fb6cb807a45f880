#pragma once

#include <algorithm>
#include <functional>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "encoding/autograd/bucket_schedule.hpp"
#include "encoding/autograd/context.hpp"
#include "encoding/comm/communicator.hpp"
#include "encoding/core/backend.hpp"
#include "encoding/kernels/elementwise.hpp"
#include "encoding/tensor/tensor.hpp"

namespace encoding {

namespace detail {

/// Makes every rank's loss NaN if that of any rank is not finite, and else leaves each as it is.
template <Backend B>
void share_non_finite(Context<B>& context, CommunicatorRef world, const Tensor& loss) {
  const Tensor flag = context.empty(loss.shape());  // 0 times the loss: 0 or NaN
  context.backend().map(loss.shape(), Copy{loss.source(), flag.sink(), 0});
  world.all_reduce({flag.mutable_data(), 1});
  context.backend().map(loss.shape(), Copy{flag.source(), adding_to(loss)});
}

}  // namespace detail

/// The gradients of parameters, in buckets laid out as the parameters' own memory is. A bucket
/// exists only from the moment that the backward pass reaches it, when activations are being freed.
class Gradients {
 public:
  /// The gradient of the parameter with this value; no tensor if the loss did not depend on it.
  [[nodiscard]] Tensor of(const Tensor& parameter) const {
    if (!reached_.contains(parameter.data())) return {};
    return find(parameter)->sums.part(Access::offset(parameter), parameter.shape());
  }

  /// The loss that they are gradients of; the sum, after several backward passes.
  [[nodiscard]] const Tensor& loss() const { return loss_; }

  /// Each bucket as one row, in the order in which the backward pass reached them.
  [[nodiscard]] std::vector<Tensor> buckets() const {
    std::vector<Tensor> all(buckets_.size());
    std::ranges::transform(buckets_, all.begin(), &Bucket::sums);
    return all;
  }

 private:
  template <Backend>
  friend class Tape;
  friend Gradients all_reduce(CommunicatorRef world, Gradients gradients);
  using Access = detail::TensorAccess;

  struct Bucket {
    Tensor values;
    Tensor sums;
  };

  [[nodiscard]] std::vector<Bucket>::const_iterator find(const Tensor& parameter) const {
    return std::ranges::find_if(buckets_, [&](const Bucket& bucket) {
      return Access::storage(bucket.values) == Access::storage(parameter);
    });
  }

  /// The tensor to which a parameter's gradient is added. `zeros(shape)` allocates its bucket, if
  /// this is the first of that bucket's parameters to be reached.
  template <class Zeros>
  Tensor reach(const Tensor& parameter, Zeros zeros) {
    if (find(parameter) == buckets_.end()) {
      const Tensor values = Access::whole(parameter);
      buckets_.push_back({values, zeros(values.shape())});
    }
    reached_.insert(parameter.data());
    return of(parameter);
  }

  /// Starts to sum the parameter's bucket over the ranks, unless no gradient has reached it.
  void start_sum(CommunicatorRef world, const Tensor& parameter) const {
    const auto bucket = find(parameter);
    if (bucket == buckets_.end()) return;
    const Tensor& sums = bucket->sums;
    world.start_all_reduce({sums.mutable_data(), static_cast<std::size_t>(sums.shape().count())},
                           Access::storage(sums));
  }

  /// Each bucket's parameters, as one row, in the order in which ranks sum their gradients.
  [[nodiscard]] std::vector<Tensor> parameters_in_summing_order() const {
    std::vector<Tensor> all;
    for (const Bucket& bucket : buckets_) {
      all.insert(std::ranges::upper_bound(all, bucket.values, detail::is_summed_before),
                 bucket.values);
    }
    return all;
  }

  std::vector<Bucket> buckets_;
  std::set<const float*> reached_;
  Tensor loss_;
  std::function<void(CommunicatorRef, const Tensor&)> share_non_finite_;  // on the tape's back end
  bool is_summed_ = false;                                                // over several ranks
};

/// Sums the ranks' gradients, with one collective for each bucket. Losses divide by the global
/// batch, so the sum is the gradient of the whole batch's loss. If the loss is not finite on one
/// rank, it becomes NaN on all, so that every optimiser skips the step. Gradients that are
/// sums already, as with `TapeOptions::sum_over_ranks`, come back as they are.
inline Gradients all_reduce(CommunicatorRef world, Gradients gradients) {
  if (world.size() == 1 || !gradients.loss_ || gradients.is_summed_) return gradients;
  gradients.share_non_finite_(world, gradients.loss_);
  for (const Tensor& parameters : gradients.parameters_in_summing_order()) {
    gradients.start_sum(world, parameters);
  }
  world.finish_all_reduces();
  gradients.is_summed_ = true;
  return gradients;
}

}  // namespace encoding
