#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "encoding/interactive/sam/spec.hpp"
#include "encoding/interactive/sam/window_attention.hpp"
#include "encoding/nn/activation.hpp"
#include "encoding/nn/conv2d.hpp"
#include "encoding/nn/layer_norm.hpp"
#include "encoding/nn/sequential.hpp"

namespace encoding::detail {

inline LayerNorm sam_norm(Index width) { return LayerNorm(width, {.epsilon = 1e-6F}); }

class SamEncoderBlock {
 public:
  SamEncoderBlock(const SamSpec& spec, Index window)
      : norm_(sam_norm(spec.width)),
        attention_(spec.width, spec.heads, window),
        perceptron_(Perceptron{sam_norm(spec.width), Linear(spec.width, spec.mlp_width), Gelu{},
                               Linear(spec.mlp_width, spec.width)}
                        .named({"layer_norm2", "mlp.lin1", "", "mlp.lin2"})) {}

  template <Backend B>
  Variable operator()(Tape<B>& tape, const Variable& x) {
    const Variable y = attention_(tape, norm_(tape, x), x);
    return perceptron_(tape, y, {.residual = y});
  }

  void visit(const Visitor& visitor) {
    visitor("layer_norm1", norm_);
    visitor("attn", attention_);
    visitor("", perceptron_);
  }

 private:
  using Perceptron = Sequential<LayerNorm, Linear, Gelu, Linear>;

  LayerNorm norm_;
  WindowAttention attention_;
  Perceptron perceptron_;
};

/// SAM's vision transformer, which turns one square image into its embedding.
class SamImageEncoder {
 public:
  explicit SamImageEncoder(const SamSpec& spec)
      : positions_({1, spec.grid, spec.grid, spec.width}, Role::bias, Init::constant(0)),
        patches_(
            {.in = 3, .out = spec.width, .kernel = spec.patch, .stride = spec.patch, .bias = true}),
        neck_(Neck{Conv2d({.in = spec.width, .out = spec.embedding_width}),
                   sam_norm(spec.embedding_width),
                   Conv2d({.in = spec.embedding_width, .out = spec.embedding_width, .kernel = 3}),
                   sam_norm(spec.embedding_width)}
                  .named({"conv1", "layer_norm1", "conv2", "layer_norm2"})) {
    for (const Index window : spec.windows) blocks_.emplace_back(spec, window);
  }

  /// It asks `should_stop` before each block, and gives no variable if that says yes.
  template <Backend B>
  Variable operator()(Tape<B>& tape, const Variable& image,
                      const std::function<bool()>& should_stop) {
    Variable x = patches_(tape, image);
    // A parameter's second dimension comes last in memory.
    x = compute(
        tape,
        x + permute(tape, positions_, {Axis::batch, Axis::channels, Axis::height, Axis::width}),
        tape.context().empty(x.shape(), x.type()));
    for (SamEncoderBlock& block : blocks_) {
      if (should_stop && should_stop()) return {};
      x = block(tape, x);
    }
    return neck_(tape, x);
  }

  void visit(const Visitor& visitor) {
    visitor("vision_encoder.pos_embed", positions_);
    visitor("vision_encoder.patch_embed.projection", patches_);
    for (std::size_t i = 0; i < blocks_.size(); ++i)
      visitor(text("vision_encoder.layers.", i), blocks_[i]);
    visitor("vision_encoder.neck", neck_);
  }

 private:
  using Neck = Sequential<Conv2d, LayerNorm, Conv2d, LayerNorm>;

  Parameter positions_;
  Conv2d patches_;
  std::vector<SamEncoderBlock> blocks_;
  Neck neck_;
};

}  // namespace encoding::detail
