#pragma once

// The cuDNN stand-in's fused attention: the forward pass in bf16, with natural log-sums.

#include <bit>
#include <cmath>

#include "cuda/emulator/cudnn_graph.hpp"

namespace emulator {

inline bool is_attention([[maybe_unused]] const Descriptor& graph) {
#if CUDNN_VERSION >= 91301
  return graph.part(CUDNN_ATTR_OPERATIONGRAPH_OPS).kind ==
         CUDNN_BACKEND_OPERATION_SDPA_FWD_DESCRIPTOR;
#else
  return false;
#endif
}

class AttentionGraph {
 public:
  /// The scale is read at once, from the host.
  AttentionGraph([[maybe_unused]] const Descriptor& graph,
                 [[maybe_unused]] const Addresses& addresses) {
#if CUDNN_VERSION >= 91301
    const auto tensor = [&](Descriptor::Name name) {
      const Descriptor& from = graph.part(CUDNN_ATTR_OPERATIONGRAPH_OPS).part(name);
      return Strided{addresses.at(from.sizes<1>(CUDNN_ATTR_TENSOR_UNIQUE_ID)[0]),
                     from.sizes<4>(CUDNN_ATTR_TENSOR_DIMENSIONS),
                     from.sizes<4>(CUDNN_ATTR_TENSOR_STRIDES)};
    };
    queries_ = tensor(CUDNN_ATTR_OPERATION_SDPA_FWD_QDESC);
    keys_ = tensor(CUDNN_ATTR_OPERATION_SDPA_FWD_KDESC);
    values_ = tensor(CUDNN_ATTR_OPERATION_SDPA_FWD_VDESC);
    output_ = tensor(CUDNN_ATTR_OPERATION_SDPA_FWD_ODESC);
    log_sums_ = tensor(CUDNN_ATTR_OPERATION_SDPA_FWD_STATSDESC);
    scale_ = *static_cast<const float*>(tensor(CUDNN_ATTR_OPERATION_SDPA_FWD_SCALEDESC).data);
#endif
  }

  void run() const {
    for (std::int64_t image = 0; image < queries_.sizes[0]; ++image) {
      for (std::int64_t head = 0; head < queries_.sizes[1]; ++head) {
        for (std::int64_t query = 0; query < queries_.sizes[2]; ++query) attend(image, head, query);
      }
    }
  }

 private:
  struct Strided {
    void* data;
    std::array<std::int64_t, 4> sizes;  // images, heads, tokens, width
    std::array<std::int64_t, 4> strides;

    template <class T = std::uint16_t>
    [[nodiscard]] T* token(std::int64_t image, std::int64_t head, std::int64_t place) const {
      return static_cast<T*>(data) + image * strides[0] + head * strides[1] + place * strides[2];
    }
  };

  static double widened(std::uint16_t half) {
    return std::bit_cast<float>(std::uint32_t{half} << 16U);
  }

  void attend(std::int64_t image, std::int64_t head, std::int64_t query) const {
    std::vector<double> sums(values_.sizes[3]);
    double total = 0;
    for (std::int64_t key = 0; key < keys_.sizes[2]; ++key) {
      double score = 0;
      for (std::int64_t c = 0; c < keys_.sizes[3]; ++c) {
        score += widened(queries_.token(image, head, query)[c]) *
                 widened(keys_.token(image, head, key)[c]);
      }
      const double weight = std::exp(score * scale_);
      total += weight;
      for (std::size_t c = 0; c < sums.size(); ++c) {
        sums[c] += weight * widened(values_.token(image, head, key)[c]);
      }
    }
    for (std::size_t c = 0; c < sums.size(); ++c) {
      const auto bits = std::bit_cast<std::uint32_t>(static_cast<float>(sums[c] / total));
      output_.token(image, head, query)[c] = (bits + 0x8000U) >> 16U;
    }
    *log_sums_.token<float>(image, head, query) = static_cast<float>(std::log(total));
  }

  Strided queries_{};
  Strided keys_{};
  Strided values_{};
  Strided output_{};
  Strided log_sums_{};
  float scale_ = 1;
};

}  // namespace emulator
