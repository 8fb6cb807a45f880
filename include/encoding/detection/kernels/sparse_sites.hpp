#pragma once

// Active sites and their neighbours. A site's key is its place in the dense batch, and sites are
// kept in the order of their keys, so a search takes the place of a hash table.

#include <cstdint>

#include "encoding/core/sparse_convolution.hpp"
#include "encoding/kernels/sort.hpp"

namespace encoding::detail {

ENCODING_KERNEL std::uint32_t site_key(const Extent3d& grid, Index frame, Index z, Index y,
                                       Index x) {
  return static_cast<std::uint32_t>(((frame * grid.depth + z) * grid.height + y) * grid.width + x);
}

/// Whether a sorted item is the first with its key.
ENCODING_KERNEL bool starts_site(const SortItem* items, Index i) {
  return items[i].key != last_key && (i == 0 || items[i - 1].key != items[i].key);
}

/// How many outputs along each axis one input can reach.
ENCODING_KERNEL Extent3d reach_of(const Window3d& window) {
  return {ceil_div(window.kernel.depth, window.stride.depth),
          ceil_div(window.kernel.height, window.stride.height),
          ceil_div(window.kernel.width, window.stride.width)};
}

/// Lists the outputs that each input reaches. Unused places get `last_key`.
struct ListReachedSites {
  const VoxelIndex* inputs;
  Window3d window;
  Extent3d reach;
  Extent3d grid;  // of the outputs
  SortItem* items;

  ENCODING_KERNEL void operator()(Index row) const {
    const VoxelIndex site = inputs[row];
    const Run zs(site.z + window.padding.depth, window.kernel.depth, window.stride.depth,
                 grid.depth);
    const Run ys(site.y + window.padding.height, window.kernel.height, window.stride.height,
                 grid.height);
    const Run xs(site.x + window.padding.width, window.kernel.width, window.stride.width,
                 grid.width);
    SortItem* next = items + row * reach.volume();
    for (Index z = zs.begin; z < zs.end; ++z) {
      for (Index y = ys.begin; y < ys.end; ++y) {
        for (Index x = xs.begin; x < xs.end; ++x)
          *next++ = {site_key(grid, site.frame, z, y, x), 0};
      }
    }
    while (next < items + (row + 1) * reach.volume()) *next++ = {last_key, 0};
  }

 private:
  struct Run {
    Index begin;
    Index end;

    ENCODING_KERNEL Run(Index padded, Index kernel, Index stride, Index outputs)
        : begin(ceil_div(max_of<Index>(padded - kernel + 1, 0), stride)),
          end(min_of(padded / stride + 1, outputs)) {}
  };
};

struct StartsSite {
  const SortItem* items;

  ENCODING_KERNEL bool operator()(Index i) const { return starts_site(items, i); }
};

/// Writes each site from the sorted item that starts it.
struct PlaceSites {
  const SortItem* items;
  const std::int32_t* starts;
  std::uint32_t depth;
  std::uint32_t height;
  std::uint32_t width;
  std::uint32_t* keys;
  VoxelIndex* sites;

  ENCODING_KERNEL void operator()(Index site) const {
    const std::uint32_t key = items[starts[site]].key;
    const std::uint32_t line = key / width;
    const std::uint32_t layer = line / height;
    keys[site] = key;
    sites[site] = {
        static_cast<std::int32_t>(layer / depth), static_cast<std::int32_t>(layer % depth),
        static_cast<std::int32_t>(line % height), static_cast<std::int32_t>(key % width)};
  }
};

/// Fills `sources[tap][output]`. An index of a launch owns a run of outputs and one line of taps
/// along x. The keys that it looks for only rise, so each search starts where the last one ended.
struct FindTapSources {
  const std::uint32_t* keys;  // of the inputs
  Index inputs;
  Extent3d grid;  // of the inputs
  const VoxelIndex* sites;
  Index outputs;
  Window3d window;
  Index run;
  std::int32_t* sources;

  ENCODING_KERNEL void operator()(Index index) const {
    const Index runs = ceil_div(outputs, run);
    const Index line = index / runs;
    const Index up = line / window.kernel.height - window.padding.depth;
    const Index aside = line % window.kernel.height - window.padding.height;
    const Index end = min_of((index % runs + 1) * run, outputs);
    Index cursor = 0;
    for (Index row = index % runs * run; row < end; ++row) {
      std::int32_t* const own = sources + line * window.kernel.width * outputs + row;
      for (Index tap = 0; tap < window.kernel.width; ++tap) own[tap * outputs] = -1;
      const VoxelIndex site = sites[row];
      const Index z = site.z * window.stride.depth + up;
      const Index y = site.y * window.stride.height + aside;
      if (z < 0 || z >= grid.depth || y < 0 || y >= grid.height) continue;
      const Index x = site.x * window.stride.width - window.padding.width;
      const Index origin = site_key(grid, site.frame, z, y, 0);
      const Index limit = origin + min_of(x + window.kernel.width, grid.width);
      cursor = first_from(cursor, origin + max_of<Index>(x, 0));
      for (Index i = cursor; i < inputs && keys[i] < limit; ++i) {
        own[(keys[i] - origin - x) * outputs] = static_cast<std::int32_t>(i);
      }
    }
  }

 private:
  /// The first input from `low` on whose key is at least `key`, by doubling and then halving.
  [[nodiscard]] ENCODING_KERNEL Index first_from(Index low, Index key) const {
    Index high = low;
    for (Index step = 1; high < inputs && keys[high] < key; step *= 2) {
      low = high + 1;
      high = min_of(high + step, inputs);
    }
    while (low < high) {
      const Index middle = (low + high) / 2;
      const bool is_before = keys[middle] < key;
      low = is_before ? middle + 1 : low;
      high = is_before ? high : middle;
    }
    return low;
  }
};

struct ClearTapSources {
  std::int32_t* sources;

  ENCODING_KERNEL void operator()(Index i) const { sources[i] = -1; }
};

/// Through one tap an input feeds at most one output, so no two calls write one entry.
struct InvertTapSources {
  const std::int32_t* sources;
  Index outputs;
  Index inputs;
  std::int32_t* targets;

  ENCODING_KERNEL void operator()(Index i) const {
    if (sources[i] < 0) return;
    targets[i / outputs * inputs + sources[i]] = static_cast<std::int32_t>(i % outputs);
  }
};

}  // namespace encoding::detail
