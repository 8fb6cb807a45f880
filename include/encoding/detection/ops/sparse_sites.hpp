#pragma once

// The active sites of sparse tensors, and the index pairs of convolutions between them.

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "encoding/autograd/context.hpp"
#include "encoding/detection/kernels/sparse_sites.hpp"
#include "encoding/ops/scan.hpp"
#include "encoding/ops/sort.hpp"

namespace encoding {

/// The active sites of a batch of grids, in the back end's memory and in rising order. Their
/// features are an ordinary tensor with a row for each.
struct SparseSites {
  Index frames = 0;
  Extent3d grid{};
  Tensor indices{};  ///< a `VoxelIndex` in each row
  Tensor keys{};     ///< each site's place in the dense batch, as uint32

  [[nodiscard]] Index count() const { return indices.shape().rows(); }
};

/// Which input each tap of each output reads. All layers between the same sites can share it.
struct IndexPairs {
  SparseSites outputs{};
  Index inputs = 0;
  Index taps = 0;
  Tensor sources{};  ///< int32 [tap][output]; -1 for an inactive site
  bool submanifold = false;
};

namespace detail {

/// Host values as the bytes of an int32 tensor, with a row for each.
template <Backend B, class T>
Tensor upload_records(Context<B>& context, std::span<const T> records) {
  static_assert(sizeof(T) % 4 == 0);
  Tensor tensor =
      context.empty({.width = std::ssize(records), .channels = sizeof(T) / 4}, ElementType::int32);
  context.backend().upload(tensor.mutable_data<void>(), records.data(), records.size_bytes());
  return tensor;
}

inline Index least_side(const Extent3d& extent) {
  return min_of(extent.depth, min_of(extent.height, extent.width));
}

inline void check_sparse_grid(Index frames, const Extent3d& grid) {
  constexpr Index longest = 0x7FFFFFFF;
  require(frames >= 0 && least_side(grid) > 0 &&
              max_of(grid.depth, max_of(grid.height, grid.width)) <= longest,
          "a sparse tensor cannot have ", frames, " frames of ", grid);
  const double sites = static_cast<double>(max_of<Index>(frames, 1)) *
                       static_cast<double>(grid.depth) * static_cast<double>(grid.height) *
                       static_cast<double>(grid.width);
  require(sites <= last_key, frames, " frames of ", grid, " have more than the limit of ", last_key,
          " sites; lower `batch_size` or the range");
}

/// The sites of the sorted items whose indices `starts` lists.
template <Backend B>
SparseSites sites_at(Context<B>& context, Index frames, const Extent3d& grid, const Tensor& items,
                     const Tensor& starts) {
  const Index count = starts.shape().rows();
  SparseSites sites{frames, grid,
                    context.empty({.width = count, .channels = 4}, ElementType::int32),
                    context.empty({.width = count}, ElementType::int32)};
  context.backend().for_each(
      count,
      PlaceSites{items.data<SortItem>(), starts.data<std::int32_t>(),
                 static_cast<std::uint32_t>(grid.depth), static_cast<std::uint32_t>(grid.height),
                 static_cast<std::uint32_t>(grid.width), sites.keys.mutable_data<std::uint32_t>(),
                 sites.indices.mutable_data<VoxelIndex>()});
  return sites;
}

template <Backend B>
IndexPairs find_index_pairs(Context<B>& context, const SparseSites& inputs,
                            const SparseSites& outputs, const Window3d& window) {
  // Each index handles a run of sites. Long runs save searches on a CPU, while a GPU wants many
  // threads.
  constexpr Index run = B::pack_width > 4 ? 32 : 4;
  const Index taps = window.kernel.volume();
  const Tensor sources =
      context.empty({.width = taps, .channels = outputs.count()}, ElementType::int32);
  context.backend().for_each(
      taps / window.kernel.width * ceil_div(outputs.count(), run),
      FindTapSources{inputs.keys.data<std::uint32_t>(), inputs.count(), inputs.grid,
                     outputs.indices.data<VoxelIndex>(), outputs.count(), window, run,
                     sources.mutable_data<std::int32_t>()});
  return {outputs, inputs.count(), taps, sources};
}

}  // namespace detail

/// Sites from the host. They must be distinct and sorted, as `std::sort` leaves them.
template <Backend B>
SparseSites upload_sites(Context<B>& context, Index frames, const Extent3d& grid,
                         std::span<const VoxelIndex> sites) {
  detail::check_sparse_grid(frames, grid);
  std::vector<std::uint32_t> keys;
  for (const auto& [frame, z, y, x] : sites) {
    detail::require(min_of(min_of(frame, z), min_of(y, x)) >= 0 && frame < frames &&
                        z < grid.depth && y < grid.height && x < grid.width,
                    "upload_sites: site ", keys.size(), " lies outside the ", frames, " frames of ",
                    grid);
    const std::uint32_t key = detail::site_key(grid, frame, z, y, x);
    detail::require(keys.empty() || keys.back() < key, "upload_sites: site ", keys.size(),
                    " does not come after the one before it; sort them, and remove repeats");
    keys.push_back(key);
  }
  return {frames, grid, detail::upload_records(context, sites),
          detail::upload_records(context, std::span<const std::uint32_t>(keys))};
}

/// The active sites on the host. It waits for the back end.
template <Backend B>
std::vector<VoxelIndex> download_sites(Context<B>& context, const SparseSites& sites) {
  std::vector<VoxelIndex> indices(static_cast<std::size_t>(sites.count()));
  context.backend().download(indices.data(), sites.indices.data<void>(), sites.indices.bytes());
  return indices;
}

/// The input that each output reads at each tap, for a convolution whose outputs are at its inputs'
/// sites. The kernel's sides must be odd.
template <Backend B>
IndexPairs submanifold_pairs(Context<B>& context, const SparseSites& sites,
                             const Extent3d& kernel = {3, 3, 3}) {
  detail::require(detail::least_side(kernel) > 0 && kernel.volume() % 2 == 1,
                  "a submanifold convolution's kernel must have odd sides, not ", kernel);
  const Window3d window{kernel, {1, 1, 1}, {kernel.depth / 2, kernel.height / 2, kernel.width / 2}};
  IndexPairs pairs = detail::find_index_pairs(context, sites, sites, window);
  pairs.submanifold = true;
  return pairs;
}

/// The outputs and their inputs, for a convolution that has an output wherever a tap lands on an
/// input. It waits for the back end, to learn their number.
template <Backend B>
IndexPairs strided_pairs(Context<B>& context, const SparseSites& sites, const Window3d& window) {
  using namespace detail;
  const auto& [kernel, stride, padding] = window;
  require(least_side(kernel) > 0 && least_side(stride) > 0 && least_side(padding) >= 0,
          "a sparse convolution's kernel ", kernel, " and stride ", stride,
          " must be positive, and its padding ", padding, " not negative");
  require(least_side(Window3d{kernel, {1, 1, 1}, padding}.output(sites.grid)) > 0, "the grid ",
          sites.grid, " with padding ", padding, " is smaller than the kernel ", kernel);
  const Extent3d grid = window.output(sites.grid);
  check_sparse_grid(sites.frames, grid);

  const Extent3d reach = reach_of(window);
  const Index length = sites.count() * reach.volume();
  const Tensor items = sort_items(context, 1, length);
  context.backend().for_each(sites.count(),
                             ListReachedSites{sites.indices.data<VoxelIndex>(), window, reach, grid,
                                              items.mutable_data<SortItem>()});
  sort_segments(context, items, {length, nullptr});
  const Tensor starts = select_indices(context, length, StartsSite{items.data<SortItem>()});
  return find_index_pairs(context, sites, sites_at(context, sites.frames, grid, items, starts),
                          window);
}

}  // namespace encoding
