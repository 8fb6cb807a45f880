#pragma once

// Attention's forward pass as cuDNN's fused operation.

#include <array>
#include <cstdint>
#include <vector>

#include "encoding/backend/cuda/cudnn/graph.hpp"

namespace encoding::detail::cudnn {

/// All that decides a plan. The tensors are bf16, and each head owns consecutive channels.
struct AttentionProblem {
  Index images;
  Index heads;
  Index queries;
  Index keys;
  Index width;                   // of a head
  std::array<Index, 4> strides;  // of the rows of queries, keys, values and output

  friend bool operator==(const AttentionProblem&, const AttentionProblem&) = default;
};

/// The ids, from 1, are those of queries, keys, values, output, log-sums and scale. The scale is
/// read from the host's memory. A cuDNN that lacks the operation gets no operations.
inline std::vector<Descriptor> operations_of([[maybe_unused]] const AttentionProblem& problem) {
#if CUDNN_VERSION >= 91301
  using Sizes = std::array<std::int64_t, 4>;
  const auto described = [](std::int64_t id, cudnnDataType_t type, const Sizes& sizes,
                            const Sizes& strides, bool by_value) {
    return Descriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
        .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, id)
        .set(CUDNN_ATTR_TENSOR_DATA_TYPE, type)
        .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, alignment)
        .set(CUDNN_ATTR_TENSOR_IS_BY_VALUE, by_value)
        .set_all<std::int64_t>(CUDNN_ATTR_TENSOR_DIMENSIONS, sizes)
        .set_all<std::int64_t>(CUDNN_ATTR_TENSOR_STRIDES, strides)
        .finalized("describing a tensor of attention");
  };
  const auto tokens = [&](std::int64_t id, Index count) {
    const Index stride = problem.strides[id - 1];
    return described(id, CUDNN_DATA_BFLOAT16, {problem.images, problem.heads, count, problem.width},
                     {count * stride, problem.width, stride, 1}, false);
  };
  return {
      Descriptor(CUDNN_BACKEND_OPERATION_SDPA_FWD_DESCRIPTOR)
          .set(CUDNN_ATTR_OPERATION_SDPA_FWD_QDESC, tokens(1, problem.queries))
          .set(CUDNN_ATTR_OPERATION_SDPA_FWD_KDESC, tokens(2, problem.keys))
          .set(CUDNN_ATTR_OPERATION_SDPA_FWD_VDESC, tokens(3, problem.keys))
          .set(CUDNN_ATTR_OPERATION_SDPA_FWD_ODESC, tokens(4, problem.queries))
          .set(CUDNN_ATTR_OPERATION_SDPA_FWD_STATSDESC,
               described(5, CUDNN_DATA_FLOAT, {problem.images, problem.heads, problem.queries, 1},
                         {problem.heads * problem.queries, problem.queries, 1, 1}, false))
          .set(CUDNN_ATTR_OPERATION_SDPA_FWD_SCALEDESC,
               described(6, CUDNN_DATA_FLOAT, {1, 1, 1, 1}, {1, 1, 1, 1}, true))
          .finalized("describing attention")};
#else
  return {};
#endif
}

}  // namespace encoding::detail::cudnn
