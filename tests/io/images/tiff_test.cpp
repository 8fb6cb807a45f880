#include <doctest/doctest.h>

#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <memory>
#include <vector>

#include "encoding/core/random.hpp"
#include "encoding/io/band_statistics.hpp"
#include "encoding/io/display.hpp"
#include "encoding/io/geotiff.hpp"
#include "encoding/io/images/tiff_writer.hpp"
#include "encoding/io/large_scene.hpp"
#include "encoding/io/mask_file.hpp"
#include "support/data_files.hpp"
#include "support/refusals.hpp"
#include "support/scratch.hpp"
#include "support/tiff_files.hpp"

namespace encoding::testing {
namespace {

using Flags = std::vector<std::uint8_t>;
using Floats = std::vector<float>;
constexpr float no_number = detail::not_a_number;

TiffLayout random_layout(Random& random) {
  const auto side = [&] { return 16 * random.integer(1, 3); };
  return {.tile = random.chance(0.5) ? Size{side(), side()} : Size{},
          .strip_rows = random.integer(1, 60),
          .planar = random.chance(0.5),
          .big_endian = random.chance(0.5),
          .compression = std::array{COMPRESSION_NONE, COMPRESSION_LZW,
                                    COMPRESSION_ADOBE_DEFLATE}[random.integer(0, 2)]};
}

PixelBox random_window(Size size, Random& random) {
  const Index top = random.integer(0, size.height - 1);
  const Index left = random.integer(0, size.width - 1);
  return {top, left, {random.integer(1, size.height - top), random.integer(1, size.width - left)}};
}

}  // namespace

TEST_CASE_TEMPLATE("TIFF: any window of any layout has the stored values", Number, std::uint8_t,
                   std::int8_t, std::uint16_t, std::int16_t, std::uint32_t, std::int32_t,
                   std::int64_t, float, double) {
  const Scratch folder;
  Random random(RandomKey(21).fork(sizeof(Number)));
  const auto value_at = [](Index y, Index x, Index band) {
    const Index number = (y * 7919 + x * 131 + band * 17) % (sizeof(Number) == 1 ? 120 : 30'000);
    const Index signed_number = std::is_signed_v<Number> && x % 2 == 1 ? -number : number;
    return static_cast<Number>(static_cast<Number>(signed_number) /
                               (std::is_floating_point_v<Number> ? 8 : 1));
  };
  for (int trial = 0; trial < 12; ++trial) {
    const Size size{random.integer(1, 70), random.integer(1, 70)};
    const Index bands = random.integer(2, 6);
    const auto file = put_tiff(folder / "a.tif", size, bands, random_layout(random), value_at);
    const auto cache = trial % 2 == 0 ? std::make_shared<detail::BlockCache>() : nullptr;
    for (const PixelBox& box :
         {PixelBox{.size = size}, random_window(size, random), random_window(size, random)}) {
      const auto part = detail::read_photograph(file, {.depth = Depth::full}, {box, cache});
      CHECK(detail::is_deep(part) == !std::is_same_v<Number, std::uint8_t>);
      Floats wanted;
      for (Index i = 0; i < box.size.area() * bands; ++i) {
        wanted.push_back(
            static_cast<float>(value_at(box.top + i / bands / box.size.width,
                                        box.left + i / bands % box.size.width, i % bands)));
      }
      CHECK(detail::with_image(part, [](const auto& image) {
              return Floats(image.values.begin(), image.values.end());
            }) == wanted);
    }
  }
}

TEST_CASE("TIFF: 12-bit and half-precision values, and 16-bit PNGs, keep their values") {
  const Scratch folder;
  const auto values = [&](const std::string& bytes) {
    return read_picture(put(folder / "a", bytes), {.channels = 1, .depth = Depth::full})
        .deep_image.values;
  };
  CHECK(values(tiff_file({1, 3}, 1, {"\xAB\xC1\x23\xFF\xF0"}, {.bits = 12})) ==
        Floats{0xABC, 0x123, 0xFFF});
  CHECK(values(tiff_file({1, 2}, 1, {raw<std::uint16_t>({0x3C00, 0xC100})},
                         {.bits = 16, .format = 3})) == Floats{1, -2.5});
  CHECK(values(png_file(pixels({1, 2}, {6900, 6941}), {.bits = 16})) == Floats{6900, 6941});
  check_mentions(
      refusal([&] { values(tiff_file({1, 1}, 1, {"12345678"}, {.bits = 64, .format = 6})); }),
      {"complex"});
  const std::string stack = std::string("ImageJ=1\nimages=5\n") + '\0';
  const std::string description =
      little_endian(270, 2) + little_endian(2, 2) + little_endian(stack.size()) + little_endian(8);
  check_mentions(
      refusal([&] {
        values(tiff_file({1, std::ssize(stack)}, 1, {stack}, {.more_tags = description}));
      }),
      {"ImageJ", "images=5"});
}

TEST_CASE("TIFF: all bands are taken but alpha, grey is repeated, and `bands` picks") {
  const Scratch folder;
  const auto taken = [&](Index bands, const TiffLayout& layout, ImageOptions options = {}) {
    std::vector<std::uint16_t> stored{100, 200, 300, 400, 500};
    stored.resize(bands);
    options.depth = Depth::full;
    return read_picture(put_tiff_row(folder / "a.tif", stored, bands, layout), options)
        .deep_image.values;
  };
  CHECK(taken(1, {}) == Floats{100, 100, 100});
  CHECK(taken(2, {}) == Floats{100, 200});
  CHECK(taken(2, {.has_alpha = true}) == Floats{100, 100, 100});
  CHECK(taken(4, {}) == Floats{100, 200, 300, 400});
  const TiffLayout rgba{.photometric = PHOTOMETRIC_RGB, .has_alpha = true};
  CHECK(taken(4, rgba) == Floats{100, 200, 300});
  CHECK(taken(4, rgba, {.channels = 4}) == Floats{100, 200, 300, 400});
  CHECK(taken(5, {}, {.bands = {4, 3, 2}}) == Floats{400, 300, 200});
  CHECK(taken(3, {}, {.channels = 1}) == Floats{100});
  CHECK(taken(4, rgba, {.channels = 1})[0] == doctest::Approx(181.5));
  check_mentions(refusal([&] { taken(2, {}, {.bands = {3}}); }), {"a.tif", "2 bands", "has 3"});
  check_mentions(refusal([&] { taken(2, {}, {.channels = 1, .bands = {1, 2}}); }), {"one of them"});
}

TEST_CASE("TIFF: which pixels have no data") {
  const Scratch folder;
  const auto flags = [&](const auto& values, Index bands, const TiffLayout& layout,
                         ImageOptions options = {}) {
    options.depth = Depth::full;
    const Picture picture =
        read_picture(put_tiff_row(folder / "a.tif", values, bands, layout), options);
    const FloatImage& deep = picture.deep_image;
    for (Index i = 0; i < std::ssize(deep.values); ++i) {
      const bool lacks =
          !picture.no_data.values.empty() && picture.no_data.values[i / deep.channels] != 0;
      CHECK(std::isnan(deep.values[i]) == lacks);
    }
    return picture.no_data.values;
  };
  const float lowest = std::numeric_limits<float>::lowest();
  const float infinity = std::numeric_limits<float>::infinity();
  CHECK(flags(Floats{1, 2, no_number, 2, 1, -infinity, lowest, 0}, 2, {}) == Flags{0, 1, 1, 1});
  CHECK(flags(Floats{1, no_number}, 2, {.no_data = "nan"}, {.bands = {1}}).empty());
  const std::vector<std::int16_t> counts{0, 0, 0, 5, -9999, 5};
  CHECK(flags(counts, 2, {}).empty());
  CHECK(flags(counts, 2, {.no_data = "-9999"}) == Flags{0, 0, 1});
  CHECK(flags(counts, 2, {}, {.no_data = -9999}) == Flags{0, 0, 1});
  CHECK(flags(counts, 2, {.no_data = "0"}) == Flags{1, 0, 0});
  CHECK(flags(Flags{255, 255, 255, 255, 0, 0}, 3, {.no_data = "255"}) == Flags{1, 0});
  const Flags border{0, 0, 0, 0, 0, 0, 0, 255, 9, 50, 70, 0};
  TiffLayout rgba{.photometric = PHOTOMETRIC_RGB, .has_alpha = true};
  CHECK(flags(border, 4, rgba).empty());
  rgba.is_on_a_map = true;
  CHECK(flags(border, 4, rgba) == Flags{1, 0, 0});
}

TEST_CASE("TIFF: a block that is left out holds the no-data value, or zeros") {
  const Scratch folder;
  TiffLayout layout{.strip_rows = 1, .has_block = [](Index top, Index) { return top != 1; }};
  const auto seven = [](Index, Index, Index) { return std::uint8_t{7}; };
  CHECK(read_image(put_tiff(folder / "a.tif", {3, 1}, 1, layout, seven), {.channels = 1}).values ==
        Flags{7, 0, 7});
  layout.no_data = "255";
  CHECK(read_picture(put_tiff(folder / "a.tif", {3, 1}, 1, layout, seven)).no_data.values ==
        Flags{0, 1, 0});
}

TEST_CASE("TIFF: a mask's negative, NaN and no-data values are unlabelled, but for 0 and 255") {
  const Scratch folder;
  using Ids = std::vector<std::uint16_t>;
  const auto labels = [&](const auto& values, const TiffLayout& layout = {}) {
    return read_mask(put_tiff_row(folder / "a.tif", values, 1, layout)).values;
  };
  CHECK(labels(std::vector<std::int16_t>{0, -1, 2, -9999}) == Ids{0, 65535, 2, 65535});
  CHECK(labels(Floats{1, no_number}) == Ids{1, 65535});
  CHECK(labels(Flags{0, 9, 1}, {.no_data = "9"}) == Ids{0, 65535, 1});
  CHECK(labels(Flags{0, 9, 1}, {.no_data = "0"}) == Ids{0, 9, 1});
  CHECK(labels(Flags{0, 255}, {.no_data = "255"}) == Ids{0, 255});
  CHECK(labels(std::vector<std::uint32_t>{3, 4'294'967'295}, {.no_data = "4294967295"}) ==
        Ids{3, 65535});
}

TEST_CASE("TIFF: what is written row by row reads back, at the same place") {
  const Scratch folder;
  Random random(RandomKey(5));
  for (const bool pixel_is_point : {false, true}) {
    const auto scene = put_tiff_row(folder / "scene.tif", Flags{1}, 1,
                                    {.is_on_a_map = true, .pixel_is_point = pixel_is_point});
    const detail::Georeference place = detail::georeference_of(scene).value();
    const double shift = pixel_is_point ? 5 : 0;
    CHECK(place.transform() ==
          std::array<double, 6>{500'000 - shift, 10, 0, 4'100'000 + shift, 0, -10});
    CHECK(place.epsg() == 32633);

    const int bits = pixel_is_point ? 16 : 8;
    Mask mask({300, 520});
    for (std::uint16_t& value : mask.values) value = random.integer(0, bits == 8 ? 254 : 999);
    detail::TiffWriter writer(folder / "a.tif",
                              {mask.size, bits, voc_palette(3), (1 << bits) - 1, place});
    writer.add_rows(PixelBox{0, 0, {7, 520}}.cut(mask));
    writer.add_rows(PixelBox{7, 0, {293, 520}}.cut(mask));
    CHECK_FALSE(exists(folder / "a.tif"));
    writer.finish();
    CHECK(read_mask(folder / "a.tif") == mask);
    const auto written = detail::open_if_tiff(folder / "a.tif");
    CHECK(written->place == place);
    CHECK(written->no_data == (1 << bits) - 1);
    CHECK(written->palette()[2] == voc_palette()[2]);
    std::filesystem::remove(folder / "a.tif");
  }
}

TEST_CASE("TIFF: a scene in strips gives each tile, in rows or out of order") {
  const Scratch folder;
  const auto file = put_tiff(folder / "a.tif", {50, 90}, 2, {}, [](Index y, Index x, Index band) {
    return static_cast<float>(y * 1000 + x * 2 + band);
  });
  const FloatImage whole = read_picture(file).deep_image;
  detail::SceneHeader header = detail::SceneHeader::of(file).value();
  for (const Index stored_bytes : {8, 1'000'000}) {  // Strips that fit in the cache, and too many.
    header.stored_bytes = stored_bytes;
    detail::SceneReader reader(file, header, {.depth = Depth::full});
    for (const auto& [top, left] : {std::pair{0, 30}, {0, 60}, {0, 0}, {20, 10}}) {
      const PixelBox tile{top, left, {30, 30}};
      CHECK(reader.read(tile).deep_image == tile.cut(whole));
    }
  }
}

TEST_CASE("bands: statistics leave no-data out, and survive a large mean") {
  FloatImage image({2, 2}, 1);
  image.values = {1'000'001, no_number, 1'000'003, 1'000'005};
  const BandStatistics band = detail::measure_bands(image).at(0);
  CHECK(band.count == 3);
  CHECK(band.mean == 1'000'003);
  CHECK(band.deviation() == doctest::Approx(std::sqrt(8.0 / 3)).epsilon(1e-12));
  CHECK(band.least == 1'000'001);
  CHECK(band.most == 1'000'005);
  CHECK(for_display(image).values == Flags{0, 0, 128, 255});
}

TEST_CASE("display: a few bright pixels do not darken the others") {
  FloatImage image({1, 101}, 1);
  for (int x = 0; x < 100; ++x) image.values[x] = static_cast<float>(300 + x);
  image.values[100] = 60'000;
  const Image shown = for_display(image);
  CHECK(shown.values[2] == 0);
  CHECK(shown.values[50] == 128);
  CHECK(shown.values[98] == 255);
}

}  // namespace encoding::testing
