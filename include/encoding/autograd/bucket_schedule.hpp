#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <vector>

#include "encoding/tensor/tensor.hpp"

namespace encoding::detail {

/// Whether the ranks sum the gradients of the first parameter's bucket before those of the second.
/// Buckets allocated last come first: they hold the last layers, where the backward pass begins.
/// Addresses would not do, since they differ between ranks.
inline bool is_summed_before(const Tensor& first, const Tensor& second) {
  return TensorAccess::storage(first)->serial() > TensorAccess::storage(second)->serial();
}

/// Tells a backward pass when a bucket of gradients is complete, so that the ranks can start to sum
/// it. Buckets leave in the order of `is_summed_before`. Any of its parameters stands for a bucket.
class BucketSchedule {
 public:
  /// Notes that the tape's steps from `step` on may add to the parameter's gradient. Only a
  /// bucket's first note counts, so make them in the order of the steps.
  void note_use(const Tensor& parameter, std::size_t step) {
    if (position_of(parameter) < buckets_.size()) return;
    const auto waiting = buckets_.begin() + static_cast<std::ptrdiff_t>(taken_);
    const auto place = std::find_if(waiting, buckets_.end(), [&](const Bucket& other) {
      return is_summed_before(parameter, other.parameter);
    });
    buckets_.insert(place, {parameter, step});
  }

  /// Hands out the next bucket if none of the tape's first `steps_left` steps can add to it, and
  /// else no tensor.
  [[nodiscard]] Tensor take_complete(std::size_t steps_left) {
    if (taken_ == buckets_.size() || buckets_[taken_].first_step < steps_left) return {};
    return buckets_[taken_++].parameter;
  }
  [[nodiscard]] bool is_taken(const Tensor& parameter) const {
    return position_of(parameter) < taken_;
  }

 private:
  struct Bucket {
    Tensor parameter{};
    std::size_t first_step = 0;
  };

  /// The number of buckets, if the parameter's is not among them.
  [[nodiscard]] std::size_t position_of(const Tensor& parameter) const {
    const auto found = std::ranges::find_if(buckets_, [&](const Bucket& bucket) {
      return TensorAccess::storage(bucket.parameter) == TensorAccess::storage(parameter);
    });
    return static_cast<std::size_t>(found - buckets_.begin());
  }

  std::vector<Bucket> buckets_;  // those handed out, then the rest in their order
  std::size_t taken_ = 0;
};

}  // namespace encoding::detail
