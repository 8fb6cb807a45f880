#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "encoding/models/backbones/dinov2_layers.hpp"
#include "encoding/models/family.hpp"
#include "encoding/models/recognition/dinov2_names.hpp"
#include "encoding/ops/pool.hpp"

namespace encoding {

/// By default, DINOv2-S.
struct Dinov2Options {
  Index width = 384;
  Index heads = 6;
  Index blocks = 12;      ///< at least 4, since each quarter gives one map
  Index table_side = 37;  ///< of the square of patches whose positions are learned
  Index in_channels = 3;
  float stochastic_depth = 0;  ///< the rate of every block
  /// The only map is c4, which the published classifier reads: {N, 1, 1, 2 * width}, the class
  /// token and the mean of the other tokens of `last_hidden_state`.
  bool for_classifier = false;
};

/// DINOv2 "small" or "base".
inline Dinov2Options dinov2_options(std::string_view size) {
  detail::require(size == "small" || size == "base", "there is no DINOv2 '", size,
                  "'; the sizes are small and base");
  return size == "small" ? Dinov2Options{} : Dinov2Options{.width = 768, .heads = 12};
}

/// DINOv2, a vision transformer on patches of 14 x 14, under the tensor names of transformers'
/// files. Its four maps are the outputs of each quarter of the blocks, after the last norm. Images
/// are first enlarged to whole patches, so the maps cover them exactly: resize those without
/// aligning corners.
///
///     Dinov2 backbone(dinov2_options("small"));
class Dinov2 {
 public:
  explicit Dinov2(const Dinov2Options& options)
      : width_(options.width),
        for_classifier_(options.for_classifier),
        embeddings_(options.in_channels, options.width, options.table_side),
        norm_(detail::dinov2_norm(options.width)) {
    detail::require(options.blocks >= 4, "Dinov2: it has ", options.blocks,
                    " blocks, and needs at least 4");
    detail::require(options.heads > 0 && options.width % options.heads == 0, "Dinov2: the width ",
                    options.width, " does not divide into ", options.heads, " heads");
    const float drop_rate = detail::rate_at_depth(options.stochastic_depth, 1, 1);
    for (Index i = 0; i < options.blocks; ++i) {
      blocks_.emplace_back(options.width, options.heads, drop_rate);
    }
  }

  [[nodiscard]] FeatureChannels channels() const {
    if (for_classifier_) return {0, 0, 0, 2 * width_};
    return {width_, width_, width_, width_};
  }
  [[nodiscard]] FeatureStrides strides() const {
    if (for_classifier_) return {0, 0, 0, patch};
    return {patch, patch, patch, patch};
  }

  template <Backend B>
  Features operator()(Tape<B>& tape, const Variable& images) {
    Features features;
    if (for_classifier_) {
      const Variable tokens = last_hidden_state(tape, images);
      features[3] =
          concatenate(tape, {global_avg_pool2d(tape, slice(tape, tokens, Axis::width, 0, 1)),
                             global_avg_pool2d(tape, patch_tokens(tape, tokens))});
      return features;
    }
    const Size size = images.shape().size();
    const Size grid{ceil_div(size.height, patch), ceil_div(size.width, patch)};
    Variable x = detail::run_part(
        tape, embeddings_, resize_bicubic(tape, images, {grid.height * patch, grid.width * patch}));
    for (std::size_t map = 0, block = 0; map < features.size(); ++map) {
      for (; block < (map + 1) * blocks_.size() / features.size(); ++block) {
        x = detail::run_part(tape, blocks_[block], x);
      }
      features[map] = norm_(tape, reshape(tape, patch_tokens(tape, x), x.shape().with_size(grid)));
    }
    return features;
  }

  /// What transformers calls so: {N, 1, 1 + patches, width}, with the class token first. As there,
  /// the rows and columns past the last whole patch are left out.
  template <Backend B>
  Variable last_hidden_state(Tape<B>& tape, const Variable& images) {
    Variable x = detail::run_part(tape, embeddings_, images);
    for (detail::Dinov2Block& block : blocks_) x = detail::run_part(tape, block, x);
    return norm_(tape, x);
  }

  void visit(const Visitor& visitor) {
    visitor("embeddings", embeddings_);
    for (std::size_t i = 0; i < blocks_.size(); ++i) {
      visitor(detail::text("encoder.layer.", i), blocks_[i]);
    }
    visitor("layernorm", norm_);
  }

 private:
  static constexpr Index patch = detail::dinov2_patch;

  template <Backend B>
  static Variable patch_tokens(Tape<B>& tape, const Variable& tokens) {
    return slice(tape, tokens, Axis::width, 1, tokens.shape().width - 1);
  }

  Index width_;
  bool for_classifier_;
  detail::Dinov2Embeddings embeddings_;
  std::vector<detail::Dinov2Block> blocks_;
  LayerNorm norm_;
};

namespace detail {

struct Dinov2Family {
  static BackboneInfo info() {
    return {.names = {"dinov2_small", "dinov2_base"},
            .output_strides = {dinov2_patch},
            .has_stochastic_depth = true,
            .cuts_patches = true,
            .has_maps_of_one_size = true,
            .first_layers = {"embeddings.patch_embeddings.projection"},
            .recognize = recognize,
            .to_own_names = rename_from_dinov2,
            .to_original_classifier_names = rename_to_dinov2_classifier,
            .imagenet_weights = {{"dinov2_small", "facebook/dinov2-small"},
                                 {"dinov2_base", "facebook/dinov2-base"}}};
  }

  static Dinov2Options options_of(std::string_view name) {
    return dinov2_options(name.substr(name.find('_') + 1));
  }

  template <Norm N>
  static Dinov2 make(const BackboneSpec& spec) {
    Dinov2Options options = options_of(spec.name);
    options.in_channels = spec.in_channels;
    options.stochastic_depth = spec.stochastic_depth;
    options.for_classifier = spec.for_classifier;
    return Dinov2(options);
  }

 private:
  static bool recognize(const std::string& name, const StateDict& state) {
    const Dinov2Options options = options_of(name);
    const auto width_of = [&](Index block) {
      return side_of(state, text("pretrained.encoder.layer.", block, ".layer_scale1.lambda1"));
    };
    return side_of(state, "pretrained.embeddings.patch_embeddings.projection.weight", 2) ==
               dinov2_patch &&
           width_of(options.blocks - 1) == options.width && width_of(options.blocks) == 0 &&
           !has_prefix(state, "pretrained.embeddings.register_tokens");
  }
};

}  // namespace detail

}  // namespace encoding
