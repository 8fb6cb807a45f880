#pragma once

#include <filesystem>

#include "encoding/io/onnx/translation.hpp"
#include "encoding/io/weights.hpp"

namespace encoding {

struct OnnxOptions {
  Index channels = 3;  ///< of the images
  Metadata metadata{};
  /// The model runs at both sizes to show what it does; the file takes any.
  Size small_trace{33, 64};
  Size large_trace{96, 97};
};

namespace detail {

inline void write_onnx(const std::filesystem::path& path, const Traceable& model,
                       const OnnxOptions& options) {
  const Size small = options.small_trace;
  const Size large = options.large_trace;
  require(options.channels > 0 && small.height > 0 && small.width > 0 &&
              large.height > small.height && large.width > small.width,
          "export_onnx: cannot trace ", options.channels, " channels at ", small, " and ", large,
          "; all must be positive, and the second size both wider and higher");
  const auto trace = [&](Index batch, Size size) {
    try {
      return onnx::Trace(model, {batch, size.height, size.width, options.channels});
    } catch (const InputError& error) {
      refuse("cannot export to ONNX: the model does not run on images of ", size, " with ",
             options.channels, " channels: ", error.what());
    }
  };
  const onnx::Trace first = trace(1, small);
  const onnx::Trace second = trace(2, large);
  onnx::Translation(model, first, second).graph().write(path, options.metadata);
}

}  // namespace detail

/// Writes a model's inference pass as an ONNX file, whole or not at all. Its input `images` is
/// N x C x H x W, with any N, H and W. Its output `logits` is a segmentation model's main logits at
/// that size, or a module's result: N x classes for a classifier. Throws InputError, naming the
/// layer, for what the graph could not reproduce, such as a kernel of your own.
///
///     export_onnx("model.onnx", context, net);
template <Backend B, class M>
  requires SegmentationModel<M> || Module<M>
void export_onnx(const std::filesystem::path& path, Context<B>& context, M& model,
                 const OnnxOptions& options = {}) {
  detail::write_onnx(path, detail::traceable(context, model), options);
}

}  // namespace encoding
