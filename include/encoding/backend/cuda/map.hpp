#pragma once

// The launch `map` on CUDA: a kernel is called for each pack of channels of each pixel.

#include "encoding/backend/cuda/row_grid.hpp"

namespace encoding::detail::gpu {

/// One thread for each pack of channels.
template <class K, int W>
struct AtSite {
  K kernel;
  Shape shape;

  ENCODING_KERNEL void operator()(Index index) const {
    const Index packs = shape.channels / W;
    kernel(site_at<W>(shape, index / packs, index % packs));
  }
};

template <StagedKernel K, int W>
__global__ void __launch_bounds__(block_threads, (blocks_at_once<K, W>))
    map_stages(RowGrid grid, K kernel) {
  walk_rows<W, false>(grid, kernel, [](auto compute) { compute(); });
}

template <MapKernel K>
void map(Stream& stream, ElementType activations, const Shape& shape, const K& kernel) {
  if (shape.count() == 0) return;
  with_pack_width(kernel, shape.channels, activations, [&](auto width) {
    constexpr int packed = decltype(width)::value;
    if constexpr (constexpr int in_flight = rows_in_flight<K, packed>(); in_flight > 1) {
      RowGrid grid(shape, shape.batch, packed, warp_threads);
      grid.cut(resident_blocks(stream), in_flight, 256);
      launch<K>(stream, grid.blocks(), map_stages<K, packed>, grid, kernel);
    } else {
      using Adapted = AtSite<K, packed>;
      const Index count = shape.count() / packed;
      launch<K>(stream, ceil_div(count, block_threads), for_each_index<Adapted>, count,
                Adapted{kernel, shape});
    }
  });
}

}  // namespace encoding::detail::gpu
