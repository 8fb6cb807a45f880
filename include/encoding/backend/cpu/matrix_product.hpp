#pragma once

// Batched matrix products, on the register tiles of our convolutions.

#include <algorithm>

#include "encoding/backend/cpu/convolution/correlation.hpp"
#include "encoding/backend/cpu/float_blocks.hpp"

namespace encoding::detail {

/// A task sums one block of one result. Only the cuts along the depth affect rounding, and they
/// follow from the depth alone.
class BlockedProduct {
 public:
  static void run(const ThreadsAndScratch& resources, const MatrixProduct& product) {
    if (ProductTerms::of(product).results() * product.rows * product.columns == 0) return;
    const BlockedProduct blocks(product, resources.threads);
    const Index floats = blocks.a_floats() + blocks.b_floats() + blocks.c_floats();
    const Scratch scratch(resources, resources.threads * floats);
    parallel_for(resources.threads, blocks.tasks(), [&](Index task, int thread) {
      blocks.run_task(task, scratch.data() + thread * floats);
    });
  }

 private:
  static constexpr Index most_rows = 384;
  static constexpr Index least_rows = 48;  // fewer would not repay the packing of B

  BlockedProduct(const MatrixProduct& product, int threads)
      : product_(product),
        terms_(ProductTerms::of(product)),
        depth_(even_piece(std::max<Index>(product.depth, 1), block_depth, 4)),
        columns_(even_piece(product.columns, block_columns, tile_columns)) {
    const Index others = terms_.results() * ceil_div(product.columns, columns_);
    const Index wanted = ceil_div(product.rows, ceil_div(Index{4} * threads, others));
    rows_ = even_piece(product.rows, std::clamp(wanted, least_rows, most_rows), tile_rows);
  }

  [[nodiscard]] Index row_blocks() const { return ceil_div(product_.rows, rows_); }
  [[nodiscard]] Index column_blocks() const { return ceil_div(product_.columns, columns_); }
  [[nodiscard]] Index tasks() const { return terms_.results() * row_blocks() * column_blocks(); }
  [[nodiscard]] Index a_floats() const { return rows_ * odd_lines(depth_); }
  [[nodiscard]] Index b_floats() const { return round_up(depth_ * columns_, line_floats); }
  [[nodiscard]] Index c_floats() const { return rows_ * odd_lines(columns_); }

  void run_task(Index task, float* scratch) const {
    const Index result = task / (row_blocks() * column_blocks());
    const Index top = task / column_blocks() % row_blocks() * rows_;
    const Index left = task % column_blocks() * columns_;
    const Span rows{top, std::min(rows_, product_.rows - top)};
    const Span columns{left, std::min(columns_, product_.columns - left)};
    Target sums{scratch + a_floats() + b_floats(), odd_lines(columns_), rows.count, false};
    for (Index term = 0; term < terms_.terms(); ++term) {
      const ProductTerms::Offsets at = terms_.offsets(product_, result, term);
      for (Index first = 0; first < product_.depth; first += depth_) {
        const Span depth{first, std::min(depth_, product_.depth - first)};
        const Source a = rows_of_a(advanced(product_.a.rows, at.a), rows, depth, scratch);
        multiply(static_cast<const float*>(a.data), a.stride,
                 panels_of_b(advanced(product_.b.rows, at.b), depth, columns, scratch + a_floats()),
                 sums);
        sums.accumulate = true;
      }
    }
    if (!sums.accumulate) std::fill_n(sums.data, c_floats(), 0.0F);
    const Sink c = advanced(product_.c.rows, terms_.offsets(product_, result, 0).c);
    copy_block({sums.data, sums.stride}, rows.count, columns.count, from_element(c, top, left),
               product_.factor);
  }

  /// A block of A as rows of floats, which are A's own where they can be.
  // NOLINTNEXTLINE(readability-non-const-parameter): the sink writes through it
  Source rows_of_a(Source a, Span rows, Span depth, float* scratch) const {
    const Sink copy{scratch, odd_lines(depth_)};
    if (product_.transpose_a) {
      copy_transposed(from_element(a, depth.first, rows.first), depth.count, rows.count, copy);
      return copy.source();
    }
    const Source block = from_element(a, rows.first, depth.first);
    if (a.type == ElementType::float32) return block;
    copy_block(block, rows.count, depth.count, copy);
    return copy.source();
  }

  Panels panels_of_b(Source b, Span depth, Span columns, float* scratch) const {
    for (Index done = 0; done < columns.count; done += tile_columns) {
      const Index width = std::min<Index>(tile_columns, columns.count - done);
      const Index left = columns.first + done;
      float* const panel = scratch + done * depth.count;
      if (width < tile_columns) std::fill_n(panel, depth.count * tile_columns, 0.0F);
      const Sink to{panel, tile_columns};
      if (product_.transpose_b) {
        copy_transposed(from_element(b, left, depth.first), width, depth.count, to);
      } else {
        copy_block(from_element(b, depth.first, left), depth.count, width, to);
      }
    }
    return {scratch, depth.count * tile_columns, depth.count, round_up(columns.count, simd_width)};
  }

  MatrixProduct product_;
  ProductTerms terms_;
  // The sides of a block.
  Index depth_;
  Index columns_;
  Index rows_ = 0;
};

}  // namespace encoding::detail
