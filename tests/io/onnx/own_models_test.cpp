// Networks and operations as users write them.

#include <doctest/doctest.h>

#include <cstdint>
#include <string>
#include <vector>

#include "encoding/nn/conv2d.hpp"
#include "encoding/nn/conv_transpose2d.hpp"
#include "encoding/ops/nearest.hpp"
#include "encoding/ops/pool.hpp"
#include "encoding/ops/reshape.hpp"
#include "encoding/ops/resize.hpp"
#include "support/onnx_files.hpp"
#include "support/refusals.hpp"

namespace encoding::testing::onnx_files {

enum class Up : std::uint8_t { transposed, doubled, bilinear, nearest, transposed_then_fitted };

OnnxFile exported_unet(Up way, Index depth, const Trial& trial) {
  std::vector<Conv2d> down;
  std::vector<ConvTranspose2d> up;
  std::vector<Conv2d> merge;
  for (Index i = 0; i < depth; ++i) {
    down.push_back(Conv2d({.in = i == 0 ? map_channels : 2, .out = 2, .kernel = 3}));
    up.push_back(ConvTranspose2d({.in = 2, .out = 2}));
    merge.push_back(Conv2d({.in = 4, .out = 2}));
  }
  const auto run = [&](TestTape& tape, Variable x) {
    std::vector<Variable> skips;
    for (Conv2d& conv : down) {
      skips.push_back(conv(tape, x));
      x = max_pool2d(tape, skips.back(), {});
    }
    for (Index i = depth; i-- > 0;) {
      const Size size = skips[i].shape().size();
      if (way == Up::transposed || way == Up::transposed_then_fitted) x = up[i](tape, x);
      if (way == Up::doubled) x = resize(tape, x, {2 * x.shape().height, 2 * x.shape().width});
      if (way == Up::bilinear) x = resize(tape, x, size, {.align_corners = false});
      if (way == Up::nearest) x = resize_nearest(tape, x, size);
      if (way == Up::transposed_then_fitted && x.shape().size() != size) x = resize(tape, x, size);
      x = merge[i](tape, concatenate(tape, {x, skips[i]}));
    }
    return x;
  };
  const auto show = [&](const Visitor& visitor) {
    for (Index i = 0; i < depth; ++i) {
      visitor(detail::text("down", i), down[i]);
      visitor(detail::text("up", i), up[i]);
      visitor(detail::text("merge", i), merge[i]);
    }
  };
  return exported(detail::text("unet", static_cast<int>(way), "_depth", depth), {run, show}, trial);
}

TEST_CASE("a plain U-Net exports with default options") {
  const Texts whole{"batch", "2", "height", "width"};
  for (const Index depth : {3, 4, 5}) {
    const Index unit = Index{1} << depth;
    for (const Up way : {Up::transposed, Up::doubled}) {
      const Trial trial = by_default({unit, 3 * unit}, {5 * unit, 2 * unit}, {unit, unit});
      CHECK(exported_unet(way, depth, trial).axes(12) == whole);
    }
    for (const Up way : {Up::bilinear, Up::nearest, Up::transposed_then_fitted}) {
      CHECK(exported_unet(way, depth, by_default({37, 95}, {130, 47}, {64, 32})).axes(12) == whole);
    }
  }
}

TEST_CASE("patches become tokens and a map again in an exported file") {
  for (const Index patch : {4, 14}) {
    for (const bool is_strict : {false, true}) {
      Conv2d stem({.in = map_channels, .out = 6, .kernel = patch, .stride = patch, .padding = 0});
      const auto run = [&](TestTape& tape, const Variable& x) {
        const Size size = x.shape().size();
        detail::require(!is_strict || (size.height % patch == 0 && size.width % patch == 0),
                        "the patches do not cover the image");
        const Variable map = stem(tape, x);
        const Shape grid = map.shape();
        const Variable tokens = reshape(tape, map, {grid.batch, 1, grid.size().area(), 6});
        return resize(tape, reshape(tape, relu(tape, tokens), grid), size);
      };
      const Index rest = is_strict ? 0 : 3;
      const OnnxFile file = exported(detail::text("patches", patch, is_strict ? "_strict" : ""),
                                     {run, [&](const Visitor& visitor) { visitor("stem", stem); }},
                                     by_default({2 * patch + rest, 5 * patch},
                                                {11 * patch, 3 * patch + rest}, {patch, patch}));
      CHECK(file.axes(12) == Texts{"batch", "6", "height", "width"});
    }
  }
}

TEST_CASE("a further pass tells apart sizes that were equal in the first ones") {
  // This map is one pixel up to 200 x 200.
  for (const bool follows : {false, true}) {
    const auto run = [&](TestTape& tape, const Variable& x) {
      const Variable coarse =
          max_pool2d(tape, x, {.kernel = 200, .stride = 200, .ceil_mode = true});
      return resize(tape, coarse, follows ? coarse.shape().size() : Size{1, 1});
    };
    const Scratch folder;
    TestContext context;
    Custom net{run};
    export_onnx(folder / "a.onnx", context, net);
    CHECK(OnnxFile{content_of(folder / "a.onnx")}.axes(12) ==
          (follows ? Texts{"batch", "3", "?", "?"} : Texts{"batch", "3"}));
  }
}

struct DropRowsRecord {
  Index rows;

  OnnxShape result_shape(OnnxBuilder& graph, OnnxValue x) const {
    const OnnxShape shape = graph.shape(x);
    return shape.with(Axis::height, shape.height - graph.follow(&DropRowsRecord::rows));
  }
  OnnxValue to_onnx(OnnxBuilder& graph, OnnxValue x) const {
    return graph("Slice", {x, graph.lengths({graph.follow(&DropRowsRecord::rows)}),
                           graph.lengths({graph.shape(x).height}), graph.integers({2})});
  }
};

/// It has no rule, and reads its field directly.
struct DropFixedRowsRecord {
  Index rows;

  OnnxValue to_onnx(OnnxBuilder& graph, OnnxValue x) const {
    return graph("Slice", {x, graph.integers({rows}), graph.lengths({graph.shape(x).height}),
                           graph.integers({2})});
  }
};

struct WrongRuleRecord : DropFixedRowsRecord {
  static OnnxShape result_shape(OnnxBuilder& graph, OnnxValue x) { return graph.shape(x); }
};

template <class Record>
Variable drop_rows(TestTape& tape, const Variable& x, const Record& record) {
  const Shape shape = x.shape();
  const Index row = shape.width * shape.channels;
  std::vector<float> kept;
  for (Index i = 0; const float value : tape.context().download(x.value())) {
    if (i++ / row % shape.height >= record.rows) kept.push_back(value);
  }
  const Tensor y =
      tape.context().upload(shape.with_size({shape.height - record.rows, shape.width}), kept);
  tape.report(y, record, x);
  return y;
}

TEST_CASE("an operation of one's own declares its ONNX form") {
  const auto third = [](TestTape& tape, const Variable& x) {
    return drop_rows(tape, x, DropRowsRecord{x.shape().height / 3});
  };
  const OnnxFile file = exported("own_followed", {third});
  CHECK((file.has("Slice") && file.has("Div")));
  CHECK(file.axes(12) == Texts{"batch", "8", "?", "width"});

  const auto and_back = [](TestTape& tape, const Variable& x) {
    const Variable less = drop_rows(tape, x, DropFixedRowsRecord{2});
    return resize(tape, less, {less.shape().height + 2, less.shape().width});
  };
  CHECK(exported("own_without_rule", {and_back}).axes(12) ==
        Texts{"batch", "8", "height", "width"});

  const auto frozen = [](TestTape& tape, const Variable& x) {
    return drop_rows(tape, x, DropFixedRowsRecord{x.shape().height / 2});
  };
  check_mentions(refusal([&] { exported("", {frozen}); }), {"options change"});
  const auto wrong = [](TestTape& tape, const Variable& x) {
    return drop_rows(tape, x, WrongRuleRecord{{1}});
  };
  check_mentions(refusal([&] { exported("", {wrong}); }), {"result_shape", "a side of H"});
}

}  // namespace encoding::testing::onnx_files
