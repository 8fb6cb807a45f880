#include "encoding/io/images/decode_image.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <filesystem>
#include <string>
#include <vector>

#include "encoding/core/random.hpp"
#include "encoding/io/find_images.hpp"
#include "encoding/io/mask_file.hpp"
#include "support/refusals.hpp"
#include "support/scratch.hpp"
#include "support/simple_images.hpp"

using namespace encoding;
using namespace encoding::testing;

namespace {

using PixelBytes = std::vector<std::uint8_t>;

const std::filesystem::path pillow_files = ENCODING_TESTS_DIR "/io/image_files";

Image decoded(const std::string& bytes, Index channels = 3) {
  return detail::decode_photograph(bytes, {.channels = channels}).image;
}
Mask stored_values(const std::string& bytes) { return detail::decode_mask_pixels(bytes).raster; }
std::string decoding_refusal(const std::string& bytes) {
  return refusal([&] { decoded(bytes); });
}

/// Checks that each shorter copy is refused, unless it lacks none of the pixels.
void check_cuts(const std::string& file, std::size_t spare_bytes) {
  const Image whole = decoded(file, 4);
  for (std::size_t length = 0; length < file.size(); ++length) {
    CAPTURE(length);
    try {
      REQUIRE((decoded(file.substr(0, length), 4) == whole));
      REQUIRE(length + spare_bytes >= file.size());
    } catch (const InputError& error) {
      REQUIRE(*error.what() != '\0');
    }
  }
}

/// Values up to `top`, of which many repeat the one before.
Mask streaky_values(Random& random, Index top, Index channels = 1) {
  Mask raster({random.integer(1, 19), random.integer(1, 19)}, channels);
  Index value = 0;
  for (auto& each : raster.values)
    each = value = random.chance(0.5) ? value : random.integer(0, top);
  return raster;
}

/// A row's values of `bits` bits each, from the high bit of a byte.
std::string packed_row(const Mask& raster, Index y, int bits) {
  return png_rows(PixelBox{y, 0, {1, raster.size.width}}.cut(raster), bits, {0, 0}, {1, 1})
      .substr(1);
}

/// RLE4 or RLE8 with a random choice among repeats, listed indices and skips.
std::string bmp_runs(const Mask& indices, int bits, Random& random) {
  std::string runs;
  const Index width = indices.size.width;
  for (Index y = indices.size.height - 1; y >= 0; --y) {
    for (Index x = 0, count = 0; x < width; x += count) {
      const int index = *indices.at(y, x);
      count = random.integer(1, width - x);
      if (count >= 3 && random.chance(0.5)) {
        const std::string listed = packed_row(PixelBox{y, x, {1, count}}.cut(indices), 0, bits);
        runs += big_endian(count, 2) + listed + std::string(listed.size() % 2, '\0');
        continue;
      }
      count = 1;
      while (x + count < width && *indices.at(y, x + count) == index) ++count;
      runs += index == 0 && random.chance(0.5)
                  ? big_endian(2 << 16 | count << 8)
                  : big_endian(count << 8 | (bits == 4 ? 17 * index : index), 2);
    }
    runs += big_endian(y == 0 ? 1 : 0, 2);
  }
  return runs;
}

}  // namespace

TEST_CASE("decoders: WebP, AVIF, JPEG 2000, GIF and TGA files give Pillow's pixels") {
  const std::vector<std::filesystem::path> files = find_images(pillow_files);
  CHECK(files.size() == 17);
  for (const std::filesystem::path& file : files) {
    CAPTURE(file);
    const Image image = read_image(file, {.channels = 4});
    CHECK(big_endian(image.size.width << 8 | image.size.height, 2) + raw(image.values) ==
          content_of(file.string() + ".pillow"));
    const bool has_trailer = file.extension() == ".tga";
    if (file.filename() != "animated.gif") check_cuts(content_of(file), has_trailer ? 26 : 2);
  }
}

TEST_CASE("decoders: only a lossless WebP can be a mask") {
  CHECK(detail::read_stored_mask(pillow_files / "lossy.webp").lossy);
  CHECK_FALSE(detail::read_stored_mask(pillow_files / "lossless.webp").lossy);
}

TEST_CASE("decoders: a file may lack its end marker, or have padding in its place") {
  const Mask stored = pixels({2, 3}, {0, 250, 3, 200, 9, 99});
  for (const auto& [file, marker] :
       {std::pair{jpeg_file(stored), 2}, {png_file(stored), 12}, {gif_file(), 1}}) {
    const std::string unmarked = file.substr(0, file.size() - marker);
    for (const std::string& start : {file, unmarked}) {
      CHECK((decoded(start) == decoded(file)));
      CHECK((decoded(start + std::string(64, '\0')) == decoded(file)));
    }
  }
}

TEST_CASE("decoders: a JPEG whose last blocks or scans are missing is refused, padded or not") {
  const Mask stored = pixels({4, 6}, {0, 250, 3, 200, 9, 99});
  const std::string plain = jpeg_file(stored);
  const std::string progressive = jpeg_file(stored, {.progressive = true});
  for (const std::string& padding : {std::string(), std::string(999, '\0')}) {
    check_mentions(decoding_refusal(plain.substr(0, plain.size() - 12) + padding), {"cut off"});
    check_mentions(decoding_refusal(progressive.substr(0, progressive.size() - 2) + padding),
                   {"cut off"});
  }
}

TEST_CASE("decoders: a BMP's indices come back from any header, depth, direction and runs") {
  Random random(RandomKey(21));
  for (int trial = 0; trial < 300; ++trial) {
    CAPTURE(trial);
    BmpStyle style{.header = std::vector{12, 40, 52, 56, 64, 108, 124}[trial % 7],
                   .bits = 1 << random.integer(0, 3),
                   .gap = 4 * (trial % 2)};
    const bool is_oldest = style.header == 12;
    style.palette = voc_palette(is_oldest ? 1 << style.bits : random.integer(2, 1 << style.bits));
    const Mask indices = streaky_values(random, std::ssize(style.palette) - 1);
    Size size = indices.size;
    std::string data;
    if (!is_oldest && style.bits >= 4 && random.chance(0.7)) {
      style.compression = style.bits == 8 ? 1 : 2;
      data = bmp_runs(indices, style.bits, random);
    } else {
      const bool top_down = !is_oldest && random.chance(0.5);
      for (Index y = 0; y < size.height; ++y) {
        data += packed_row(indices, top_down ? y : size.height - 1 - y, style.bits);
        data.append(-data.size() % 4, '\0');
      }
      if (top_down) size.height = -size.height;
    }
    const std::string file = bmp_around(size, data, style);
    REQUIRE((stored_values(file) == indices));
    REQUIRE(detail::decode_mask_pixels(file).palette == style.palette);
    if (trial < 20) check_cuts(file, 3);
  }
}

TEST_CASE("decoders: a BMP's runs may overshoot a row, skip rows and end early") {
  const BmpStyle style{.compression = 1, .palette = voc_palette(4)};
  const std::string runs = big_endian(0x04010000) + big_endian(0x00020101) + big_endian(0x01030001);
  CHECK(stored_values(bmp_around({4, 3}, runs, style)) ==
        pixels({4, 3}, {0, 0, 0, 0, 3, 0, 0, 0, 0, 1, 1, 1}));
  const std::string zero_filled = runs.substr(0, 4) + std::string(64, '\0');
  check_mentions(decoding_refusal(bmp_around({4, 3}, zero_filled, style)), {"cut off"});
}

TEST_CASE("decoders: a BMP's colours of 16, 24 and 32 bits") {
  const auto rgba = [](std::uint32_t pixel, const BmpStyle& style) {
    return decoded(bmp_around({1, 1}, little_endian(pixel), style), 4).values;
  };
  const auto masked = [](int header, int bits, const std::vector<std::uint32_t>& masks) {
    return BmpStyle{.header = header, .bits = bits, .compression = 3, .masks = masks};
  };
  CHECK(rgba(31 << 10 | 7 << 5 | 1, {.bits = 16}) == PixelBytes{255, 57, 8, 255});
  CHECK(rgba(31 << 11 | 7 << 5 | 1, masked(40, 16, {0xF800, 0x7E0, 0x1F})) ==
        PixelBytes{255, 28, 8, 255});
  CHECK(rgba(0x010203, {.header = 12, .bits = 24}) == PixelBytes{1, 2, 3, 255});
  CHECK(rgba(0x010203, {.bits = 24, .palette = voc_palette(5)}) == PixelBytes{1, 2, 3, 255});
  CHECK(rgba(0x010203, {.bits = 32}) == PixelBytes{1, 2, 3, 255});
  CHECK(rgba(0x09010203, {.bits = 32}) == PixelBytes{1, 2, 3, 9});
  CHECK(rgba(0x01020309, masked(56, 32, {0xFF000000, 0xFF0000, 0xFF00, 0xFF})) ==
        PixelBytes{1, 2, 3, 9});
  CHECK(rgba(0x01020309, masked(52, 32, {0xFF000000, 0xFF0000, 0xFF00})) ==
        PixelBytes{1, 2, 3, 255});
  check_mentions(decoding_refusal(bmp_around({1, 1}, "JPEG", {.bits = 24, .compression = 4})),
                 {"compression 4", "PNG"});
}

TEST_CASE("decoders: a GIF's first frame comes back, interlaced or not, from any place") {
  Random random(RandomKey(22));
  const Palette colors = voc_palette();
  for (int trial = 0; trial < 100; ++trial) {
    CAPTURE(trial);
    const Mask indices = streaky_values(random, 127);
    const Size corner{random.integer(0, 2), random.integer(0, 2)};
    const Size screen{indices.size.height + 2, indices.size.width + 2};
    const bool is_local = random.chance(0.5);
    const int clear = trial % 2 * 5;
    const std::string control = "!\xF9\4" + big_endian(trial % 2 << 24 | clear) + '\0';
    const std::string frames =
        gif_frame(indices, corner, random.chance(0.5), is_local ? colors : Palette{}) +
        gif_frame(Mask({1, 2}));
    const std::string file = gif_around(screen, control + frames, is_local ? Palette{} : colors);

    Mask wanted(screen, 1, clear);
    for (Index y = 0; y < indices.size.height; ++y) {
      std::copy(indices.at(y), indices.at(y + 1), wanted.at(corner.height + y, corner.width));
    }
    REQUIRE((stored_values(file) == wanted));
    REQUIRE(detail::decode_mask_pixels(file).palette == colors);
    REQUIRE(decoded(file, 4).values[3] == (trial % 2 == 1 && wanted.values[0] == clear ? 0 : 255));
    check_mentions(decoding_refusal(file.substr(0, file.size() - 6)), {"cut off"});
  }
}

TEST_CASE("decoders: PBM, PGM and PPM values come back, as text and as bytes") {
  Random random(RandomKey(23));
  const std::vector<std::string> spaces{" ", "\n", "\r\n", "\t ", " # 12 notes\n"};
  const auto space = [&] { return spaces[random.integer(0, 4)]; };
  for (int trial = 0; trial < 300; ++trial) {
    CAPTURE(trial);
    const int kind = trial % 6;
    const bool is_bitmap = kind % 3 == 0;
    const int white = is_bitmap ? 1 : std::vector{1, 100, 255, 256, 4095, 65535}[trial / 6 % 6];
    Mask values = streaky_values(random, white, kind % 3 == 2 ? 3 : 1);
    std::string file = detail::text('P', kind + 1, space(), values.size.width);
    file += space() + std::to_string(values.size.height);
    file += (is_bitmap ? "" : space() + std::to_string(white)) + '\n';
    if (kind < 3) {
      for (const int value : values.values) {
        file += std::to_string(value) + (is_bitmap && trial % 4 == 0 ? "" : space());
      }
    } else {
      for (Index y = 0; y < values.size.height; ++y) {
        file += packed_row(values, y, is_bitmap ? 1 : (white > 255 ? 16 : 8));
      }
      if (trial < 30) check_cuts(file, 0);
    }
    for (auto& value : values.values) value = is_bitmap ? 1 - value : value;
    REQUIRE((stored_values(file) == values));
    REQUIRE(detail::decode_mask_pixels(file).white == white);
  }
  CHECK(decoded("P2 3 1 100 10 30 100", 1).values == PixelBytes{26, 76, 255});
  check_mentions(decoding_refusal("P2 2 1 9 1 10"), {"holds 10", "white is 9"});
  check_mentions(decoding_refusal("P2 2 1 9 1 x"), {"number"});
  check_mentions(decoding_refusal("P2 2 1 9 1    "), {"cut off"});
  check_mentions(decoding_refusal("P5 1 1 65536 ab"), {"65536", "65535"});
  check_mentions(decoding_refusal("P5 30000 20000 255 a"), {"30000x20000", "500000000"});
}

TEST_CASE("decoders: a TGA's runs and its direction") {
  std::string file = tga_file();
  CHECK(decoded(file, 1).values == PixelBytes{9, 9, 200});
  check_cuts(file, 0);
  file[17] = 0x10;
  const Scratch folder;
  CHECK(read_image(put(folder / "a.tga", file), {.channels = 1}).values == PixelBytes{200, 9, 9});
}
