#pragma once

#include <vector>

#include "encoding/nn/linear.hpp"
#include "encoding/ops/attention.hpp"
#include "encoding/ops/compute.hpp"
#include "encoding/ops/concatenate.hpp"
#include "encoding/ops/matmul.hpp"
#include "encoding/ops/reshape.hpp"
#include "encoding/ops/slice.hpp"

namespace encoding::detail {

/// Self-attention within the square windows of one square map. Each score gets two terms more: the
/// query's products with a learned vector for the key's offset in rows, and one for that in
/// columns.
class WindowAttention {
 public:
  WindowAttention(Index width, Index heads, Index window)
      : heads_(heads),
        window_(window),
        row_offsets_({2 * window - 1, width / heads}, Role::bias, Init::constant(0)),
        column_offsets_({2 * window - 1, width / heads}, Role::bias, Init::constant(0)),
        qkv_(width, 3 * width),
        output_(width, width) {}

  template <Backend B>
  Variable operator()(Tape<B>& tape, const Variable& x, const Variable& residual) const {
    const Index side = x.shape().height;
    const Index padded = round_up(side, window_);
    const Variable windows =
        regrouped(tape, pad(tape, x, Margins{.bottom = padded - side, .right = padded - side}),
                  padded / window_, true);
    const Variable whole = regrouped(tape, attended(tape, windows), padded / window_, false);
    return output_(tape,
                   slice(tape, slice(tape, whole, Axis::height, 0, side), Axis::width, 0, side),
                   {.residual = residual});
  }

  void visit(const Visitor& visitor) {
    visitor("rel_pos_h", row_offsets_);
    visitor("rel_pos_w", column_offsets_);
    visitor("qkv", qkv_);
    visitor("proj", output_);
  }

 private:
  template <Backend B>
  static Variable with_rows_as_columns(Tape<B>& tape, const Variable& x) {
    return permute(tape, x, {Axis::batch, Axis::width, Axis::height, Axis::channels});
  }

  /// Cuts a map into a batch of `count` x `count` windows, or joins those again.
  template <Backend B>
  Variable regrouped(Tape<B>& tape, const Variable& x, Index count, bool into_windows) const {
    if (count == 1) return x;
    const Index width = x.shape().channels;
    const Shape pieces = into_windows ? Shape{count, window_, count, window_ * width}
                                      : Shape{count, count, window_, window_ * width};
    return reshape(tape, with_rows_as_columns(tape, reshape(tape, x, pieces)),
                   into_windows ? Shape{count * count, window_, window_, width}
                                : Shape{1, count * window_, count * window_, width});
  }

  /// The heads take turns, since the biases of all would take 800 MB in one of ViT-B's global
  /// blocks.
  template <Backend B>
  Variable attended(Tape<B>& tape, const Variable& windows) const {
    const Shape shape = windows.shape();
    const Index head_width = shape.channels / heads_;
    const Variable all = qkv_(tape, windows);
    const Variable row_table = by_pairs(tape, row_offsets_);
    const Variable column_table = by_pairs(tape, column_offsets_);
    Concatenation joined(tape, shape, all.type());
    for (Index head = 0; head < heads_; ++head) {
      const auto part = [&](Index role) {
        return slice(tape, all, Axis::channels, (role * heads_ + head) * head_width, head_width);
      };
      joined.add(attend(tape, part(0), part(1), part(2),
                        {.bias = bias_of(tape, part(0), row_table, column_table)}));
    }
    return joined.result();
  }

  /// The vector for each place of a query and of a key along one axis: {1, query, key, C}.
  template <Backend B>
  Variable by_pairs(Tape<B>& tape, const Parameter& offsets) const {
    const Index count = offsets.shape().batch;
    const Index width = offsets.shape().channels;
    std::vector<float> choices(window_ * window_ * count);
    for (Index pair = 0; pair < window_ * window_; ++pair)
      choices[pair * count + pair / window_ - pair % window_ + window_ - 1] = 1;
    return matmul(tape, tape.context().upload({1, window_, window_, count}, choices),
                  reshape(tape, offsets, {1, 1, count, width}));
  }

  template <Backend B>
  Variable bias_of(Tape<B>& tape, const Variable& queries, const Variable& row_table,
                   const Variable& column_table) const {
    const Index windows = queries.shape().batch;
    const Index tokens = window_ * window_;
    const Variable for_rows = matmul(tape, queries, row_table, {.transpose_b = true});
    const Variable for_columns = with_rows_as_columns(
        tape,
        matmul(tape, with_rows_as_columns(tape, queries), column_table, {.transpose_b = true}));
    const Variable sums =
        compute(tape, reshape(tape, for_rows, {windows, tokens, window_, 1}) +
                          reshape(tape, for_columns, {windows, tokens, 1, window_}));
    return reshape(tape, sums, {windows, 1, tokens, tokens});
  }

  Index heads_;
  Index window_;
  Parameter row_offsets_;
  Parameter column_offsets_;
  Linear qkv_;
  Linear output_;
};

}  // namespace encoding::detail
