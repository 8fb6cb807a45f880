#include "encoding/inference/protocol.hpp"

#include <doctest/doctest.h>

#include "encoding/inference/segmenter_card_file.hpp"
#include "encoding/io/geotiff.hpp"
#include "support/scratch.hpp"

namespace encoding::testing {
namespace {

/// The sizes that the network gets for a picture.
std::vector<Size> sizes_passed(Size picture, const Protocol& protocol) {
  std::vector<Size> sizes;
  const Prediction whole =
      predict_picture(Image(picture, 3), protocol, [&](const NetworkInput& input) {
        sizes.push_back(input.shape.size());
        const Size size = input.options.result_size;
        return Prediction{input.shape.with_size(size), std::vector<std::int32_t>(size.area(), 1)};
      });
  CHECK(whole.classes == std::vector<std::int32_t>(picture.area(), 1));
  return sizes;
}

/// A grey TIFF of one pixel, with one more tag that has three doubles.
std::string tiff_with_tag(std::uint16_t tag) {
  std::string bytes("II*\0\x20\0\0\0", 8);
  bytes.resize(32);
  const auto put = [&](unsigned value, int width) {
    for (int i = 0; i < width; ++i) bytes += static_cast<char>(value >> 8 * i);
  };
  put(7, 2);
  for (const auto& [name, value] : std::vector<std::pair<unsigned, unsigned>>{
           {256, 1}, {257, 1}, {258, 8}, {262, 1}, {273, 8}, {279, 1}, {tag, 8}}) {
    put(name, 2);
    put(name == tag ? TIFF_DOUBLE : TIFF_SHORT, 2);
    put(name == tag ? 3 : 1, 4);
    put(value, 4);
  }
  put(0, 4);
  return bytes;
}

}  // namespace

TEST_CASE("a picture gets the size at the middle of training's zoom") {
  const Protocol long_side{.scale = InputScale::of({.base_size = 60})};
  CHECK(sizes_passed({300, 400}, long_side) == std::vector<Size>{{45, 60}});
  CHECK(sizes_passed({20, 3}, long_side) == std::vector<Size>{{60, 9}});
  CHECK(sizes_passed({1, 400}, long_side) == std::vector<Size>{{1, 60}});
  const FitFrame frame{{40, 100}};
  const Protocol mmseg{.scale = InputScale::of({.pipeline = Pipeline::mmseg, .scale = frame})};
  for (const Size size : {Size{300, 400}, Size{333, 77}, Size{10, 500}}) {
    CHECK(sizes_passed(size, mmseg) == std::vector{frame.at_ratio(size, 1)});
  }
  CHECK(sizes_passed({33, 47}, {}) == std::vector<Size>{{33, 47}});
}

TEST_CASE("a larger scene keeps the ratio of training") {
  Protocol protocol{.scale = InputScale::of({.base_size = 50}, {150, 200})};
  CHECK_FALSE(protocol.scale.shrinks_far_more({600, 800}));
  CHECK(protocol.scale.shrinks_far_more({600, 801}));
  CHECK(sizes_passed({600, 1000}, protocol.for_scene()) == std::vector<Size>{{150, 250}});
  protocol.tiles = {100, 0};
  CHECK(sizes_passed({400, 1200}, protocol) == std::vector<Size>(3, {100, 100}));
}

TEST_CASE("weights record their scale") {
  SegmenterCard card{.scale = {{40, 100}, Filter::opencv, {300, 400}}};
  card.number_classes();
  CHECK(segmenter_card_in("m", to_metadata(card))->scale == card.scale);
}

TEST_CASE("a GeoTIFF is told by its tags") {
  const Scratch folder;
  for (const std::uint16_t tag : {33550, 34264, 40000}) {
    write_file(folder / "a.tif", tiff_with_tag(tag));
    CHECK(is_geotiff(folder / "a.tif") == (tag != 40000));
  }
  write_file(folder / "b.tif", "no TIFF");
  CHECK_FALSE(is_geotiff(folder / "b.tif"));
}

}  // namespace encoding::testing
