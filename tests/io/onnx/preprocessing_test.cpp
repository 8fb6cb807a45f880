// With ENCODING_ONNX_CASES set to a folder, graphs that only resize are left in its `views`, with
// the library's levels, for tests/scripts/check_onnx.py to run.

#include "encoding/train/onnx/preprocessing.hpp"

#include <doctest/doctest.h>

#include <cstdlib>
#include <filesystem>
#include <string>
#include <vector>

#include "encoding/inference/protocol.hpp"
#include "encoding/io/safetensors.hpp"
#include "support/scratch.hpp"

namespace encoding::testing::onnx_views {

namespace onnx = detail::onnx;

Image predicted_from(const Image& picture, const InputScale& scale) {
  return resize(
      picture,
      network_input(picture, {{.normalization = Normalization::imagenet(picture.channels)}, scale})
          .shape.size(),
      scale.filter);
}
Image predicted_from(const Image& picture, const Framing& framing) {
  return central_view(picture, framing);
}

NamedArray array_of(const Image& image, std::size_t number) {
  return {std::to_string(number),
          {1, image.size.height, image.size.width, image.channels},
          {image.values.begin(), image.values.end()}};
}

/// `size` is empty for any.
template <class Resizing>
void leave_view(const std::filesystem::path& stem, const Resizing& resizing, Size size,
                Index channels, const StateDict& results) {
  onnx::Graph graph;
  const onnx::DeclaredAxis batch{size == Size{} ? 0 : 1, ""};
  const OnnxValue pixels =
      graph.declare_input("pixels", {batch, {size.height, ""}, {size.width, ""}, {channels, ""}},
                          onnx::DataType::uint8);
  const OnnxValue levels =
      size == Size{} ? onnx::free_view_nodes(graph, pixels, resizing)
                     : onnx::fixed_view_nodes(graph, pixels, size, onnx::view_of(size, resizing));
  std::vector<onnx::DeclaredAxis> axes(4);
  for (Index i = 0; i < 4 && size != Size{}; ++i) axes[i].length = results[1].shape[i];
  graph.declare_output(
      graph.named("levels", "Identity", {onnx::permuted(graph, levels, {0, 2, 3, 1})}), axes);
  graph.write(stem.string() + ".onnx", {});
  write_safetensors(stem.string() + ".safetensors", results);
}

template <class Resizing>
void check_views(const std::string& name, const Resizing& resizing, Index channels) {
  const char* const kept = std::getenv("ENCODING_ONNX_CASES");
  const Scratch scratch;
  const std::filesystem::path folder = (kept != nullptr ? kept : scratch.path()) / "views";
  Random random{RandomKey(5).fork(name)};
  StateDict all;
  for (const Size size : {Size{211, 333}, {160, 90}, {17, 23}, {70, 70}, {60, 80}, {2, 150}}) {
    Image picture(size, channels);
    for (auto& level : picture.values) level = random.integer(0, 255);
    const Image wanted = predicted_from(picture, resizing);
    const onnx::PictureView view = onnx::view_of(size, resizing);
    CHECK(resize(view.part.cut(picture), view.resized, view.window, view.filter).values ==
          wanted.values);
    leave_view(folder / detail::text(name, '_', size), resizing, size, channels,
               {array_of(picture, 0), array_of(wanted, 1)});
    for (const Image& image : {picture, wanted}) all.push_back(array_of(image, all.size()));
  }
  leave_view(folder / name, resizing, {}, channels, all);
}

TEST_CASE("an ONNX file's view of a picture is the one that prediction takes") {
  check_views("native", InputScale{}, 3);
  check_views("fitted", InputScale{{80, 80}}, 3);
  check_views("unsmoothed", InputScale{{48, 100}, Filter::opencv}, 5);
  check_views("centre", Framing{.crop = 65, .base = 70}, 1);
  check_views("bicubic", Framing{.crop = 32, .base = 37, .filter = Filter::bicubic}, 3);
  check_views("eca", Framing{Framing::Style::eca, 40, 40, Filter::bicubic}, 4);
}

}  // namespace encoding::testing::onnx_views
