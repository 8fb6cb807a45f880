#pragma once

// How threads walk over rows. Each keeps one pack of channels, and takes several rows at a time.

#include <algorithm>
#include <bit>
#include <concepts>
#include <cstdint>
#include <type_traits>

#include "encoding/backend/cuda/launch.hpp"
#include "encoding/core/stages.hpp"

namespace encoding::detail::gpu {

/// The compiler drops the divisions whose results a kernel does not read, and divides in 32 bits
/// where the values fit.
template <int W>
ENCODING_KERNEL Site<W> site_at(const Shape& shape, Index row, Index pack) {
  const Index line = row / shape.width;
  return {line / shape.height, line % shape.height, row % shape.width, row, pack * W};
}

/// The blocks that a multiprocessor runs at once. Two leave each thread 128 registers, which is too
/// few for many constants of eight channels.
template <class K, int W>
inline constexpr int blocks_at_once = StagedKernel<K> && (!HasManyConstants<K> || W < 8) ? 2 : 1;

/// The blocks that fill the device.
inline Index resident_blocks(const Stream& stream) { return Index{2} * stream.multiprocessors(); }

/// The type whose 128 bits are W channels.
template <int W>
inline constexpr ElementType type_of_width = W == 8 ? ElementType::bfloat16 : ElementType::float32;

template <int W, StagedKernel K>
bool inputs_are_packs(const K& kernel) {
  const auto inputs = kernel.inputs();
  return std::ranges::all_of(inputs.sources, [](const Source& rows) {
    return !rows || (rows.type == type_of_width<W> && rows.stride % W == 0 &&
                     reinterpret_cast<std::uintptr_t>(rows.data) % 16 == 0);
  });
}

/// A kernel that holds so many values that eight channels of each would not fit the registers.
template <class K>
concept HasManyValues = K::many_values;

/// Calls `use(width)` with the channels of one thread: 128 bits where the kernel and its rows allow
/// that, else 1.
template <class K, class Use>
void with_pack_width(const K& kernel, Index channels, ElementType activations, Use use) {
  if constexpr (HasManyValues<K>) {
    if (channels % 4 == 0) return use(std::integral_constant<int, 4>{});
  } else if constexpr (std::invocable<const K, Site<4>>) {
    bool eight = activations == ElementType::bfloat16;
    bool four = true;
    if constexpr (StagedKernel<K>) {
      eight = inputs_are_packs<8>(kernel);
      four = inputs_are_packs<4>(kernel);
    }
    if (eight && channels % 8 == 0) return use(std::integral_constant<int, 8>{});
    if (four && channels % 4 == 0) return use(std::integral_constant<int, 4>{});
  }
  use(std::integral_constant<int, 1>{});
}

/// The rows that a thread loads before it computes.
template <class K, int W>
consteval int rows_in_flight() {
  if constexpr (StagedKernel<K> && W > 1) {
    return input_count<K> > 2 && blocks_at_once<K, W> == 2 ? 2 : 4;
  } else {
    return 1;
  }
}

/// A block takes one tile of neighbouring packs, over one piece of one segment's rows. Pieces
/// interleave, so that blocks that run together read neighbouring memory.
struct RowGrid {
  Shape shape;
  Index segments;
  Index segment_rows;
  unsigned tile_packs;  // a power of two, at most a warp
  unsigned tiles;
  unsigned pieces = 1;

  RowGrid(const Shape& walked, Index segment_count, int width, Index widest_tile)
      : shape(walked),
        segments(segment_count),
        segment_rows(walked.rows() / segment_count),
        tile_packs(
            std::bit_ceil(static_cast<unsigned>(std::min(walked.channels / width, widest_tile)))),
        tiles(static_cast<unsigned>(ceil_div(walked.channels / width, tile_packs))) {}

  [[nodiscard]] ENCODING_KERNEL unsigned rows_at_once() const { return block_threads / tile_packs; }
  [[nodiscard]] Index blocks() const { return segments * pieces * tiles; }

  /// Cuts the rows into about `wanted_blocks` blocks, with no thread getting fewer or more rows
  /// than the bounds allow.
  void cut(Index wanted_blocks, Index fewest_rows, Index most_rows) {
    const Index rows = ceil_div(segment_rows, rows_at_once());
    pieces =
        static_cast<unsigned>(std::clamp(wanted_blocks / (segments * tiles),
                                         ceil_div(rows, most_rows), ceil_div(rows, fewest_rows)));
  }

  /// This block's piece of the rows, numbered over all segments.
  [[nodiscard]] __device__ __forceinline__ unsigned piece() const { return blockIdx.x / tiles; }
  [[nodiscard]] __device__ __forceinline__ Index pack() const {
    return Index{blockIdx.x % tiles} * tile_packs + (threadIdx.x & (tile_packs - 1));
  }
};

// NOLINTBEGIN(modernize-avoid-c-arrays): std::array's members are host functions
/// 128 bits of an input, which stay packed while they are in flight.
struct alignas(16) PackedBits {
  std::uint32_t words[4];

  template <int W>
  [[nodiscard]] __device__ __forceinline__ Pack<W> unpacked() const {
    return Pack<W>::generate([&](int i) {
      if (W == 4) return same_bits<float>(words[i % 4]);
      return same_bits<float>(i % 2 == 0 ? words[i / 2] << 16U : words[i / 2] & 0xFFFF0000U);
    });
  }
};

/// Calls `use(compute)` for each of this thread's sites, where `compute()` runs the kernel there.
/// `Backwards` starts at the rows that the kernel before left in the cache.
template <int W, bool Backwards, class K, class Use>
__device__ __forceinline__ void walk_rows(const RowGrid& grid, const K& given, Use use) {
  constexpr int in_flight = rows_in_flight<K, W>();
  const Index pack = grid.pack();
  const Index gap = grid.rows_at_once();
  const Index step = gap * in_flight * grid.pieces;
  const Index start = grid.piece() / grid.pieces * grid.segment_rows;
  Index place = grid.piece() % grid.pieces * gap * in_flight + threadIdx.x / grid.tile_packs;
  const auto site = [&](Index at) {
    return site_at<W>(grid.shape, start + (Backwards ? grid.segment_rows - 1 - at : at), pack);
  };
  await_earlier_kernels();
  if (pack * W >= grid.shape.channels || place >= grid.segment_rows) return;

  if constexpr (in_flight == 1) {
    for (; place < grid.segment_rows; place += step) use([&] { return given(site(place)); });
  } else {
    const auto& kernel = kernel_at(given, pack * W);
    constexpr int count = input_count<K>;
    const auto inputs = kernel.inputs();
    PackedBits bits[in_flight][count] = {};
    const auto load = [&] {
      ENCODING_UNROLL
      for (int row = 0; row < in_flight; ++row) {
        ENCODING_UNROLL
        for (int i = 0; i < count; ++i) {
          const Source& from = inputs.sources[i];
          if (!from || place + row * gap >= grid.segment_rows) continue;
          bits[row][i] = static_cast<const PackedBits*>(
              from.data)[site(place + row * gap).row * (from.stride / W) + pack];
        }
      }
    };
    load();
    const auto constants = constants_of(kernel, site(place));
    while (true) {
      ENCODING_UNROLL
      for (int row = 0; row < in_flight; ++row) {
        if (place + row * gap >= grid.segment_rows) return;
        Terms<W, count> values;
        ENCODING_UNROLL
        for (int i = 0; i < count; ++i) values.values[i] = bits[row][i].template unpacked<W>();
        use([&] { return kernel.apply(site(place + row * gap), constants, values); });
      }
      place += step;
      load();
    }
  }
}
// NOLINTEND(modernize-avoid-c-arrays)

}  // namespace encoding::detail::gpu
