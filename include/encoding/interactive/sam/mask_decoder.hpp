#pragma once

#include <cstddef>
#include <vector>

#include "encoding/interactive/sam/prompt_encoder.hpp"
#include "encoding/interactive/sam/two_way_block.hpp"
#include "encoding/nn/conv_transpose2d.hpp"

namespace encoding::detail {

/// The half of SAM that runs for each click: from an embedding and a prompt to four masks.
class SamMaskDecoder {
 public:
  struct Output {
    Variable logits;  ///< {1, 1, masks, pixels}
    Variable scores;
  };

  explicit SamMaskDecoder(const SamSpec& spec)
      : prompts_(spec),
        score_token_(sam_tokens(1, spec.embedding_width)),
        mask_tokens_(sam_tokens(SamMasks::count, spec.embedding_width)),
        blocks_(2, SamTwoWayBlock(spec)),
        last_attention_(spec.embedding_width, spec.embedding_width / 2),
        last_norm_(spec.embedding_width, {.epsilon = 1e-5F}),
        upscaling_(upscaling(spec.embedding_width)),
        mask_heads_(SamMasks::count,
                    head(spec.embedding_width, spec.embedding_width, spec.embedding_width / 8)),
        score_head_(head(spec.embedding_width, spec.score_width, SamMasks::count)) {}

  [[nodiscard]] const SamPromptEncoder& prompts() const { return prompts_; }

  /// `positions` are the prompt encoder's `grid_positions`.
  template <Backend B>
  Output operator()(Tape<B>& tape, const Variable& embedding, const Variable& positions,
                    const SamPrompt& prompt) {
    const Shape masks{.width = SamMasks::count, .channels = embedding.shape().channels};
    const Variable start = concatenate(
        tape, {score_token_, reshape(tape, mask_tokens_, masks), prompts_.tokens(tape, prompt)},
        Axis::width);
    PlacedTokens tokens{start, start};
    PlacedTokens image{prompts_.with_mask(tape, embedding, prompt), positions};
    for (std::size_t i = 0; i < blocks_.size(); ++i) blocks_[i](tape, tokens, image, i == 0);
    const Variable last =
        last_norm_(tape, last_attention_(tape, tokens.placed(tape), image.placed(tape),
                                         image.values, tokens.values));

    // Each mask's token becomes a filter, which is applied to the enlarged image.
    std::vector<Variable> filters;
    for (Index i = 0; i < SamMasks::count; ++i)
      filters.push_back(mask_heads_[i](tape, slice(tape, last, Axis::width, 1 + i, 1)));
    const Variable fine = upscaling_(tape, image.values);
    const Variable pixels = reshape(tape, fine, fine.shape().with_size({1, fine.shape().rows()}));
    return {matmul(tape, concatenate(tape, filters, Axis::width), pixels, {.transpose_b = true}),
            score_head_(tape, slice(tape, last, Axis::width, 0, 1))};
  }

  void visit(const Visitor& visitor) {
    visitor("", prompts_);
    visitor("mask_decoder.iou_token.weight", score_token_);
    visitor("mask_decoder.mask_tokens.weight", mask_tokens_);
    for (std::size_t i = 0; i < blocks_.size(); ++i)
      visitor(text("mask_decoder.transformer.layers.", i), blocks_[i]);
    visitor("mask_decoder.transformer.final_attn_token_to_image", last_attention_);
    visitor("mask_decoder.transformer.layer_norm_final_attn", last_norm_);
    visitor("mask_decoder", upscaling_);
    for (std::size_t i = 0; i < mask_heads_.size(); ++i)
      visitor(text("mask_decoder.output_hypernetworks_mlps.", i), mask_heads_[i]);
    visitor("mask_decoder.iou_prediction_head", score_head_);
  }

 private:
  using Upscaling = Sequential<ConvTranspose2d, LayerNorm, Gelu, ConvTranspose2d, Gelu>;
  using Perceptron = Sequential<Linear, Relu, Linear, Relu, Linear>;

  static Upscaling upscaling(Index width) {
    return Upscaling{ConvTranspose2d({.in = width, .out = width / 4, .bias = true}),
                     sam_norm(width / 4), Gelu{},
                     ConvTranspose2d({.in = width / 4, .out = width / 8, .bias = true}), Gelu{}}
        .named({"upscale_conv1", "upscale_layer_norm", "", "upscale_conv2", ""});
  }
  static Perceptron head(Index in, Index hidden, Index out) {
    return Perceptron{Linear(in, hidden), Relu{}, Linear(hidden, hidden), Relu{},
                      Linear(hidden, out)}
        .named({"proj_in", "", "layers.0", "", "proj_out"});
  }

  SamPromptEncoder prompts_;
  Parameter score_token_;
  Parameter mask_tokens_;
  std::vector<SamTwoWayBlock> blocks_;
  SamAttention last_attention_;
  LayerNorm last_norm_;
  Upscaling upscaling_;
  std::vector<Perceptron> mask_heads_;
  Perceptron score_head_;
};

}  // namespace encoding::detail
