#pragma once

// DINOv2's layers. Tokens are {N, 1, 1 + patches, C}, and the class token comes first.

#include <cstdint>
#include <memory>

#include "encoding/autograd/per_owner.hpp"
#include "encoding/models/backbones/block_parts.hpp"
#include "encoding/nn/layer_norm.hpp"
#include "encoding/nn/linear.hpp"
#include "encoding/nn/sequential.hpp"
#include "encoding/ops/attention.hpp"
#include "encoding/ops/concatenate.hpp"
#include "encoding/ops/reshape.hpp"
#include "encoding/ops/resize_bicubic.hpp"
#include "encoding/ops/slice.hpp"

namespace encoding::detail {

inline constexpr Index dinov2_patch = 14;

inline LayerNorm dinov2_norm(Index width) { return LayerNorm(width, {.epsilon = 1e-6F}); }

/// Cuts images into patches, and gives their tokens with the positions added.
class Dinov2Embeddings {
 public:
  /// The table of positions is a square of `table_side` patches.
  Dinov2Embeddings(Index in_channels, Index width, Index table_side)
      : table_side_(table_side),
        class_token_({1, 1, width}, Role::bias, Init::normal(0.02F)),
        mask_token_({1, width}, Role::bias, Init::constant(0)),
        positions_({1, 1 + table_side * table_side, width}, Role::bias, Init::normal(0.02F)),
        projection_(with_zero_bias(Conv2d({.in = in_channels,
                                           .out = width,
                                           .kernel = dinov2_patch,
                                           .stride = dinov2_patch,
                                           .bias = true,
                                           .init = Init::normal(0.02F)}))) {
    mask_token_.freeze();  // Only pretraining used it, but every file has it.
  }

  template <Backend B>
  Variable operator()(Tape<B>& tape, const Variable& images) {
    const Variable patches = projection_(tape, images);
    const Shape grid = patches.shape();
    const Variable tokens = pad(
        tape, reshape(tape, patches, grid.with_size({1, grid.size().area()})), Axis::width, 1, 0);
    // The destination keeps bf16 tokens from taking the type of the fp32 table.
    return compute(tape, tokens + table_for(tape, grid.size()),
                   tape.context().empty(tokens.shape(), tokens.type()));
  }

  void visit(const Visitor& visitor) {
    visitor("cls_token", class_token_);
    visitor("mask_token", mask_token_);
    visitor("position_embeddings", positions_);
    visitor("patch_embeddings.projection", projection_);
  }

 private:
  /// Tells whether a parameter has been written or replaced.
  struct Stamp {
    std::shared_ptr<Storage> storage{};
    std::uint64_t version = 0;

    static Stamp of(const Parameter& parameter) {
      const auto& own = TensorAccess::storage(parameter.value());
      return {own, own->version()};
    }
    friend bool operator==(const Stamp&, const Stamp&) = default;
  };
  struct KeptTable {
    Tensor values{};
    Size grid{};
    Stamp class_token{};
    Stamp positions{};
  };

  /// `make_table`, which inference repeats only for another size or other weights.
  template <Backend B>
  Variable table_for(Tape<B>& tape, Size grid) {
    KeptTable& kept = kept_.of(tape.context().cache_owner());
    if (tape.options().gradients || tape.observer() != nullptr) {
      kept = {};
      return make_table(tape, grid);
    }
    const Stamp class_token = Stamp::of(class_token_);
    const Stamp positions = Stamp::of(positions_);
    if (kept.grid != grid || kept.class_token != class_token || kept.positions != positions) {
      kept = {make_table(tape, grid).value(), grid, class_token, positions};
    }
    return kept.values;
  }

  /// What is added to each token: the class token with its position, and then the patches'
  /// positions, resized to the grid as transformers does it.
  template <Backend B>
  Variable make_table(Tape<B>& tape, Size grid) const {
    const Index width = projection_.out_channels();
    // A parameter's second dimension comes last in memory.
    const Variable rows =
        permute(tape, positions_, {Axis::batch, Axis::width, Axis::channels, Axis::height});
    const Variable first = add(tape, reshape(tape, class_token_, {.channels = width}),
                               slice(tape, rows, Axis::width, 0, 1));
    const Variable square =
        reshape(tape, slice(tape, rows, Axis::width, 1, table_side_ * table_side_),
                {1, table_side_, table_side_, width});
    const Variable others =
        reshape(tape, resize_bicubic(tape, square, grid), {1, 1, grid.area(), width});
    return concatenate(tape, {first, others}, Axis::width);
  }

  Index table_side_;
  Parameter class_token_;
  Parameter mask_token_;
  Parameter positions_;
  Conv2d projection_;
  PerOwner<KeptTable> kept_;
};

/// A transformer block, with a norm before each of its two branches and a scale after.
class Dinov2Block {
 public:
  Dinov2Block(Index width, Index heads, float drop_rate)
      : heads_(heads),
        drop_rate_(drop_rate),
        norm_(dinov2_norm(width)),
        query_(linear(width, width)),
        key_(linear(width, width)),
        value_(linear(width, width)),
        output_(linear(width, width)),
        attention_scale_({width}, Role::norm, Init::constant(1)),
        perceptron_(Perceptron{dinov2_norm(width), linear(width, 4 * width), Gelu{},
                               linear(4 * width, width)}
                        .named({"norm2", "mlp.fc1", "", "mlp.fc2"})),
        perceptron_scale_({width}, Role::norm, Init::constant(1)) {}

  template <Backend B>
  Variable operator()(Tape<B>& tape, const Variable& x) {
    return tape.block([&] {
      const Variable y = add_scaled_branch(tape, x, attention_scale_,
                                           output_(tape, attended(tape, x)), drop_rate_);
      return add_scaled_branch(tape, y, perceptron_scale_, perceptron_(tape, y), drop_rate_);
    });
  }

  void visit(const Visitor& visitor) {
    visitor("norm1", norm_);
    visitor("attention.attention.query", query_);
    visitor("attention.attention.key", key_);
    visitor("attention.attention.value", value_);
    visitor("attention.output.dense", output_);
    visitor("layer_scale1.lambda1", attention_scale_);
    visitor("", perceptron_);
    visitor("layer_scale2.lambda1", perceptron_scale_);
  }

 private:
  using Perceptron = Sequential<LayerNorm, Linear, Gelu, Linear>;

  static Linear linear(Index in, Index out) { return {in, out, {.init = Init::normal(0.02F)}}; }

  template <Backend B>
  Variable attended(Tape<B>& tape, const Variable& x) const {
    const Variable normed = norm_(tape, x);
    const Variable queries = query_(tape, normed);
    const Variable keys = key_(tape, normed);
    return attend(tape, queries, keys, value_(tape, normed), {.heads = heads_});
  }

  Index heads_;
  float drop_rate_;
  LayerNorm norm_;
  Linear query_;
  Linear key_;
  Linear value_;
  Linear output_;
  Parameter attention_scale_;
  Perceptron perceptron_;
  Parameter perceptron_scale_;
};

}  // namespace encoding::detail
