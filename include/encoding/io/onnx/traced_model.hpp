#pragma once

#include "encoding/io/onnx/translation.hpp"

namespace encoding::detail::onnx {

/// A model's two trial passes, from which its nodes are made. The model must outlive this, and this
/// must outlive the graph.
class TracedModel {
 public:
  /// For any batch and size.
  TracedModel(const Traceable& model, Index channels, Size small, Size large)
      : model_(&model),
        first_(trace({1, small.height, small.width, channels}, {})),
        second_(trace({2, large.height, large.width, channels}, {})) {}

  /// For one image of that size.
  TracedModel(const Traceable& model, Index channels, Size size)
      : model_(&model),
        first_(trace({1, size.height, size.width, channels}, {0, true})),
        second_(trace({1, size.height, size.width, channels}, {1, true})) {}

  /// Adds the network, which reads normalised `images`, N x C x H x W.
  Output add_to(Graph& graph, const Name& images) const {
    return Translation(graph, images, *model_, first_, second_).output();
  }

 private:
  [[nodiscard]] Trace trace(Shape images, TraceOptions options) const {
    try {
      return {*model_, images, options};
    } catch (const InputError& error) {
      refuse("cannot export to ONNX: the model does not run on images of ", images.size(), " with ",
             images.channels, " channels: ", error.what());
    }
  }

  const Traceable* model_;
  Trace first_;
  Trace second_;
};

}  // namespace encoding::detail::onnx
