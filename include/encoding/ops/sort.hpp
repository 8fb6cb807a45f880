#pragma once

#include <cstdint>
#include <utility>

#include "encoding/autograd/context.hpp"
#include "encoding/kernels/sort.hpp"

namespace encoding::detail {

/// Room for `segments` runs of `length` SortItems.
template <Backend B>
Tensor sort_items(Context<B>& context, Index segments, Index length) {
  require(length < Index{1} << 31U, "cannot sort ", length, " pixels; lower `batch_size`");
  return context.empty({segments, 1, length, 2}, ElementType::int32);
}

template <Backend B>
void sort_with_kernels(Context<B>& context, Tensor items, const SortLayout& layout) {
  B& backend = context.backend();
  const Index segments = items.shape().batch;
  const Index chunks = segments * layout.chunks();
  constexpr Index digits = SortLayout::digits;
  Tensor other = context.empty(items.shape(), ElementType::int32);
  const Tensor counters = context.empty({chunks + segments, 1, 1, digits}, ElementType::int32);
  auto* const counts = counters.mutable_data<std::int32_t>();
  std::int32_t* const totals = counts + chunks * digits;
  for (unsigned shift = 0; shift < 32; shift += 8) {
    backend.for_each(chunks, CountDigits{items.data<SortItem>(), layout, shift, counts});
    backend.for_each(segments * digits,
                     SumEarlierCounts{counts, layout, layout.chunks(), digits, totals});
    backend.for_each(segments, SumEarlierCounts{totals, layout, digits, 1, nullptr});
    backend.for_each(chunks, PlaceByDigit{items.data<SortItem>(), other.mutable_data<SortItem>(),
                                          layout, shift, counts, totals});
    std::swap(items, other);
  }
}

/// Sorts each segment by rising key, in place. Items of equal keys keep their order.
template <Backend B>
void sort_segments(Context<B>& context, const Tensor& items, const SortLayout& layout) {
  if constexpr (SortsSegments<B>) {
    context.backend().sort_segments(items.mutable_data<SortItem>(), items.shape().batch,
                                    layout.length);
  } else {
    sort_with_kernels(context, items, layout);
  }
}

}  // namespace encoding::detail
