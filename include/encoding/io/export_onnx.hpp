#pragma once

#include <filesystem>
#include <vector>

#include "encoding/io/onnx/traced_model.hpp"
#include "encoding/io/weights.hpp"

namespace encoding {

struct OnnxOptions {
  Index channels = 3;  ///< of the images
  Metadata metadata{};
  /// The first sizes at which the model runs to show what it does; the file takes any. They are
  /// rounded up for a model that takes only multiples of some number.
  Size small_trace{33, 64};
  Size large_trace{96, 97};
  /// Makes the file take one image of this size, and no other. OpenCV 4 loads only such a file.
  Size input_size{};
};

namespace detail {

/// Whether the file is for one size. Refuses a size that cannot be.
inline bool has_input_size(const OnnxOptions& options) {
  constexpr Index most = Index{1} << 26;
  const Size size = options.input_size;
  if (size == Size{}) return false;
  require(size.height > 0 && size.width > 0 && size.height <= most / size.width, "`input_size` is ",
          size, ", but must have 1 to ", most, " pixels");
  return true;
}

/// The axes of the file's input: N, C, H and W.
inline std::vector<onnx::DeclaredAxis> input_axes(const OnnxOptions& options) {
  const onnx::DeclaredAxis channels{options.channels, ""};
  if (!has_input_size(options)) return {{0, "batch"}, channels, {0, "height"}, {0, "width"}};
  return {{1, ""}, channels, {options.input_size.height, ""}, {options.input_size.width, ""}};
}

inline onnx::TracedModel trace_for_onnx(const Traceable& model, const OnnxOptions& options) {
  const Size small = options.small_trace;
  const Size large = options.large_trace;
  require(options.channels > 0 && small.height > 0 && small.width > 0 &&
              large.height > small.height && large.width > small.width,
          "export_onnx: cannot trace ", options.channels, " channels at ", small, " and ", large,
          "; all must be positive, and the second size both wider and higher");
  if (has_input_size(options)) return {model, options.channels, options.input_size};
  return {model, options.channels, small, large};
}

inline void write_onnx(const std::filesystem::path& path, const Traceable& model,
                       const OnnxOptions& options) {
  const onnx::TracedModel traced = trace_for_onnx(model, options);
  onnx::Graph graph;
  const OnnxValue images = graph.declare_input("images", input_axes(options));
  const onnx::Output logits = traced.add_to(graph, images);
  graph.declare_output(logits.value, logits.axes);
  graph.write(path, options.metadata);
}

}  // namespace detail

/// Writes a model's inference pass as an ONNX file, whole or not at all. Its input `images` is
/// N x C x H x W, with any N, H and W unless `input_size` is given. Its output `logits` is a
/// segmentation model's main logits at that size, or a module's result: N x classes for a
/// classifier. Throws InputError, naming the layer, for what the graph could not reproduce, such as
/// a kernel of your own that reports no ONNX form.
///
///     export_onnx("model.onnx", context, net);
template <Backend B, class M>
  requires SegmentationModel<M> || Module<M>
void export_onnx(const std::filesystem::path& path, Context<B>& context, M& model,
                 const OnnxOptions& options = {}) {
  detail::write_onnx(path, detail::traceable(context, model), options);
}

}  // namespace encoding
