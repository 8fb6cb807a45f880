#pragma once

// Which algorithm a convolution gets. Only shapes and the processor decide, so that a run repeats
// bit for bit. zero_skipping.hpp may then replace `taps` by `skipping`, which gives the same bits.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

#include "encoding/backend/cpu/convolution/gradient_operands.hpp"
#include "encoding/backend/cpu/convolution/tap_products.hpp"
#include "encoding/backend/cpu/convolution/winograd_grids.hpp"
#include "encoding/backend/cpu/convolution/winograd_tiles.hpp"
#include "encoding/backend/cpu/onednn/plan.hpp"

namespace encoding::detail {

enum class Algorithm : std::uint8_t {
  onednn,
  taps,
  skipping,
  winograd3,
  winograd4,
  winograd5,
  whole_grids
};

/// The multiply-adds of Winograd's method for each pair of an input and an output channel, with
/// the equivalent of its transforms.
inline double winograd_cost(const Convolution& convolution, Index points, Index tile_count) {
  // Measured: what it costs to transform one value of a filter, and one of a tile.
  constexpr double filter_cost = 32;
  const double tile_cost = has_whole_packs(convolution) ? 24 : 16;
  const auto inputs =
      static_cast<double>(std::min<Index>(group_inputs(convolution), block_columns));
  // Every algorithm works on whole packs of outputs, and the transforms on those of inputs too.
  const auto outputs = static_cast<double>(round_up(group_outputs(convolution), simd_width)) *
                       static_cast<double>(group_inputs(convolution)) /
                       static_cast<double>(round_up(group_inputs(convolution), simd_width));
  const auto tiles = static_cast<double>(round_up(tile_count, tile_rows));
  return static_cast<double>(points) * (tiles * (1 + tile_cost / inputs + tile_cost / outputs) +
                                        filter_cost * (1 + tiles / block_depth) / 2);
}

inline double whole_grids_cost(const Convolution& convolution) {
  const Shape input = convolution.input;
  if (!has_whole_packs(convolution) || convolution.padding != convolution.dilation ||
      std::max(input.height, input.width) > winograd::longest_grid * convolution.dilation) {
    return HUGE_VAL;
  }
  double cost = 0;
  winograd::for_grid_sizes(convolution, [&](winograd::AxisTiles down, winograd::AxisTiles across) {
    cost += winograd_cost(convolution, winograd::grid_points({down.side, across.side}),
                          input.batch * down.phases.count * across.phases.count);
  });
  return cost;
}

/// The cheapest of our own algorithms, by a count of multiply-adds and their equivalents.
/// `direct_cost` is that of a multiply-add outside Winograd's method, which always works in fp32.
inline Algorithm cheapest_algorithm(const Convolution& convolution, double direct_cost) {
  if (convolution.kernel != 3 || convolution.stride != 1) return Algorithm::taps;
  const auto squares = [&](Index side) {
    return winograd_cost(convolution, (side + 2) * (side + 2),
                         winograd::count_tiles(convolution, side));
  };
  Algorithm best = Algorithm::taps;
  double least = direct_cost * static_cast<double>(products_by_taps(convolution));
  for (const auto& [algorithm, cost] : {std::pair{Algorithm::winograd3, squares(3)},
                                        {Algorithm::winograd4, squares(4)},
                                        {Algorithm::winograd5, squares(5)},
                                        {Algorithm::whole_grids, whole_grids_cost(convolution)}}) {
    // A larger Winograd tile has more rounding error, so it is taken only if it is clearly cheaper.
    if (cost * 1.03 < least) {
      best = algorithm;
      least = cost;
    }
  }
  return best;
}

/// `instructions` are x86's. On other processors oneDNN gives the same bits other meanings.
inline bool onednn_uses([[maybe_unused]] dnnl_cpu_isa_t instructions) {
#ifdef __x86_64__
  const auto wanted = static_cast<unsigned>(instructions);
  return (static_cast<unsigned>(dnnl_get_effective_cpu_isa()) & wanted) == wanted;
#else
  return false;
#endif
}

/// oneDNN finds the processor's vectors at run time, so they are wider than ours in a program that
/// was built to run anywhere.
inline int onednn_width() {
  if (onednn_uses(dnnl_cpu_isa_avx512_core)) return 16;
  return onednn_uses(dnnl_cpu_isa_avx2) ? 8 : 4;
}

/// Where channels do not fill whole packs, only `NarrowForward` and `NarrowBackward` serve. They
/// transform the whole filter at once, which takes memory, and pays only on a map of some size.
inline bool suits_narrow_winograd(const Convolution& convolution) {
  return convolution.groups == 1 && convolution.output().rows() >= 1024 &&
         convolution.input.channels * convolution.out_channels <= Index{512} * 512;
}

/// Ours where they do less arithmetic or do it faster; oneDNN's for narrow groups, direct products
/// of odd channel counts, strided data gradients, direct bf16 products but the weight gradient's,
/// and AMX.
ENCODING_OUT_OF_LINE inline Algorithm choose_algorithm(const Convolution& convolution,
                                                       ElementType type, onednn::Pass pass) {
  const bool reverses = pass == onednn::Pass::backward_data;
  if (!(has_whole_packs(convolution) || suits_narrow_winograd(convolution)) ||
      (reverses && (convolution.stride != 1 || convolution.padding >= convolution.span()))) {
    return Algorithm::onednn;
  }
  const Convolution work = reverses ? transposed(convolution) : convolution;
  const bool is_bf16 = type == ElementType::bfloat16;
  if (is_bf16 && onednn_uses(dnnl_cpu_isa_avx512_core_amx)) return Algorithm::onednn;

  const double width_cost = std::min(1.0, static_cast<double>(simd_width) / onednn_width());
  const Algorithm cheapest = cheapest_algorithm(work, width_cost * (is_bf16 ? 0.45 : 1));
  const bool has_taps = width_cost == 1 && has_whole_packs(convolution) &&
                        (!is_bf16 || (has_pair_products && pass == onednn::Pass::backward_weights));
  return cheapest != Algorithm::taps || has_taps ? cheapest : Algorithm::onednn;
}

}  // namespace encoding::detail
