#pragma once

#include <array>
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
            MaskLayers{Conv2d({.in = 1, .out = 4, .kernel = 2, .stride = 2, .bias = true}),
                       sam_norm(4), Gelu{},
                       Conv2d({.in = 4, .out = 16, .kernel = 2, .stride = 2, .bias = true}),
                       sam_norm(16), Gelu{},
                       Conv2d({.in = 16, .out = spec.embedding_width, .bias = true})}
                .named({"conv1", "layer_norm1", "", "conv2", "layer_norm2", "", "conv3"})) {}

  /// The positions of the embedding's pixels, in its shape.
  template <Backend B>
  Variable grid_positions(Tape<B>& tape) const {
    std::vector<float> places;
    for (Index i = 0; i < spec_.grid; ++i) places.push_back(centred(static_cast<double>(i), spec_.grid));
    return positions(tape, tape.context().upload({.width = spec_.grid}, places),
                     tape.context().upload({.height = spec_.grid}, places));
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
    std::vector<float> columns;
    std::vector<float> rows;
    for (const Click& point : points) {
      columns.push_back(centred(point.x, spec_.input_side()));
      rows.push_back(centred(point.y, spec_.input_side()));
    }
    const Shape shape{.width = std::ssize(points)};
    const Variable placed = add(tape, concatenate(tape, kinds, Axis::width),
                                positions(tape, tape.context().upload(shape, columns),
                                          tape.context().upload(shape, rows)));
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

  /// A pixel's centre on an axis that runs from -1 to 1.
  static float centred(double pixel, Index side) {
    return static_cast<float>(2 * (pixel + 0.5) / static_cast<double>(side) - 1);
  }

  /// Fourier features. They use no matrix product, since TF32 would blur the angles.
  template <Backend B>
  Variable positions(Tape<B>& tape, const Variable& x, const Variable& y) const {
    const Variable angles = compute(
        tape, 2 * std::numbers::pi *
                  (x * slice(tape, frequencies_, Axis::batch, 0, 1) +
                   y * slice(tape, frequencies_, Axis::batch, 1, 1)));
    return concatenate(tape, {compute(tape, sin(angles)), compute(tape, cos(angles))});
  }

  SamSpec spec_;
  Parameter frequencies_;
  Parameter no_mask_;
  Parameter no_point_;
  std::array<Parameter, 4> kinds_;  // a negative click, a positive one, and a box's two corners
  MaskLayers mask_layers_;
};

}  // namespace encoding::detail
