#pragma once

#include "encoding/core/view.hpp"

namespace encoding {

/// Matrices along two batch axes, in a `Source` or a `Sink`. The steps count elements from one
/// matrix to the next; with a step of 0, one matrix serves the whole axis.
template <class Rows>
struct Matrices {
  Rows rows{};  ///< of the first matrix, as it is stored
  Index outer_step = 0;
  Index inner_step = 0;

  /// The elements from the first matrix to this one.
  [[nodiscard]] ENCODING_KERNEL Index offset(Index outer, Index inner) const {
    return outer * outer_step + inner * inner_step;
  }
};

/// `c = factor * a b` for `outer` x `inner` pairs of matrices, as a back end is asked for it. Each
/// operand may have either element type, and `c` honours `Sink::accumulate`. Along an axis on which
/// `c` has a step of 0, the products are summed. Any size may be 0.
struct MatrixProduct {
  Index outer = 1;
  Index inner = 1;
  Index rows = 0;     ///< of `c`
  Index columns = 0;  ///< of `c`
  Index depth = 0;    ///< the terms of each element
  Matrices<Source> a{};
  Matrices<Source> b{};
  Matrices<Sink> c{};
  bool transpose_a = false;  ///< `a` is stored as depth x rows
  bool transpose_b = false;  ///< `b` is stored as columns x depth
  float factor = 1;

  /// The floating-point operations, by the definition.
  [[nodiscard]] constexpr double flop() const {
    return 2.0 * static_cast<double>(outer * inner) * static_cast<double>(rows * columns) *
           static_cast<double>(depth);
  }
};

namespace detail {

/// Which pairs of matrices are summed into which matrix of a product's result.
struct ProductTerms {
  /// Where the three matrices of one term start.
  struct Offsets {
    Index a;
    Index b;
    Index c;
  };

  Index outer_terms;
  Index inner_terms;
  Index outer_results;
  Index inner_results;

  static ProductTerms of(const MatrixProduct& product) {
    const bool sums_outer = product.c.outer_step == 0;
    const bool sums_inner = product.c.inner_step == 0;
    return {sums_outer ? product.outer : 1, sums_inner ? product.inner : 1,
            sums_outer ? 1 : product.outer, sums_inner ? 1 : product.inner};
  }
  [[nodiscard]] ENCODING_KERNEL Index results() const { return outer_results * inner_results; }
  [[nodiscard]] ENCODING_KERNEL Index terms() const { return outer_terms * inner_terms; }
  [[nodiscard]] ENCODING_KERNEL Offsets offsets(const MatrixProduct& product, Index result,
                                                Index term) const {
    // On each axis, one of the two positions is always 0.
    const Index terms_across = max_of<Index>(inner_terms, 1);
    const Index outer = result / inner_results + term / terms_across;
    const Index inner = result % inner_results + term % terms_across;
    return {product.a.offset(outer, inner), product.b.offset(outer, inner),
            product.c.offset(outer, inner)};
  }
};

/// The same `Source` or `Sink`, starting so many elements later.
inline Source advanced(Source rows, Index elements) {
  rows.data = static_cast<const char*>(rows.data) + elements * size_of(rows.type);
  return rows;
}
inline Sink advanced(Sink rows, Index elements) {
  rows.data = static_cast<char*>(rows.data) + elements * size_of(rows.type);
  return rows;
}

}  // namespace detail
}  // namespace encoding
