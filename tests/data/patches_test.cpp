#include <doctest/doctest.h>

#include <algorithm>
#include <set>

#include "encoding/data/label_profile.hpp"
#include "encoding/data/patch_sampler.hpp"
#include "support/data_root.hpp"

namespace encoding::testing {
namespace {

Mask with_box(Mask mask, const PixelBox& box, std::uint16_t label) {
  for (Index y = 0; y < box.size.height; ++y)
    std::fill_n(mask.at(box.top + y, box.left), box.size.width, label);
  return mask;
}

AugmentOptions small_patches(double rare_crops) {
  return {.pipeline = Pipeline::patches,
          .crop = {12, 12},
          .scale = {{40, 60}, 0.75, 1.33},
          .rare_crops = rare_crops};
}

TEST_CASE("patches: labels stay on their pixels, at the frame's scale") {
  Sample sample{Image({200, 300}, 3), with_box(Mask({200, 300}), {50, 100, {100, 100}}, 1)};
  for (Index i = 0; i < std::ssize(sample.image.values); ++i)
    sample.image.values[i] = 255 * sample.mask.values[i / 3];
  AugmentOptions options = small_patches(0);
  options.crop = {100, 100};
  std::set<Index> widths;
  for (Index seed = 0; seed < 40; ++seed) {
    Random random{RandomKey(seed)};
    const Sample patch = train_transform(options)(sample, random);
    widths.insert(patch.image.size.width);
    CHECK(patch.padded_size == options.crop);
    Index misplaced = 0;
    for (Index i = 0; i < patch.mask.size.area(); ++i) {
      // A pixel whose centre lies on the edge is half bright, and either label fits it.
      const int value = patch.image.values[3 * i];
      misplaced += Index{patch.mask.values[i] == 1 ? value < 127 : value > 128};
    }
    CHECK(misplaced <= 8);  // The corners are rounded.
  }
  CHECK(*widths.begin() >= 45);
  CHECK(*widths.begin() < 52);
  CHECK(*widths.rbegin() > 70);
  CHECK(*widths.rbegin() <= 80);
}

TEST_CASE("patches: rare crops find a rare class, and the cache changes no sample") {
  const DataRoot root(3);
  for (int i = 0; i < 8; ++i) {
    const Mask halves = with_box(Mask({80, 120}), {0, 0, {40, 120}}, 1);
    root.add(detail::text("train/", i), i == 5 ? with_box(halves, {70, 8, {6, 6}}, 2) : halves);
  }
  const auto showing_it = [&](double rare_crops) {
    const detail::PatchSampler cached(root.open(), small_patches(rare_crops), 1U << 20U);
    const detail::PatchSampler uncached(root.open(), small_patches(rare_crops), 0);
    Index count = 0;
    for (Index draw = 0; draw < 100; ++draw) {
      Random random{RandomKey(draw)};
      Random twin = random;
      const Mask mask = cached(draw, random).mask;
      CHECK(mask.values == uncached(draw, twin).mask.values);
      count += Index{std::ranges::count(mask.values, 2) > 0};
    }
    return count;
  };
  CHECK(showing_it(0) <= 3);
  // Of the draws by class, it gets 22.4 parts in 25.2.
  CHECK(showing_it(0.5) > 33);
  CHECK(showing_it(0.5) < 57);
  CHECK(showing_it(1) > 78);
}

TEST_CASE("a label profile has the objects' width at the median size, and where they lie") {
  const DataRoot root(3);
  const auto profile_of = [&](const Mask& mask) {
    for (int i = 0; i < 4; ++i) root.add(detail::text("train/", i), mask);
    root.add("train/large", resize(mask, {2 * mask.size.height, 2 * mask.size.width}));
    DataOptions options = root.options;
    options.cache_dir /= detail::text(std::ranges::count(mask.values, 0));
    return detail::label_profile(open_dataset(options, "train"));
  };
  const Mask empty({20, 40});
  const auto stripe = profile_of(with_box(empty, {0, 18, {20, 4}}, 1));
  CHECK(stripe.object_width.value() == doctest::Approx(4));
  CHECK(stripe.layering == doctest::Approx(0));
  CHECK_FALSE(stripe.has_sides);

  const Mask with_a_slip = with_box(with_box(empty, {0, 18, {20, 4}}, 1), {3, 3, {1, 1}}, 2);
  CHECK(profile_of(with_a_slip).object_width.value() == doctest::Approx(4));

  const auto pair = profile_of(with_box(with_box(empty, {0, 4, {20, 2}}, 1), {0, 30, {20, 6}}, 2));
  CHECK(pair.object_width.value() == doctest::Approx(3));  // The harmonic mean of 2 and 6.
  CHECK(pair.has_sides);

  CHECK(profile_of(with_box(empty, {0, 0, {10, 40}}, 1)).layering == doctest::Approx(1));
  CHECK_FALSE(profile_of(empty).object_width.has_value());
}

}  // namespace
}  // namespace encoding::testing
