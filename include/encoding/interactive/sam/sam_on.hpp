#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "encoding/interactive/sam/mask_decoder.hpp"
#include "encoding/nn/initialize.hpp"
#include "encoding/nn/state.hpp"

namespace encoding {

/// Segment Anything (Kirillov and others, 2023) for inference, on a context of its own. The weights
/// have the names of transformers' `SamModel`, and tell the sizes. The decoder is always fp32.
///
///     SamOn<Cpu> sam(read_weights(fetch_weights("facebook/sam-vit-base")).state);
template <Backend B>
class SamOn final : public SamEngine {
 public:
  explicit SamOn(const StateDict& state, const typename B::Options& options = {},
                 SamParts parts = SamParts::both)
      : context_(options), spec_(spec_of(state)), encoder_(spec_), decoder_(spec_), parts_(parts) {
    require_fit(state);
    if (parts != SamParts::decoder) load_state_dict(context_, allocate(context_, encoder_), state);
    if (parts == SamParts::encoder) return;
    load_state_dict(context_, allocate(context_, decoder_), state);
    Tape tape(context_, inference);
    positions_ = decoder_.prompts().grid_positions(tape).value();
  }

  [[nodiscard]] const SamSpec& spec() const override { return spec_; }

  [[nodiscard]] std::vector<float> encode(std::span<const float> pixels,
                                          const std::function<bool()>& should_stop) override {
    detail::require(parts_ != SamParts::decoder, "SAM: this engine has no encoder");
    const Shape shape{1, spec_.input_side(), spec_.input_side(), 3};
    Tape tape(context_, inference);
    const Variable embedding = encoder_(tape, context_.upload_images(shape, pixels), should_stop);
    return embedding ? context_.download(embedding.value()) : std::vector<float>();
  }

  void set_embedding(std::span<const float> embedding) override {
    detail::require(parts_ != SamParts::encoder, "SAM: this engine has no decoder");
    embedding_ = context_.upload(spec_.embedding_shape(), embedding);
  }

  [[nodiscard]] SamMasks decode(const SamPrompt& prompt) override {
    detail::require(static_cast<bool>(embedding_), "SAM: decode comes after set_embedding");
    detail::require(prompt.box || !prompt.clicks.empty(), "SAM: a prompt needs a click or a box");
    Tape tape(context_, inference);
    const auto [logits, scores] = decoder_(tape, embedding_, positions_, prompt);
    return {context_.download(logits.value()), context_.download(scores.value())};
  }

 private:
  static SamSpec spec_of(const StateDict& state) {
    const std::optional<SamSpec> spec = infer_sam_spec(state);
    detail::require(spec && spec->heads > 0,
                    "the weights are not those of transformers' SamModel, such as "
                    "facebook/sam-vit-base");
    return spec.value_or(SamSpec());
  }

  /// Further tensors mean a relative of SAM, such as SAM-HQ, whose masks this would get wrong.
  void require_fit(const StateDict& state) {
    Parameters all;
    const Visitor collect(
        [&](const std::string& name, Parameter& parameter) { all.push_back({name, parameter}); });
    encoder_.visit(collect);
    decoder_.visit(collect);
    // Some files store the positions' frequencies under both of their names.
    const std::string twin = "prompt_encoder.shared_embedding.positional_embedding";
    if (find_array(state, twin) != nullptr)
      all.push_back({twin, detail::sam_tokens(2, spec_.embedding_width / 2)});
    detail::check_fit(all, state, Loading::strict);
  }

  Context<B> context_;
  SamSpec spec_;
  detail::SamImageEncoder encoder_;
  detail::SamMaskDecoder decoder_;
  SamParts parts_;
  Tensor positions_;
  Tensor embedding_;
};

}  // namespace encoding
