#include "encoding/io/image_file.hpp"

#include <doctest/doctest.h>

#include <string>
#include <utility>
#include <vector>

#include "encoding/core/random.hpp"
#include "encoding/io/mask_file.hpp"
#include "support/data_files.hpp"
#include "support/refusals.hpp"
#include "support/scratch.hpp"

using namespace encoding;
using namespace encoding::testing;

namespace {

using Bytes = std::vector<std::uint8_t>;
using Ids = std::vector<std::uint16_t>;

/// Every file is named .jpg, since only its content may count.
Image image_of(const std::string& bytes, const ImageOptions& options = {}) {
  const Scratch folder;
  return read_image(put(folder / "a.jpg", bytes), options);
}
Mask mask_of(const std::string& bytes) {
  const Scratch folder;
  return read_mask(put(folder / "a.jpg", bytes));
}
std::string image_refusal(const std::string& bytes, const ImageOptions& options = {}) {
  return refusal([&] { image_of(bytes, options); });
}
Bytes first_pixel(const Image& image) { return {image.at(0), image.at(0, 1)}; }

}  // namespace

TEST_CASE("images: every kind of PNG becomes RGB") {
  const auto one = [](const std::vector<int>& values, const PngStyle& style = {}) {
    return png_file(pixels({1, 1}, values, std::ssize(values)), style);
  };
  CHECK(image_of(one({7})).values == Bytes{7, 7, 7});
  CHECK(image_of(one({7, 0})).values == Bytes{7, 7, 7});
  CHECK(image_of(one({1, 2, 3, 0})).values == Bytes{1, 2, 3});
  CHECK(image_of(one({1}, {.bits = 1})).values == Bytes{255, 255, 255});
  CHECK(image_of(one({2}, {.bits = 2})).values == Bytes{170, 170, 170});
  CHECK(image_of(one({65535, 257, 386}, {.bits = 16})).values == Bytes{255, 1, 2});
  const PngStyle indexed{.palette = {{}, {4, 5, 6}}, .chunks = png_chunk("tRNS", "\1\2")};
  CHECK(image_of(one({1}, indexed)).values == Bytes{4, 5, 6});

  CHECK(image_of(one({1}, indexed), {.channels = 4}).values == Bytes{4, 5, 6, 2});
  CHECK(image_of(one({1, 2, 3, 9}), {.channels = 4}).values == Bytes{1, 2, 3, 9});
  CHECK(image_of(one({7, 9}), {.channels = 4}).values == Bytes{7, 7, 7, 9});
  CHECK(image_of(one({1, 2, 3}), {.channels = 4}).values == Bytes{1, 2, 3, 255});
  CHECK(image_of(one({255, 0, 0}), {.channels = 1}).values == Bytes{76});
  check_mentions(image_refusal(one({1, 2, 3}), {.channels = 6}), {"3 channels", "`channels`"});
}

TEST_CASE("images: grey, colour and CMYK JPEG, plain and progressive, with a trailer") {
  for (const bool progressive : {false, true}) {
    const auto decoded = [&](const std::vector<int>& values) {
      const Mask block = pixels({1, 1}, values, std::ssize(values));
      return first_pixel(image_of(jpeg_file(block, {.progressive = progressive}) + "a video"));
    };
    CHECK(decoded({90}) == Bytes{90, 90, 90});
    CHECK(decoded({76, 85, 255}) == Bytes{254, 0, 0});
    CHECK(decoded({255, 100, 0, 51}) == Bytes{51, 20, 0});
  }
}

TEST_CASE("images: the eight orientations, in JPEG, PNG and TIFF") {
  const std::vector<Bytes> shown{{1, 2, 3, 4, 5, 6}, {3, 2, 1, 6, 5, 4}, {6, 5, 4, 3, 2, 1},
                                 {4, 5, 6, 1, 2, 3}, {1, 4, 2, 5, 3, 6}, {4, 1, 5, 2, 6, 3},
                                 {6, 3, 5, 2, 4, 1}, {3, 6, 2, 5, 1, 4}};
  const Mask stored = pixels({2, 3}, {1, 2, 3, 4, 5, 6});
  for (int orientation = 1; orientation <= 8; ++orientation) {
    const Bytes& wanted = shown[orientation - 1];
    for (const std::string& file :
         {png_file(stored, {.chunks = png_chunk("eXIf", exif_block(orientation))}),
          tiff_file({2, 3}, 1, {raw(shown[0])}, {.orientation = orientation})}) {
      const Image image = image_of(file, {.channels = 1});
      CHECK(image.size == (orientation < 5 ? Size{2, 3} : Size{3, 2}));
      CHECK(image.values == wanted);
      CHECK(image_of(file, {.channels = 1, .exif = Exif::ignore}).values == shown[0]);
    }
    CHECK(image_of(jpeg_file(stored, {.orientation = orientation})).values[0] == wanted[0]);
  }
  CHECK(image_of(jpeg_file(stored, {.orientation = 9})).size == Size{16, 24});
}

TEST_CASE("images: a TIFF's bands may be interleaved, in planes or in pages") {
  const Bytes wanted{1, 2, 3, 4, 5, 11, 12, 13, 14, 15};
  const std::vector<std::string> planes{"\1\13", "\2\14", "\3\15", "\4\16", "\5\17"};
  for (const std::string& file :
       {tiff_file({1, 2}, 5, {raw(wanted)}), tiff_file({1, 2}, 1, planes),
        tiff_file({1, 2}, 5, {"\1\13\2\14\3\15\4\16\5\17"}, {.planar = true})}) {
    CHECK(image_of(file, {.channels = 5}).values == wanted);
    CHECK(image_of(file, {.channels = 3}).values == Bytes{1, 2, 3, 11, 12, 13});
    check_mentions(image_refusal(file), {"a.jpg", "`channels = 5`"});
  }
}

TEST_CASE("images: a TIFF's number formats and colour models") {
  const auto grey = [](const std::string& bytes, const TiffStyle& style) {
    return image_of(tiff_file({1, 2}, 1, {bytes}, style), {.channels = 1}).values;
  };
  CHECK(grey(raw(Ids{257, 65535}), {.bits = 16}) == Bytes{1, 255});
  CHECK(grey(raw<float>({0.2F, 1}), {.bits = 32, .format = 3}) == Bytes{51, 255});
  CHECK(grey("\x80", {.bits = 1, .photometric = 0}) == Bytes{0, 255});
  check_mentions(refusal([&] { grey(raw<float>({0, 1.5F}), {.bits = 32, .format = 3}); }),
                 {"1.5", "0 to 1"});
  CHECK(image_of(tiff_file({1, 1}, 4, {raw(Bytes{0, 255, 55, 0})}, {.photometric = 5})).values ==
        Bytes{255, 0, 200});
}

TEST_CASE("images: a file cut off anywhere before its last pixel is refused") {
  const Mask stored = pixels({2, 3}, {0, 1, 2, 1});
  // Each file's last bytes hold no pixels: an end marker, a CRC, or a row's padding.
  for (const auto& [file, spare] : {std::pair{png_file(stored), 16UL},
                                    {jpeg_file(stored), 2},
                                    {gif_file(), 1},
                                    {bmp_file(stored, voc_palette(3)), 1},
                                    {mat_file(stored, true), 0}}) {
    CHECK_NOTHROW(detail::decode_mask(file));
    for (std::size_t length = 0; length + spare < file.size(); ++length) {
      CHECK_THROWS_AS(detail::decode_mask(file.substr(0, length)), InputError);
    }
  }
  check_mentions(image_refusal(tiff_file({20'000, 20'000}, 1, {"short"})), {"cut off"});
  check_mentions(image_refusal(gif_file().replace(6, 4, "LLLL")), {"cut off"});
}

TEST_CASE("images: a JPEG that lacks blocks before its end marker is refused") {
  std::string jpeg = jpeg_file(pixels({2, 3}, {0, 250, 3, 200, 9, 99}));
  check_mentions(image_refusal(jpeg.erase(jpeg.size() - 6, 4)), {"a.jpg", "damaged"});
}

TEST_CASE("images: what is no image is named") {
  check_mentions(image_refusal(""), {"a.jpg", "empty"});
  check_mentions(image_refusal("version https://git-lfs.github.com/spec/v1"), {"git lfs pull"});
  check_mentions(image_refusal("RIFF1234WEBPVP8 "), {"WebP"});
  check_mentions(image_refusal("1234ftypheic"), {"HEIC"});
  std::string jpeg = jpeg_file(Mask({1, 1}));
  check_mentions(image_refusal(jpeg.replace(jpeg.find("\xFF\xC4") + 19, 2, "\xC8\xC8")),
                 {"Huffman"});
  check_mentions(image_refusal("<html>"), {"no JPEG, PNG"});
  check_mentions(refusal([] { read_image("absent.png"); }), {"absent.png", "cannot be read"});
}

TEST_CASE("images: a size over the limit is refused from the header") {
  const Mask tiny({1, 1});
  const std::string sides = big_endian(30'000) + big_endian(20'000);
  std::string jpeg = jpeg_file(tiny);
  jpeg.replace(jpeg.find("\xFF\xC0") + 5, 4, big_endian(20'000 << 16 | 30'000));
  for (const std::string& file :
       {png_file(tiny).replace(8, 25, png_chunk("IHDR", sides + big_endian(8, 1) + big_endian(0))),
        jpeg, tiff_file({20'000, 30'000}, 1, {"x"}),
        gif_file().replace(6, 4, little_endian(20'000 << 16 | 30'000)),
        bmp_file(tiny, {{}}).replace(18, 8, little_endian(30'000) + little_endian(20'000))}) {
    check_mentions(image_refusal(file), {"30000x20000", "500000000"});
  }
  check_mentions(image_refusal(tiff_file({1, 1}, 1025, {"x"})), {"1025", "1024"});
}

TEST_CASE("masks: every format gives its stored numbers") {
  const Mask ids = pixels({1, 3}, {0, 2, 1});
  const Palette colors{{}, {255, 0, 0}, {0, 128, 9}};
  for (const std::string& file :
       {png_file(ids, {.bits = 2, .palette = colors}), bmp_file(ids, colors), gif_file(),
        bmp_file(pixels({1, 3}, {0, 1, 2}), {{}, {2, 2, 2}, {1, 1, 1}}), mat_file(ids, true),
        mat_file(ids, false), tiff_file(ids.size, 1, {raw(ids.values)}, {.bits = 16}),
        tiff_file(ids.size, 1, {raw<Index>({0, 2, 1})}, {.bits = 64, .format = 2}),
        tiff_file(ids.size, 1, {raw<float>({0, 2, 1})}, {.bits = 32, .format = 3})}) {
    CHECK(mask_of(file) == ids);
  }
  CHECK(image_of(gif_file()).values == Bytes{0, 0, 0, 0, 128, 9, 255, 0, 0});
}

TEST_CASE("masks: what holds no ids is refused") {
  const auto refused = [](const std::string& file) { return refusal([&] { mask_of(file); }); };
  check_mentions(refused(png_file(pixels({1, 1}, {1, 2, 3}, 3))), {"a.jpg", "1,2,3"});
  check_mentions(refused(tiff_file({1, 1}, 1, {raw<float>({0.5F})}, {.bits = 32, .format = 3})),
                 {"0.5", "integers"});
  check_mentions(refused(tiff_file({1, 1}, 1, {raw<int>({65536})}, {.bits = 32})), {"65536"});
  check_mentions(refused(tiff_file({1, 1}, 1, {"a", "b"})), {"2 pages"});
}

TEST_CASE("PNG: what is written reads back") {
  const Scratch folder;
  Random random(RandomKey(3));
  for (Index channels = 1; channels <= 4; ++channels) {
    Image image({5, 7}, channels);
    for (auto& value : image.values) value = random.integer(0, 255);
    write_png(folder / "a.png", image);
    CHECK(read_image(folder / "a.png", {.channels = channels}) == image);
  }
  for (const int top : {1, 255, 256, 65535}) {
    const Mask mask = pixels({3, 5}, {0, 1, top});
    write_png(folder / "a.png", mask, {{}, {9, 8, 7}});
    CHECK(read_mask(folder / "a.png") == mask);
    CHECK(content_of(folder / "a.png").substr(24, 2) == big_endian(top < 256 ? 0x803 : 0x1000, 2));
  }
  write_png(folder / "a.png", Mask({1, 1}, 1, 1));
  CHECK(read_image(folder / "a.png").values == std::vector<std::uint8_t>{128, 0, 0});
  check_mentions(refusal([&] { write_png(folder / "a.png", Mask({2, 2}, 3)); }), {"3 channels"});
}
