#pragma once

#include <cstdint>

#include "encoding/autograd/context.hpp"
#include "encoding/detection/kernels/prefix_sum.hpp"

namespace encoding::detail {

/// Replaces each value of a dense int32 tensor by the sum of those before it.
template <Backend B>
void exclusive_scan(Context<B>& context, const Tensor& values) {
  const Index count = values.shape().count();
  const Index chunks = ceil_div(count, scan_chunk);
  Tensor earlier;
  if (chunks > 1) {
    earlier = context.empty({.channels = chunks}, ElementType::int32);
    context.backend().for_each(chunks, SumScanChunks{values.data<std::int32_t>(), count,
                                                     earlier.mutable_data<std::int32_t>()});
    exclusive_scan(context, earlier);
  }
  context.backend().for_each(
      chunks, ScanChunks{values.mutable_data<std::int32_t>(), count, earlier.data<std::int32_t>()});
}

}  // namespace encoding::detail
