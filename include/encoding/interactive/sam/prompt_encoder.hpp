#pragma once

#include <array>
#include <cmath>
#include <cstddef>
#include <numbers>
#include <vector>

#include "encoding/interactive/sam/engine.hpp"
#include "encoding/interactive/sam/image_encoder.hpp"

namespace encoding::detail {

/// Learned tokens, as rows of a table.
inline Parameter sam_tokens(Index count, Index width) {
  return {{count, width}, Role::bias, Init::normal(1)};
}

/// Turns clicks and a box into tokens, and an earlier mask into a map.
class SamPromptEncoder {
 public:
  explicit SamPromptEncoder(const SamSpec& spec)
      : spec_(spec),
        frequencies_(sam_tokens(2, spec.embedding_width / 2)),
        no_mask_(sam_tokens(1, spec.embedding_width)),
        no_point_(no_mask_),
        kinds_{no_mask_, no_mask_, no_mask_, no_mask_},
        mask_layers_(
            MaskLayers{
                Conv2d({.in = 1, .out = 4, .kernel = 2, .stride = 2, .bias = true}), sam_norm(4),
                Gelu{}, Conv2d({.in = 4, .out = 16, .kernel = 2, .stride = 2, .bias = true}),
                sam_norm(16), Gelu{}, Conv2d({.in = 16, .out = spec.embedding_width, .bias = true})}
                .named({"conv1", "layer_norm1", "", "conv2", "layer_norm2", "", "conv3"})) {}

  /// The positions of the embedding's pixels, in its shape.
  template <Backend B>
  Variable grid_positions(Tape<B>& tape) const {
    Clicks pixels;
    for (Index y = 0; y < spec_.grid; ++y) {
      for (Index x = 0; x < spec_.grid; ++x)
        pixels.push_back({static_cast<double>(x), static_cast<double>(y)});
    }
    return positions(tape.context(), pixels, spec_.grid).reshaped(spec_.embedding_shape());
  }

  /// {1, 1, tokens, C}: the clicks, and then the box's corners or a token that says there is none.
  template <Backend B>
  Variable tokens(Tape<B>& tape, const SamPrompt& prompt) const {
    Clicks points = prompt.clicks;
    std::vector<Variable> kinds;
    for (const Click& click : points) kinds.push_back(kinds_[click.positive ? 1 : 0]);
    if (prompt.box) {
      points.insert(points.end(), prompt.box->begin(), prompt.box->end());
      kinds.insert(kinds.end(), {kinds_[2], kinds_[3]});
    }
    const Variable placed = add(tape, concatenate(tape, kinds, Axis::width),
                                positions(tape.context(), points, spec_.input_side()));
    return prompt.box ? placed : concatenate(tape, {placed, no_point_}, Axis::width);
  }

  /// The embedding plus what the prompt says of each of its pixels.
  template <Backend B>
  Variable with_mask(Tape<B>& tape, const Variable& embedding, const SamPrompt& prompt) {
    if (prompt.earlier_logits.empty()) return compute(tape, embedding + no_mask_);
    const Shape shape{1, spec_.logits_side(), spec_.logits_side(), 1};
    return mask_layers_(tape, tape.context().upload(shape, prompt.earlier_logits),
                        {.residual = embedding});
  }

  void visit(const Visitor& visitor) {
    visitor("shared_image_embedding.positional_embedding", frequencies_);
    visitor("prompt_encoder.mask_embed", mask_layers_);
    visitor("prompt_encoder.no_mask_embed.weight", no_mask_);
    for (std::size_t i = 0; i < kinds_.size(); ++i)
      visitor(text("prompt_encoder.point_embed.", i, ".weight"), kinds_[i]);
    visitor("prompt_encoder.not_a_point_embed.weight", no_point_);
  }

 private:
  using MaskLayers = Sequential<Conv2d, LayerNorm, Gelu, Conv2d, LayerNorm, Gelu, Conv2d>;

  /// The Fourier features of pixels in a square of that side. The host computes them in fp64, since
  /// rounding the angles to fp32 can move a logit by 1e-3.
  template <Backend B>
  Tensor positions(Context<B>& context, const Clicks& pixels, Index side) const {
    const std::vector<float> frequencies = context.download(frequencies_.value());
    const Index count = spec_.embedding_width / 2;
    const auto angle_of = [side](double pixel) {
      return 2 * std::numbers::pi * (2 * (pixel + 0.5) / static_cast<double>(side) - 1);
    };
    std::vector<float> values(2 * count * pixels.size());
    for (Index row = 0; row < std::ssize(pixels); ++row) {
      for (Index i = 0; i < count; ++i) {
        const double angle = angle_of(pixels[row].x) * frequencies[i] +
                             angle_of(pixels[row].y) * frequencies[count + i];
        values[2 * row * count + i] = static_cast<float>(std::sin(angle));
        values[(2 * row + 1) * count + i] = static_cast<float>(std::cos(angle));
      }
    }
    return context.upload({.width = std::ssize(pixels), .channels = 2 * count}, values);
  }

  SamSpec spec_;
  Parameter frequencies_;
  Parameter no_mask_;
  Parameter no_point_;
  std::array<Parameter, 4> kinds_;  // a negative click, a positive one, and a box's two corners
  MaskLayers mask_layers_;
};

}  // namespace encoding::detail
