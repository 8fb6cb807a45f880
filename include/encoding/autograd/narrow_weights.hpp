#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "encoding/core/backend.hpp"
#include "encoding/kernels/elementwise.hpp"
#include "encoding/tensor/tensor.hpp"

namespace encoding::detail {

/// bf16 copies of parameters, for a GPU's convolutions. One launch converts a whole bucket. Only
/// the bucket in use has a copy, unless the copies are kept, and then the optimiser updates them.
class NarrowWeights {
 public:
  template <Backend B>
  [[nodiscard]] Source of(B& backend, const Tensor& weights, bool keeps) {
    const std::shared_ptr<Storage>& storage = TensorAccess::storage(weights);
    Bucket* bucket = find(weights);
    const bool is_current = bucket != nullptr && bucket->version == storage->version();
    const Tensor wide = TensorAccess::whole(weights);
    if (bucket == nullptr) {
      std::erase_if(buckets_, [&](const Bucket& old) { return !keeps || old.storage.expired(); });
      bucket = &buckets_.emplace_back(
          Bucket{storage, 0, Tensor(backend.allocator(), wide.shape(), ElementType::bfloat16)});
      keeps_ = keeps;
    }
    if (!is_current) backend.map(wide.shape(), Copy{wide.source(), bucket->narrow.sink()});
    bucket->version = storage->version();
    return bucket->narrow.part(TensorAccess::offset(weights), weights.shape()).source();
  }

  /// Frees the copy that a pass used last, unless it is kept.
  void end_pass() {
    if (!keeps_) buckets_.clear();
  }

  /// Where an optimiser writes these parameters. The copy stays current if it writes to both.
  [[nodiscard]] WeightSinks sinks(const Tensor& weights) {
    const Storage& storage = *TensorAccess::storage(weights);
    Bucket* const bucket = find(weights);
    const bool is_current = bucket != nullptr && bucket->version == storage.version();
    const Sink wide = weights.sink();
    if (!is_current) return {wide, {}};
    bucket->version = storage.version();
    return {wide, bucket->narrow.part(TensorAccess::offset(weights), weights.shape()).sink()};
  }

 private:
  struct Bucket {
    std::weak_ptr<Storage> storage;
    std::uint64_t version;  // of the storage, when the copy was made
    Tensor narrow;
  };

  Bucket* find(const Tensor& weights) {
    for (Bucket& bucket : buckets_) {
      if (bucket.storage.lock() == TensorAccess::storage(weights)) return &bucket;
    }
    return nullptr;
  }

  std::vector<Bucket> buckets_;
  bool keeps_ = false;
};

}  // namespace encoding::detail
