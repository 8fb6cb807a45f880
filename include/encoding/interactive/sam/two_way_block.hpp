#pragma once

// The blocks of SAM's decoder, in which the prompt's tokens and the image attend to each other.

#include "encoding/interactive/sam/image_encoder.hpp"

namespace encoding::detail {

/// Tokens or pixels, with the positions that are added wherever they act as queries or keys.
struct PlacedTokens {
  Variable values;
  Variable positions;

  template <Backend B>
  [[nodiscard]] Variable placed(Tape<B>& tape) const {
    return add(tape, values, positions);
  }
};

/// Attention with eight heads, which share `inner` channels.
class SamAttention {
 public:
  SamAttention(Index width, Index inner)
      : query_(width, inner), key_(width, inner), value_(width, inner), output_(inner, width) {}

  template <Backend B>
  Variable operator()(Tape<B>& tape, const Variable& queries, const Variable& keys,
                      const Variable& values, const Variable& residual) const {
    return output_(
        tape,
        attend(tape, query_(tape, queries), key_(tape, keys), value_(tape, values), {.heads = 8}),
        {.residual = residual});
  }

  void visit(const Visitor& visitor) {
    visitor("q_proj", query_);
    visitor("k_proj", key_);
    visitor("v_proj", value_);
    visitor("out_proj", output_);
  }

 private:
  Linear query_;
  Linear key_;
  Linear value_;
  Linear output_;
};

class SamTwoWayBlock {
 public:
  explicit SamTwoWayBlock(const SamSpec& spec)
      : among_tokens_(spec.embedding_width, spec.embedding_width),
        to_image_(spec.embedding_width, spec.embedding_width / 2),
        to_tokens_(to_image_),
        perceptron_(Perceptron{Linear(spec.embedding_width, spec.decoder_mlp_width), Relu{},
                               Linear(spec.decoder_mlp_width, spec.embedding_width)}
                        .named({"lin1", "", "lin2"})),
        norms_(4, sam_norm(spec.embedding_width)) {}

  /// Updates both sides. The first block's tokens are their own positions, and are replaced.
  template <Backend B>
  void operator()(Tape<B>& tape, PlacedTokens& tokens, PlacedTokens& image, bool is_first) {
    Variable& own = tokens.values;
    const Variable placed = is_first ? own : tokens.placed(tape);
    own = norms_[0](tape, among_tokens_(tape, placed, placed, own, is_first ? Variable() : own));
    const Variable pixels = image.placed(tape);
    own = norms_[1](tape, to_image_(tape, tokens.placed(tape), pixels, image.values, own));
    own = norms_[2](tape, perceptron_(tape, own, {.residual = own}));
    image.values =
        norms_[3](tape, to_tokens_(tape, pixels, tokens.placed(tape), own, image.values));
  }

  void visit(const Visitor& visitor) {
    visitor("self_attn", among_tokens_);
    visitor("cross_attn_token_to_image", to_image_);
    visitor("cross_attn_image_to_token", to_tokens_);
    visitor("mlp", perceptron_);
    for (std::size_t i = 0; i < norms_.size(); ++i) visitor(text("layer_norm", i + 1), norms_[i]);
  }

 private:
  using Perceptron = Sequential<Linear, Relu, Linear>;

  SamAttention among_tokens_;
  SamAttention to_image_;
  SamAttention to_tokens_;
  Perceptron perceptron_;
  std::vector<LayerNorm> norms_;
};

}  // namespace encoding::detail
