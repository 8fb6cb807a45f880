#pragma once

// ONNX files that take 8-bit pixels and give classes.

#include <concepts>
#include <filesystem>
#include <vector>

#include "encoding/inference/classifier_card.hpp"
#include "encoding/inference/segmenter_card.hpp"
#include "encoding/io/export_onnx.hpp"
#include "encoding/ops/onnx/resize.hpp"
#include "encoding/train/onnx/preprocessing.hpp"

namespace encoding {

/// The card of a network whose preprocessing an ONNX file can hold.
template <class Card>
concept PictureCard = std::same_as<Card, SegmenterCard> || std::same_as<Card, ClassifierCard>;

namespace detail {

inline const InputScale& resizing_of(const SegmenterCard& card) { return card.scale; }
inline const Framing& resizing_of(const ClassifierCard& card) { return card.framing; }

template <PictureCard Card>
void write_onnx_with_preprocessing(const std::filesystem::path& path, const Traceable& model,
                                   const Card& card, OnnxOptions options) {
  if constexpr (std::same_as<Card, SegmenterCard>) {
    require(
        !card.takes_deep_images(),
        "cannot export with preprocessing, which takes 8-bit pixels: the network was trained on "
        "deeper ones. Export it plainly, and give it (value - mean) / deviation for each band, "
        "with the numbers in its metadata");
    require(
        !card.pixels || card.pixels->bands.empty(),
        "cannot export with preprocessing, which takes all of a picture's channels: the network "
        "was trained on chosen `bands`. Export it plainly, and give it those");
  }
  const Index channels = options.channels = card.spec.in_channels;
  const Size picture = options.input_size;
  const bool is_fixed = has_input_size(options);
  const std::vector<onnx::DeclaredAxis> axes = input_axes(options);

  onnx::Graph graph;
  const OnnxValue pixels =
      graph.declare_input("pixels", {axes[0], axes[2], axes[3], axes[1]}, onnx::DataType::uint8);
  OnnxValue levels;
  if (is_fixed) {
    const onnx::PictureView view = onnx::view_of(picture, resizing_of(card));
    options.input_size = view.window.size;
    levels = onnx::fixed_view_nodes(graph, pixels, picture, view);
  } else {
    levels = onnx::free_view_nodes(graph, pixels, resizing_of(card));
  }
  const onnx::TracedModel traced = trace_for_onnx(model, options);
  const onnx::Output output =
      traced.add_to(graph, onnx::normalizing_nodes(graph, levels, card.normalization, channels));

  constexpr bool segments = std::same_as<Card, SegmenterCard>;
  require(output.axes.size() == (segments ? 4 : 2), "cannot export to ONNX: the model gives ",
          segments ? "no map" : "a map", " of logits, unlike the network of its card");
  OnnxValue logits = output.value;
  std::vector<onnx::DeclaredAxis> result{axes[0]};
  if constexpr (segments) {
    result.insert(result.end(), {axes[2], axes[3]});
    if (is_fixed ? options.input_size != picture : card.scale.resizes()) {
      const OnnxValue target =
          is_fixed ? graph.integers({1, output.axes[1].length, picture.height, picture.width})
                   : onnx::join(graph, {onnx::sides(graph, logits, 0, 2),
                                        onnx::sides(graph, pixels, 1, 3)});
      logits = onnx::resize_nodes(graph, logits, target, /*align_corners=*/false);
    }
  }
  const OnnxValue classes = onnx::class_nodes(graph, logits, segments);
  graph.declare_output(classes, result, onnx::DataType::int64);
  graph.write(path, options.metadata);
}

}  // namespace detail

/// As `export_onnx`, with the card's resizing and normalisation in the graph. The input `pixels` is
/// 8-bit, N x H x W x C. The output `classes` holds positions in the card's class names: N x H x W
/// for a segmenter, and N for a classifier. `input_size` is that of the pictures, and the card
/// gives the channels.
///
///     export_onnx_with_preprocessing("model.onnx", context, net, card, {.input_size = {720,
///     1280}});
template <Backend B, class M, PictureCard Card>
  requires SegmentationModel<M> || Module<M>
void export_onnx_with_preprocessing(const std::filesystem::path& path, Context<B>& context,
                                    M& model, const Card& card, const OnnxOptions& options = {}) {
  detail::write_onnx_with_preprocessing(path, detail::traceable(context, model), card, options);
}

}  // namespace encoding
