#include <doctest/doctest.h>

#include <future>
#include <vector>

#include "encoding/cpu.hpp"
#include "encoding/inference/predictor.hpp"
#include "encoding/io/safetensors.hpp"
#include "support/refusals.hpp"
#include "support/scratch.hpp"
#include "train/tiny_model.hpp"

namespace encoding::testing {
namespace {

TinyModel make_tiny(const SegmenterSpec& /*spec*/) { return {}; }

/// The weights of a network that was trained on pictures with a long side of 20.
struct TinyWeights : Scratch {
  Context<Cpu> context{{.threads = 1}};
  TinyModel net;
  SegmenterCard card{.spec = {.model = "tiny", .backbone = "", .classes = 3},
                     .normalization = {{0.2F, 0.5F, 0.7F}, {0.3F, 0.2F, 0.1F}},
                     .scale = {.frame = {20, 20}}};
  std::filesystem::path file = path() / "tiny.safetensors";

  TinyWeights() {
    card.number_classes();
    write_safetensors(file, state_dict(context, initialize(context, net, 3)), to_metadata(card));
  }

  /// Resizes and normalises by hand.
  Mask expected(const Image& picture, Size scaled) {
    const std::vector<float> values = normalize(resize(picture, scaled), card.normalization);
    const Tensor input = context.upload({1, scaled.height, scaled.width, 3}, values);
    Mask mask(picture.size);
    std::ranges::copy(predict(context, net, input, {.result_size = picture.size}).classes,
                      mask.values.begin());
    return mask;
  }
};

Image noisy_picture(Size size, std::uint64_t seed) {
  Random random{RandomKey(seed)};
  Image coarse({4, 5}, 3);
  for (std::uint8_t& value : coarse.values)
    value = static_cast<std::uint8_t>(random.integer(0, 255));
  return resize(coarse, size);
}

TEST_CASE("Predictor: any order and stride of pixels gives the mask at the scale of training") {
  TinyWeights weights;
  const Predictor<Cpu> predictor(weights.file, make_tiny, {.threads = 1});
  const Image picture = noisy_picture({30, 40}, 1);
  const Mask wanted = weights.expected(picture, {15, 20});
  REQUIRE(wanted != weights.expected(picture, picture.size));
  CHECK(predictor(picture) == wanted);
  CHECK(predictor(ImageView{picture.values.data(), picture.size}) == wanted);

  for (const auto& [order, step] : {std::pair{PixelOrder::bgr, 3}, {PixelOrder::bgra, 4}}) {
    const std::size_t row_bytes = 40 * step + 5;
    std::vector<std::uint8_t> bytes(30 * row_bytes, 99);
    for (Index i = 0; i < 3 * picture.size.area(); ++i)
      bytes[i / 120 * row_bytes + i / 3 % 40 * step + 2 - i % 3] = picture.values[i];
    CHECK(predictor(ImageView{bytes.data(), picture.size, row_bytes, order}) == wanted);
  }
}

TEST_CASE("Predictor: chosen bands, deep pixels and no-data are as in training") {
  TinyWeights weights;
  const auto predictor_with = [&](const PixelFormat& pixels, const Normalization& normalization) {
    SegmenterCard card = weights.card;
    card.pixels = pixels;
    card.normalization = normalization;
    write_safetensors(weights.file, read_safetensors(weights.file).state, to_metadata(card));
    return Predictor<Cpu>(weights.file, make_tiny, {.threads = 1});
  };
  const Image picture = noisy_picture({15, 20}, 1);
  const Mask wanted = weights.expected(picture, picture.size);
  const ImageView reversed{picture.values.data(), picture.size, 0, PixelOrder::bgr};
  const auto of_bands = predictor_with({.bands = {3, 2, 1}}, weights.card.normalization);
  CHECK(of_bands(reversed) == wanted);

  // Sixteen times the levels, with a normalisation that undoes it.
  Normalization in_counts = weights.card.normalization;
  for (float& mean : in_counts.mean) mean *= 16 * 255;
  for (float& deviation : in_counts.deviation) deviation *= 16 * 255;
  FloatImage counts(picture.size, 3);
  std::ranges::transform(picture.values, counts.values.begin(),
                         [](float level) { return 16 * level; });
  const auto of_counts = predictor_with({PixelType::integers}, in_counts);
  CHECK(of_counts(counts) == wanted);
  counts.at(2, 3)[1] = detail::not_a_number;
  const Mask holed = of_counts(counts);
  CHECK(*holed.at(2, 3) == ignored);
  CHECK(std::ranges::count(holed.values, ignored) == 1);
  check_mentions(refusal([&] { return of_counts(picture); }), {"FloatImage"});
  check_mentions(refusal([&] { return of_bands(counts); }), {"8-bit"});
}

TEST_CASE("Predictor: threads that call it at once each get their own picture's mask") {
  TinyWeights weights;
  const Predictor<Cpu> predictor(weights.file, make_tiny, {.threads = 1});
  std::vector<std::future<int>> threads;
  for (Index i = 1; i <= 4; ++i) {
    const Image picture = noisy_picture({12 * i, 20 * i}, i);
    threads.push_back(
        std::async(std::launch::async, [&, picture, wanted = weights.expected(picture, {12, 20})] {
          int right = 0;
          for (int call = 0; call < 10; ++call) right += predictor(picture) == wanted ? 1 : 0;
          return right;
        }));
  }
  for (std::future<int>& thread : threads) CHECK(thread.get() == 10);
}

TEST_CASE("Predictor: views and files that cannot serve are refused") {
  const std::vector<std::uint8_t> pixel{10, 20, 30, 40};
  CHECK(to_image({pixel.data(), {1, 1}, 0, PixelOrder::bgra}, 4).values ==
        std::vector<std::uint8_t>{30, 20, 10, 40});
  CHECK(to_image({pixel.data(), {1, 1}, 0, PixelOrder::gray}, 4).values ==
        std::vector<std::uint8_t>{10, 10, 10, 255});
  CHECK(to_image({pixel.data(), {1, 1}}, 1).values == std::vector<std::uint8_t>{18});
  check_mentions(refusal([&] { to_image({pixel.data(), {1, 2}, 4}); }), {"`row_bytes` is 4"});
  check_mentions(refusal([] { to_image({nullptr, {1, 1}}); }), {"`data`"});

  const TinyWeights weights;
  write_safetensors(weights / "bare.safetensors", read_safetensors(weights.file).state);
  check_mentions(refusal([&] { Predictor<Cpu>(weights / "bare.safetensors", make_tiny); }),
                 {"bare.safetensors", "export"});
}

}  // namespace
}  // namespace encoding::testing
