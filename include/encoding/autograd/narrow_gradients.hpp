#pragma once

#include <algorithm>
#include <vector>

#include "encoding/autograd/context.hpp"

namespace encoding::detail {

/// cuDNN gives weight gradients in bf16 for bf16 maps. They are gathered here, laid out as their
/// bucket is, so that one launch adds all of a bucket's to the fp32 sums.
class NarrowGradients {
 public:
  /// Whether this part of a bucket of sums can be staged with what already is.
  [[nodiscard]] bool has_place_for(const Tensor& sums) const {
    return !bucket_ || (TensorAccess::storage(bucket_) == TensorAccess::storage(sums) &&
                        std::ranges::count(offsets_, TensorAccess::offset(sums)) == 0);
  }

  /// Zeros to write the gradient over. Ask `has_place_for` first.
  template <Backend B>
  [[nodiscard]] Sink place_for(Context<B>& context, const Tensor& sums) {
    bucket_ = TensorAccess::whole(sums);
    if (staged_.shape().count() < bucket_.shape().count()) {
      staged_ = {};
      staged_ = context.zeros(bucket_.shape(), ElementType::bfloat16);
    }
    const Index offset = offsets_.emplace_back(TensorAccess::offset(sums));
    end_ = max_of(end_, offset + sums.shape().count());
    return staged_.part(offset, sums.shape()).sink();
  }

  /// Adds what is staged to its bucket. All work that writes to either must have been waited for.
  template <Backend B>
  void widen(B& backend) {
    if (!bucket_) return;
    const Index begin = std::ranges::min(offsets_);
    const Shape shape{.channels = end_ - begin};
    backend.map(shape,
                Drain{staged_.part(begin, shape).sink(), adding_to(bucket_.part(begin, shape))});
    bucket_ = {};
    offsets_.clear();
    end_ = 0;
  }

 private:
  Tensor bucket_;
  Tensor staged_;  // zeros, but for the gradients at `offsets_`
  std::vector<Index> offsets_;
  Index end_ = 0;
};

}  // namespace encoding::detail
