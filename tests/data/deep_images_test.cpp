#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "encoding/data.hpp"
#include "encoding/data/patch_sampler.hpp"
#include "support/data_root.hpp"
#include "support/tiff_files.hpp"

namespace encoding::testing {
namespace {

struct DeepRoot : DataRoot {
  DeepRoot() : DataRoot(2) {
    options.image.depth = Depth::full;
    options.scene_windows = true;
  }

  /// One row of pixels, with a mask of 0, 1, 0, ...
  template <class Number>
  void add_pixels(const std::string& name, const std::vector<Number>& values, Index bands,
                  const TiffLayout& layout = {}) const {
    put_tiff_row(options.root / "images" / (name + ".tif"), values, bands, layout);
    write("masks/" + name + ".png", png_file(pixels({1, std::ssize(values) / bands}, {0, 1})));
  }
};

using Counts = std::vector<std::uint16_t>;
using Measures = std::vector<float>;

/// The same pixels as 8-bit levels, and as floats that are 1000 higher.
std::pair<Sample, Sample> twin_samples() {
  Random random(RandomKey(4));
  Sample plain{Image({37, 45}, 3), Mask({37, 45})};
  for (auto& level : plain.image.values) level = random.integer(0, 255);
  for (auto& label : plain.mask.values) label = random.integer(0, 3);
  Sample deep{.mask = plain.mask, .deep_image = FloatImage(plain.image.size, 3)};
  std::ranges::transform(plain.image.values, deep.deep_image.values.begin(),
                         [](float level) { return level + 1000; });
  return {plain, deep};
}

}  // namespace

TEST_CASE("deep images: no-data is in no statistic, count or label, and enters a batch as 0") {
  DeepRoot root;
  root.add_pixels("a", Measures{-10, 1, -20, 3, -9999, 5}, 2, {.no_data = "-9999"});
  root.add_pixels("b", Measures{detail::not_a_number, 0, -30, 5}, 2);
  for (int pass = 0; pass < 2; ++pass) {  // The second may come from the cache.
    const SegmentationData data = root.open();
    const DatasetInfo& info = data.info();
    CHECK(info.pixels == PixelFormat{PixelType::floats, 2});
    CHECK(info.channels == 2);
    CHECK(info.pixels_per_class == std::vector<Index>{1, 2});
    CHECK(info.bands.at(0).mean == -20);
    CHECK(info.bands.at(1).deviation() == doctest::Approx(std::sqrt(8.0 / 3)));
    const Sample sample = data.load(0);
    const Batch batch = make_batch({&sample, 1}, Normalization::of(info.bands));
    CHECK(batch.labels == std::vector<std::int32_t>{0, 1, -1});
    CHECK(batch.images[0] == doctest::Approx(std::sqrt(1.5)));
    CHECK(batch.images[4] == 0);
    CHECK(batch.images[5] == 0);
  }
  CHECK(check_dataset(root.options, {"train"}).splits.at(0).ignored == 2);
}

TEST_CASE("deep images: by default a set still gives 8-bit samples") {
  DeepRoot root;
  root.options.image = {};
  root.add_pixels("a", Counts{257, 65535}, 1);
  const Sample sample = root.open().load(0);
  CHECK(sample.image.values == std::vector<std::uint8_t>{1, 1, 1, 255, 255, 255});
  CHECK(sample.deep_image.values.empty());
}

TEST_CASE("deep images: a set has one kind of pixels") {
  DeepRoot root;
  SUBCASE("a 16-bit photograph among 8-bit ones is scaled, and a dim one is refused") {
    for (const char* name : {"a", "b"}) root.add_row(name, {0, 1});
    root.add_pixels("c", Counts{257, 65535}, 1);
    CHECK(root.open().load(2).image.values[0] == 1);
    root.add_pixels("c", Counts{257, 2047}, 1);
    root.check_refused({"c.tif", "deep integer", "8-bit"});
  }
  SUBCASE("another count of bands, unless bands are chosen") {
    for (const char* name : {"a", "b"}) root.add_pixels(name, Counts{1, 2, 3, 4}, 2);
    root.add_pixels("c", Counts{1, 2, 3, 4, 5, 6}, 3);
    root.check_refused({"c.tif", "3 bands", "have 2", "`bands`"});
    root.options.image.bands = {2, 1};
    CHECK(root.open().load(2).deep_image.values == Measures{2, 1, 5, 4});
  }
  SUBCASE("floats in the units of the integers, and in others") {
    for (const char* name : {"a", "b"}) root.add_pixels(name, Counts{500, 2500}, 1);
    root.add_pixels("c", Measures{600, 2400}, 1);
    CHECK(root.open().size() == 3);
    root.add_pixels("c", Measures{0.06F, 0.24F}, 1);
    root.check_refused({"c.tif", "0.06", "units"});
  }
  SUBCASE("that of the weights") {
    root.add_row("a", {0, 1});
    root.options.pixels = {PixelType::integers, 3};
    root.check_refused({"a.png", "8-bit", "the weights' training images"});
  }
}

TEST_CASE("deep images: a negative `ignore_index` changes nothing") {
  DeepRoot root;
  root.image("images/a.png", {1, 3});
  put_tiff_row<std::int32_t>(root.options.root / "masks/a.tif", {0, -1, 1}, 1);
  CHECK(root.targets() == Targets{0, ignored, 1});
  root.options.ignore_index = -1;
  CHECK(root.targets() == Targets{0, ignored, 1});
}

TEST_CASE("deep images: each pipeline moves the pixels as it does 8-bit ones") {
  const auto [plain, deep] = twin_samples();
  for (const Pipeline pipeline : {Pipeline::encoding, Pipeline::mmseg, Pipeline::patches}) {
    const AnyTransform transform = train_transform({.pipeline = pipeline,
                                                    .crop = {32, 32},
                                                    .base_size = 40,
                                                    .scale = {{37, 45}},
                                                    .flip = {0.5, 0.5},
                                                    .rotation = {20},
                                                    .photometric = false});
    for (Index seed = 0; seed < 12; ++seed) {
      Random one{RandomKey(seed)};
      Random other{RandomKey(seed)};
      const Sample wanted = transform(plain, one);
      const Sample got = transform(deep, other);
      REQUIRE(got.mask == wanted.mask);
      float worst = 0;
      for (Index i = 0; i < std::ssize(wanted.image.values); ++i) {
        const float value = got.deep_image.values[i];
        REQUIRE(std::isnan(value) == (got.mask.values[i / 3] == ignored));
        if (!std::isnan(value))
          worst = max_of(worst, std::abs(value - 1000 - wanted.image.values[i]));
      }
      CHECK(worst <= 1.5);  // 8-bit pixels are rounded across, down and in turning.
    }
  }
}

TEST_CASE("deep images: resizing neither grows a hole nor darkens its rim") {
  FloatImage image({8, 8}, 1, 7);
  for (Index y = 0; y < 8; ++y) std::fill_n(image.at(y), 4, detail::not_a_number);
  *image.at(5, 6) = detail::not_a_number;
  const FloatImage half = resize(image, {4, 4});
  for (Index i = 0; i < 16; ++i)
    CHECK((i % 4 < 2 ? std::isnan(half.values[i]) : half.values[i] == 7));
}

TEST_CASE("deep images: brightness and contrast vary by the bands' own spread") {
  const Sample deep = twin_samples().second;
  const BandStatistics before = detail::measure_bands(deep.deep_image)[0];
  double widest = 0;
  for (Index seed = 0; seed < 20; ++seed) {
    Random random{RandomKey(seed)};
    const BandStatistics after =
        detail::measure_bands(PhotometricDistortion{}(deep, random).deep_image)[0];
    widest = max_of(widest, std::abs(after.mean - before.mean) / before.deviation());
    CHECK(std::abs(after.deviation() / before.deviation() - 1) <= 0.5);
  }
  CHECK(widest > 0.3);
  CHECK(widest <= 32.0 / 58);
}

TEST_CASE("scenes: those of any size are trained on at one scale, unlike photographs") {
  for (const bool is_on_a_map : {true, false}) {
    DeepRoot root;
    const auto stripes = [](Index, Index x, Index) {
      return static_cast<std::uint8_t>(x / 16 % 2);
    };
    for (const auto& [name, side] : {std::pair{"a.tif", 64}, {"b.tif", 64}, {"c.tif", 256}}) {
      put_tiff(root.options.root / "images" / name, {side, side}, 1, {.is_on_a_map = is_on_a_map},
               stripes);
      put_tiff(root.options.root / "masks" / name, {side, side}, 1, {}, stripes);
    }
    for (const Pipeline pipeline : {Pipeline::mmseg, Pipeline::patches}) {
      Random random(RandomKey(1));
      const Sample crop =
          train_transform({.pipeline = pipeline, .crop = {32, 32}, .scale = {{32, 32}, 1, 1}})(
              root.open().load(2), random);
      Index changes = 0;
      for (Index x = 1; x < 32; ++x)
        changes += Index{crop.mask.values[x] != crop.mask.values[x - 1]};
      CHECK((is_on_a_map ? changes == 3 || changes == 4 : changes == 15));
    }
  }
}

TEST_CASE("deep images: a run that began before no-data was known keeps its labels") {
  DeepRoot root;
  root.options.image = {};
  root.add_pixels("a", std::vector<std::uint8_t>{0, 9}, 1, {.no_data = "0"});
  CHECK(root.targets() == Targets{ignored, 1});
  root.options.recorded = DataRecord{.rules = 1};
  root.options.weights_use = WeightsUse::resume;
  CHECK(root.targets() == Targets{0, 1});
}

TEST_CASE("deep images: an empty band, a fourth band called alpha, and a mask placed elsewhere") {
  DeepRoot root;
  SUBCASE("an empty band") {
    root.add_pixels("a", Measures{1, detail::not_a_number, 2, detail::not_a_number}, 2);
    root.check_refused({"in all its bands", "`bands`"});
  }
  SUBCASE("alpha") {
    const Counts values{1, 2, 3, 4, 5, 6, 7, 8};
    for (const char* name : {"a", "b"}) root.add_pixels(name, values, 4);
    root.add_pixels("c", values, 4, {.photometric = PHOTOMETRIC_RGB, .has_alpha = true});
    root.check_refused({"c.tif", "alpha", "`channels = 4`"});
    root.options.image.channels = 4;
    CHECK(root.open().load(2).deep_image == root.open().load(0).deep_image);
  }
  SUBCASE("elsewhere") {
    put_tiff_row(root.options.root / "images/a.tif", Counts{5, 6}, 1, {.is_on_a_map = true});
    for (const double east : {0, 300}) {
      put_tiff_row(root.options.root / "masks/a.tif", Counts{0, 1}, 1,
                   {.is_on_a_map = true, .metres_east = east});
      CHECK((root.notices().find("elsewhere on the map") != std::string::npos) == (east > 0));
    }
  }
}

TEST_CASE("large scenes: windows cover the scene once, and patches are read from them") {
  DeepRoot root;
  const Size size{4100, 4200};
  // Only the last tiles of the first rows are stored, and the others have no data.
  const TiffLayout layout{
      .tile = {256, 256},
      .no_data = "9999",
      .is_on_a_map = true,
      .has_block = [](Index top, Index left) { return top < 1024 && left >= 3072; }};
  const auto label_at = [](Index y, Index x, Index) {
    return std::uint16_t{(y / 50 + x / 50) % 2 == 0};
  };
  put_tiff(root.options.root / "images/s.tif", size, 1, layout, [&](Index y, Index x, Index) {
    return static_cast<std::uint16_t>(500 + 100 * label_at(y, x, 0));
  });
  put_tiff(root.options.root / "masks/s.tif", size, 1, layout, label_at);
  root.options.image.channels = 1;

  const SplitReport report = check_dataset(root.options, {"train"}).splits.at(0);
  const Index stored = Index{1024} * (4200 - 3072);
  CHECK(report.images == 1);
  CHECK(report.windows == 4);
  CHECK(report.pixels_per_class[0] + report.pixels_per_class[1] == stored);
  CHECK(report.ignored == size.area() - stored);
  CHECK(report.bands.at(0).count == stored);

  const SegmentationData data = root.open();
  CHECK(data.name(1) == "s@3360,0");
  CHECK(data.window(1) == PixelBox{0, 3360, {820, 840}});
  const PixelBox box{10, 20, {60, 70}};
  CHECK(data.load_part(1, box).deep_image == box.cut(data.load(1).deep_image));

  const detail::PatchSampler sampler(data,
                                     {.pipeline = Pipeline::patches,
                                      .crop = {64, 64},
                                      .scale = {{410, 420}, 1, 1},
                                      .rare_crops = 1},
                                     0);
  for (Index seed = 0; seed < 6; ++seed) {
    Random random{RandomKey(seed)};
    const Sample patch = sampler(0, random);
    REQUIRE(patch.mask.size == Size{64, 64});
    Index labelled = 0;
    Index agreeing = 0;
    for (Index i = 0; i < patch.mask.size.area(); ++i) {
      labelled += Index{patch.mask.values[i] != ignored};
      agreeing += Index{(patch.deep_image.values[i] > 550) == patch.mask.values[i]};
    }
    CHECK(labelled > 0);
    CHECK(agreeing >= labelled * 9 / 10);  // All but the pixels on an edge.
  }
}

TEST_CASE("large scenes: what cannot be read by window is refused from the headers") {
  DeepRoot root;
  const TiffLayout sparse{.tile = {1024, 1024},
                          .has_block = [](Index y, Index x) { return y + x == 0; }};
  const auto put_blank = [&](const std::string& path, Size size) {
    put_tiff(root.options.root / path, size, 1, sparse,
             [](Index, Index, Index) { return std::uint8_t{}; });
  };
  put_blank("images/s.tif", {30'000, 30'000});
  root.write("masks/s.png", png_file(Mask({1, 1})));
  root.check_refused({"s.tif", "30000x30000", "s.png", "TILED=YES"});
  std::filesystem::remove(root.options.root / "masks/s.png");
  put_blank("masks/s.tif", {30'000, 29'000});
  root.check_refused({"30000x30000", "29000x30000"});
  put_blank("images/s.tif", {2000, 200'001});
  root.check_refused({"s.tif", "200001", "200000"});
}

}  // namespace encoding::testing
