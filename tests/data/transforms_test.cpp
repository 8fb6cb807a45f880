#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <vector>

#include "encoding/data/augmentation.hpp"
#include "encoding/data/batch.hpp"
#include "support/data_files.hpp"
#include "support/refusals.hpp"

using namespace encoding;
using namespace encoding::testing;

namespace {

using Values = std::vector<int>;

template <class Value>
Values values_of(const Raster<Value>& raster) {
  return {raster.values.begin(), raster.values.end()};
}

/// A sample whose image shows its labels, in each channel.
Sample showing(const Mask& mask, Index channels = 1) {
  Sample sample{Image(mask.size, channels), mask};
  for (Index i = 0; i < std::ssize(sample.image.values); ++i) {
    sample.image.values[i] = static_cast<std::uint8_t>(mask.values[i / channels]);
  }
  return sample;
}

}  // namespace

TEST_CASE("resize: Pillow's and OpenCV's values") {
  const Sample from =
      showing(pixels({3, 5}, {0, 255, 30, 90, 200, 10, 60, 250, 0, 120, 77, 3, 180, 255, 40}));
  CHECK(values_of(resize(from.image, {2, 3})) == Values{80, 115, 122, 40, 155, 108});
  CHECK(values_of(resize(from.image, {2, 3}, Filter::bicubic)) ==
        Values{83, 116, 118, 34, 163, 110});
  CHECK(std::ranges::equal(values_of(resize(from.image, {2, 3}, Filter::opencv)),
                           Values{70, 85, 142, 46, 198, 104},
                           [](int ours, int theirs) { return std::abs(ours - theirs) <= 1; }));
  CHECK(values_of(resize(from.mask, {2, 3})) == Values{0, 30, 200, 77, 180, 40});
  CHECK(values_of(resize(from.mask, {2, 3}, Filter::opencv)) == Values{0, 255, 90, 10, 60, 0});
  const PixelBox window{2, 1, {2, 3}};
  CHECK(values_of(resize(from.image, {4, 7}, window)) == Values{38, 92, 224, 35, 54, 180});
  CHECK(values_of(resize(from.mask, {4, 7}, window)) == Values{60, 60, 250, 3, 3, 180});
  CHECK_THROWS_AS(resize(from.image, {3, 7}, window), InputError);
}

TEST_CASE("a box cuts its pixels out, and refuses to reach outside") {
  const Sample from = showing(pixels({3, 3}, {1, 2, 3, 4, 5, 6, 7, 8, 9}), 2);
  const PixelBox box{1, 2, {2, 1}};
  CHECK(box.cut(from.mask) == pixels({2, 1}, {6, 9}));
  CHECK(values_of(box.cut(from.image)) == Values{6, 6, 9, 9});
  for (const PixelBox outside :
       {PixelBox{2, 2, {2, 1}}, PixelBox{0, 2, {1, 2}}, PixelBox{-1, 0, {1, 1}}}) {
    check_mentions(refusal([&] { static_cast<void>(outside.cut(from.mask)); }), {"out of 3x3"});
  }
}

TEST_CASE("transforms: flips, turns and centre crops move the image and the mask alike") {
  Random random(RandomKey(1));
  const Sample from = showing(pixels({3, 3}, {1, 2, 3, 4, 5, 6, 7, 8, 9}));
  const auto check = [](const Sample& sample, const Values& wanted) {
    CHECK(values_of(sample.image) == wanted);
    CHECK(values_of(sample.mask) == wanted);
  };
  check(RandomFlip{1, 0}(from, random), {3, 2, 1, 6, 5, 4, 9, 8, 7});
  check(RandomFlip{0, 1}(from, random), {7, 8, 9, 4, 5, 6, 1, 2, 3});
  check(rotate(from, 90), {7, 4, 1, 8, 5, 2, 9, 6, 3});
  check(CenterCrop{{1, 2}}(showing(pixels({1, 3}, {1, 2, 3})), random), {1, 2});
  check(CenterCrop{{1, 2}}(showing(pixels({1, 5}, {1, 2, 3, 4, 5})), random), {3, 4});
  const Sample turned = rotate(showing(Mask({9, 9}, 1, 5)), 45);
  CHECK(turned.mask.values[0] == ignored);
  CHECK(turned.image.values[0] == 0);
}

TEST_CASE(
    "transforms: a mask that does not fit its image is refused, not cropped or padded to fit") {
  Random random(RandomKey(1));
  const Sample halved{Image({8, 6}, 3), Mask({4, 3}), "cat"};
  const Sample colored{Image({8, 6}, 3), Mask({8, 6}, 3)};
  Sample short_of_values{Image({8, 6}, 3), Mask({8, 6})};
  short_of_values.image.values.resize(48);
  const std::vector<AnyTransform> transforms{Pad{{9, 9}}, RandomCrop{{4, 4}}, CenterCrop{{4, 4}},
                                             RandomRotation{.probability = 1},
                                             train_transform({.crop = {4, 4}, .base_size = 8})};
  for (const AnyTransform& transform : transforms) {
    check_mentions(refusal([&] { transform(halved, random); }), {"cat", "6x8", "3x4"});
    check_mentions(refusal([&] { transform(colored, random); }), {"mask has 3 channels"});
  }
  check_mentions(refusal([&] { make_batch({&colored, 1}); }), {"mask has 3 channels"});
  check_mentions(refusal([&] { make_batch({&short_of_values, 1}); }), {"48 values"});
  check_mentions(refusal([&] { normalize(short_of_values.image); }), {"48 values"});
  check_mentions(refusal([&] { resize(short_of_values.image, {2, 2}); }), {"48 values"});
  check_mentions(refusal([&] { resize(colored.mask, {2, 2}); }), {"mask has 3 channels"});
}

TEST_CASE("transforms: the random sizes of both pipelines") {
  Random random(RandomKey(1));
  std::set<Index> sides;
  for (int i = 0; i < 300; ++i) {
    const Size size = LongSide{9}({100, 300}, random);
    CHECK(size.height == (size.width + 1) / 3);
    sides.insert(size.width);
  }
  CHECK(*sides.begin() == 4);
  CHECK(*sides.rbegin() == 18);
  CHECK(FitFrame{{2710, 3384}}.at_ratio({2710, 3384}, 0.5) == Size{1355, 1692});
  CHECK(FitFrame{{512, 2048}}.at_ratio({500, 375}, 1) == Size{683, 512});
}

TEST_CASE("transforms: a limit on one class's share finds the mixed crops") {
  const Sample from = showing(pixels({1, 8}, {0, 0, 0, 0, 1, ignored, 1, 1}));
  const auto mixed_crops = [&](double share) {
    Random random(RandomKey(4));
    int mixed = 0;
    for (int i = 0; i < 1000; ++i) {
      const Sample crop = RandomCrop{.size = {1, 2}, .max_class_share = share}(from, random);
      mixed += int{values_of(crop.mask) == Values{0, 1}};
    }
    return mixed / 1000.0;
  };
  CHECK(std::abs(mixed_crops(1) - 1 / 7.0) < 0.04);
  CHECK(std::abs(mixed_crops(0.75) - (1 - std::pow(6 / 7.0, 11))) < 0.04);
}

TEST_CASE("transforms: no pipeline makes a new label, and each pads in its own way") {
  const Sample from = showing(pixels({20, 31}, {0, 0, 0, 200, 200, 37, 37}), 3);
  for (const Pipeline pipeline : {Pipeline::encoding, Pipeline::mmseg}) {
    const AnyTransform transform = train_transform({.pipeline = pipeline,
                                                    .crop = {38, 48},
                                                    .base_size = 18,
                                                    .scale = {{12, 18}},
                                                    .flip = {0.5, 0.5},
                                                    .rotation = {30}});
    std::set<int> labels;
    for (int seed = 0; seed < 20; ++seed) {
      Random random{RandomKey(seed)};
      const Batch batch = make_batch(std::vector{transform(from, random)});
      REQUIRE(batch.shape == Shape{1, 38, 48, 3});
      labels.insert(batch.labels.begin(), batch.labels.end());
      CHECK(batch.labels.back() == -1);
      CHECK(batch.images.back() ==
            doctest::Approx(pipeline == Pipeline::mmseg ? 0 : -0.406 / 0.225));
    }
    CHECK(labels == std::set{-1, 0, 37, 200});
  }
  check_mentions(refusal([] { train_transform({.scale = {.min_ratio = 3}}); }),
                 {"`scale.min_ratio`"});
}

TEST_CASE("photometric: OpenCV's HSV, and changes that spare the mask and further channels") {
  std::vector<std::uint8_t> rgb{200, 30, 90};
  const auto hsv = detail::Hsv::from_rgb(rgb.data());
  CHECK(Values{hsv.hue, hsv.saturation, hsv.value} == Values{169, 217, 200});
  hsv.to_rgb(rgb.data());
  CHECK(Values(rgb.begin(), rgb.end()) == Values{200, 30, 92});

  const Sample from = showing(Mask({1, 1}, 1, 100), 4);
  Random random(RandomKey(1));
  std::multiset<int> levels;
  for (int i = 0; i < 1000; ++i) {
    const Sample sample = PhotometricDistortion{}(from, random);
    CHECK(sample.mask == from.mask);
    CHECK(sample.image.values[3] == 100);
    levels.insert(sample.image.values[0]);
  }
  // Grey feels only brightness and contrast, which leave it alone a quarter of the time.
  CHECK(*levels.begin() >= 18);
  CHECK(*levels.begin() < 50);
  CHECK(*levels.rbegin() <= 198);
  CHECK(*levels.rbegin() > 170);
  CHECK(std::abs(static_cast<int>(levels.count(100)) - 255) < 50);
}
