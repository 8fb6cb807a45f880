#pragma once

#include <optional>

#include "encoding/models/family.hpp"
#include "encoding/models/heads/classifier.hpp"
#include "encoding/models/heads/lateral_features.hpp"
#include "encoding/nn/aspp.hpp"
#include "encoding/nn/encoding_layer.hpp"
#include "encoding/nn/self_attention.hpp"

namespace encoding {

struct AttenHeadOptions {
  FeatureChannels channels{};
  Index classes = 0;
  bool se_loss = false;  ///< whether it gives SE logits; they come from the context encoding
  bool lateral = false;  ///< as in EncNet
  bool with_global = true;
  bool with_encoding = true;
  Index heads = 8;
  Index mixtures = 1;
};

/// Self-attention on c4 beside the global context, then context encoding and a classifier.
/// PyTorch-Encoding lists the attention's tensors under several names: see
/// `to_original_segmenter_names`.
template <Norm N>
class AttenHead {
 public:
  explicit AttenHead(const AttenHeadOptions& options)
      : features_(options.channels, options.lateral),
        attention_({features_.width(), options.heads, options.mixtures}),
        classifier_(detail::pixel_classifier(joined_width(options), options.classes, 1)) {
    detail::require(options.with_encoding || !options.se_loss,
                    "AttenHead: SE logits need the context encoding");
    if (options.with_global) global_.emplace(features_.width(), features_.width());
    if (!options.with_encoding) return;
    context_.emplace(ContextEncodingOptions{.channels = joined_width(options),
                                            .se_classes = options.se_loss ? options.classes : 0});
  }

  template <Backend B>
  HeadOutput operator()(Tape<B>& tape, const Features& features) {
    const Variable x = features_(tape, features);
    Variable y = attention_(tape, x);
    if (global_) y = concatenate(tape, {(*global_)(tape, x), y});
    if (!context_) return {.logits = classifier_(tape, y)};
    const auto [map, se_logits] = (*context_)(tape, y);
    return {classifier_(tape, map), se_logits};
  }
  void visit(const Visitor& visitor) {
    visitor("", features_);
    visitor("atten", attention_);
    if (global_) visitor("atten_layers.0", *global_);
    if (context_) visitor("encmodule", *context_);
    visitor("conv6", classifier_);
  }

 private:
  [[nodiscard]] Index joined_width(const AttenHeadOptions& options) const {
    return (options.with_global ? 2 : 1) * features_.width();
  }

  detail::LateralFeatures<N> features_;
  SelfAttention<N> attention_;
  std::optional<GlobalContext<N>> global_;
  std::optional<ContextEncoding<N>> context_;
  detail::PixelClassifier classifier_;
};

namespace detail {

/// Atten's attention is listed twice, and in each its one convolution for queries and keys.
inline constexpr std::array<Renaming, 3> atten_prefixes{{
    {"head.atten_layers.1.conv_ks.", "head.atten.conv_qs."},
    {"head.atten_layers.1.", "head.atten."},
    {"head.atten.conv_ks.", "head.atten.conv_qs."},
}};

struct AttenFamily {
  static ModelInfo info() {
    return {.name = "atten",
            .has_fixed_defaults = true,
            .finest_map = 2,
            .has_se_loss = true,
            .has_lateral = true,
            .signatures = {{"head.atten.", "head.conv6.1"}},
            .validate = validate,
            .infer_options = infer_options,
            .to_own_names = to_own_names,
            .to_original_names = to_original_names};
  }

  template <Norm N>
  static auto make(const SegmenterSpec& spec, const FeatureShapes& features) {
    return AttenHead<N>({.channels = features.channels,
                         .classes = spec.classes,
                         .se_loss = spec.se_loss,
                         .lateral = spec.lateral,
                         .with_global = spec.atten_global,
                         .with_encoding = spec.atten_encoding,
                         .heads = spec.atten_heads,
                         .mixtures = spec.atten_mixtures});
  }

  static void validate(const SegmenterSpec& spec) {
    require(!spec.se_loss || spec.atten_encoding,
            "the model atten has no Encoding layer to take an SE loss from; drop `se_loss`");
  }

  static void infer_options(const StateDict& state, SegmenterSpec& spec) {
    spec.se_loss = has_prefix(state, "head.encmodule.selayer.");
    spec.lateral = has_prefix(state, "head.fusion.");
    spec.atten_global = has_prefix(state, "head.atten_layers.0.");
    spec.atten_encoding = has_prefix(state, "head.encmodule.");
    spec.atten_mixtures = max_of<Index>(side_of(state, "head.atten.attention.weight"), 1);
  }

  static void to_own_names(StateDict& state) {
    if (!has_prefix(state, "head.atten")) return;
    rename_prefixes(state, atten_prefixes);
    merge_equal_names(state);
  }

  static void to_original_names(StateDict& state, const SegmenterSpec& spec) {
    constexpr std::string_view queries = "head.atten.conv_qs.";
    add_aliases(state, queries, "head.atten.conv_ks.", queries);
    if (!spec.atten_global) return;
    add_aliases(state, "head.atten.", "head.atten_layers.1.", "head.atten_layers.0.");
  }
};

}  // namespace detail

}  // namespace encoding
