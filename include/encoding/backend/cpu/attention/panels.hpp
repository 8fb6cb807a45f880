#pragma once

// What both directions of tiled attention share. Scores are held as keys x queries, with a query in
// each SIMD lane, so a softmax needs no sum across lanes and any count of keys fits. They are in
// units of log 2, which saves two steps of each exponential.

#include <algorithm>
#include <numbers>

#include "encoding/backend/cpu/convolution/correlation.hpp"
#include "encoding/backend/cpu/float_blocks.hpp"
#include "encoding/core/attention.hpp"

namespace encoding::detail::attention {

/// A panel is a matrix that is two packs wide.
inline constexpr int panel_packs = 2;
inline constexpr Index panel_width = Index{panel_packs} * simd_width;
/// The scores of so many keys and queries exist at a time, so that they stay in the caches.
inline constexpr Index block_keys = 96;
inline constexpr Index group_queries = 96;
inline constexpr float log2_e = std::numbers::log2e_v<float>;

/// 2^x for x below 127, within 3e-7. Results below 2^-60 are 0: they count for nothing, and their
/// products could be subnormal numbers, which are slow.
ENCODING_INLINE Vector power_of_two(Vector x) { return where_greater(-60, x, 0, x.power_of_two()); }

/// The left operand of a product, whose elements are read one by one: rows or their transpose.
struct Factors {
  const float* data;
  Index row_step;
  Index depth_step;
};

/// How a product ends: it replaces the result's values, adds to them, or adds to a multiple.
struct Replace {
  ENCODING_INLINE void operator()(Vector sum, float* to, int /*pack*/) const { sum.store(to); }
};
struct Add {
  ENCODING_INLINE void operator()(Vector sum, float* to, int /*pack*/) const {
    (sum + Vector::load(to)).store(to);
  }
};
struct AddToMultiple {
  const Vector* factors;  // one for each pack

  ENCODING_INLINE void operator()(Vector sum, float* to, int pack) const {
    (sum + Vector::load(to) * factors[pack]).store(to);
  }
};

template <int Count, class Finish>
ENCODING_INLINE void multiply_panel_tile(Factors a, Rows<const float> b, Index depth, Rows<float> c,
                                         Finish finish) {
  Vector sums[Count][panel_packs];  // NOLINT(modernize-avoid-c-arrays): must become registers
  ENCODING_UNROLL
  for (int i = 0; i < Count; ++i) sums[i][0] = sums[i][1] = 0;  // NOLINT(modernize-loop-convert)
  for (; depth > 0; --depth) {
    const Vector left = Vector::load(b.data).in_register();
    const Vector right = Vector::load(b.data + simd_width).in_register();
    ENCODING_UNROLL
    for (int i = 0; i < Count; ++i) {
      const float factor = a.data[i * a.row_step];
      sums[i][0] += factor * left;
      sums[i][1] += factor * right;
    }
    a.data += a.depth_step;
    b.data += b.stride;
  }
  ENCODING_UNROLL
  for (int i = 0; i < Count; ++i) {
    finish(sums[i][0], c.at(i, 0), 0);
    finish(sums[i][1], c.at(i, simd_width), 1);
  }
}

/// `rows` x `depth` factors times a panel. The convolutions' tile would spend too much on fetching
/// ahead here, where the depth is short and the operands are in the caches.
template <class Finish>
__attribute__((flatten, noinline)) void multiply_panel(Factors a, Index rows, Index depth,
                                                       Rows<const float> b, Rows<float> c,
                                                       Finish finish) {
  const auto tiles_of = [&]<int Count>() {
    for (; rows >= Count; rows -= Count) {
      multiply_panel_tile<Count>(a, b, depth, c, finish);
      a.data += Count * a.row_step;
      c.data += Count * c.stride;
    }
  };
  tiles_of.template operator()<simd_width == 16 ? 12 : 6>();
  tiles_of.template operator()<4>();
  tiles_of.template operator()<2>();
  tiles_of.template operator()<1>();
}

/// Hands out consecutive pieces of a thread's scratch memory. With none, it only counts them.
class Carver {
 public:
  explicit Carver(float* memory) : memory_(memory) {}

  float* take(Index floats) {
    float* const piece = memory_ != nullptr ? memory_ + used_ : nullptr;
    used_ += round_up(floats, line_floats);
    return piece;
  }
  Rows<float> take_rows(Index rows, Index width) {
    return {take(rows * odd_lines(width)), odd_lines(width)};
  }
  [[nodiscard]] Index used() const { return used_; }

 private:
  float* memory_;
  Index used_ = 0;
};

/// Piece `index` of `pieces` nearly equal runs of whole panels.
inline Span share_of_queries(Index queries, Index pieces, Index index) {
  const Index panels = ceil_div(queries, panel_width);
  const Index first = panels * index / pieces * panel_width;
  return {first, std::min(panels * (index + 1) / pieces * panel_width, queries) - first};
}

/// Copies tokens into the lanes of panels, each `width` x `panel_width`. Spare lanes get zeros.
inline void pack_panels(Source tokens, Index count, Index width, float* panels, float factor) {
  for (Index first = 0; first < count; first += panel_width) {
    const Index lanes = std::min(panel_width, count - first);
    float* const panel = panels + first * width;
    if (lanes < panel_width) std::fill_n(panel, width * panel_width, 0.0F);
    copy_transposed(from_element(tokens, first, 0), lanes, width, {panel, panel_width}, factor);
  }
}

inline void unpack_panels(const float* panels, Index count, Index width, Sink tokens,
                          float factor) {
  for (Index first = 0; first < count; first += panel_width) {
    copy_transposed({panels + first * width, panel_width}, width,
                    std::min(panel_width, count - first), from_element(tokens, first, 0), factor);
  }
}

/// One slice's keys and values, in fp32 and close together.
struct PackedKeys {
  Rows<float> keys;
  Rows<float> values;

  PackedKeys(const Attention& problem, Carver& memory)
      : keys(memory.take_rows(problem.key_count, problem.key_width)),
        values(memory.take_rows(problem.key_count, problem.value_width)) {}

  void pack(const Attention& problem, Attention::Slice slice) const {
    const Index first = slice.image * problem.key_count;
    copy_block(from_element(problem.keys, first, problem.key_channel(slice)), problem.key_count,
               problem.key_width, {keys.data, keys.stride});
    copy_block(from_element(problem.values, first, problem.value_channel(slice)), problem.key_count,
               problem.value_width, {values.data, values.stride});
  }
};

/// The queries of one panel and the keys of one block.
struct Tile {
  Attention::Slice slice;
  Span queries;
  Span keys;
};

/// Writes a tile's scores, with their bias. `queries` is its panel, already scaled.
inline void compute_scores(const Attention& problem, const Tile& tile, Rows<float> keys,
                           const float* queries, Rows<float> scores) {
  multiply_panel({keys.at(tile.keys.first, 0), keys.stride, 1}, tile.keys.count, problem.key_width,
                 {queries, panel_width}, scores, Replace{});
  if (!problem.bias) return;
  const Index row = problem.bias_row(tile.slice, tile.queries.first);
  copy_transposed(from_element(problem.bias, row, tile.keys.first), tile.queries.count,
                  tile.keys.count, {scores.data, scores.stride, ElementType::float32, true},
                  log2_e);
}

/// Calls `visit(key, lane, factor)` with dropout's factor for each of a tile's weights.
template <class Visit>
void for_each_draw(const Attention& problem, const Tile& tile, const Visit& visit) {
  for (Index lane = 0; lane < tile.queries.count; ++lane) {
    const QueryDropout dropout = problem.dropout_of(tile.slice, tile.queries.first + lane);
    for (Index key = 0; key < tile.keys.count; ++key) {
      visit(key, lane, dropout.factor(tile.keys.first + key));
    }
  }
}

}  // namespace encoding::detail::attention
