#include "encoding/data/loader.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <atomic>
#include <memory>
#include <set>
#include <stdexcept>
#include <vector>

#include "encoding/data/augmentation.hpp"

using namespace encoding;

namespace {

/// Noise of differing sizes, whose first label is the sample's position.
struct NoiseSet {
  Index count = 13;

  [[nodiscard]] Index size() const { return count; }
  [[nodiscard]] static Sample load(Index index) {
    const Size size{5 + index % 4, 9 - index % 3};
    Sample sample{Image(size, 3), Mask(size, 1, static_cast<std::uint16_t>(index)),
                  std::to_string(index)};
    Random random{RandomKey(index)};
    for (auto& value : sample.image.values) value = random.integer(0, 255);
    return sample;
  }
};

std::vector<Batch> noise_batches(const LoaderOptions& options) {
  const std::vector<int> shifts{3};
  const auto capturing = [shifts, augment = train_transform({.crop = {6, 7}, .base_size = 8})](
                             Sample sample, Random& random) {
    sample.image.values[0] += shifts[0];
    return augment(std::move(sample), random);
  };
  std::vector<Batch> batches;
  for (Batch& batch : training_batches(NoiseSet{}, capturing, options)) batches.push_back(batch);
  return batches;
}

template <class T>
std::vector<T> over_all(const std::vector<Batch>& batches, std::vector<T> Batch::* member) {
  std::vector<T> all;
  for (const Batch& batch : batches) {
    all.insert(all.end(), (batch.*member).begin(), (batch.*member).end());
  }
  return all;
}

}  // namespace

TEST_CASE("loader: a capturing lambda gives the same batches with 0 and 4 workers") {
  const auto alone = noise_batches({.batch_size = 4, .workers = 0, .epochs = 3});
  const auto threaded = noise_batches({.batch_size = 4, .workers = 4, .epochs = 3});
  REQUIRE(alone.size() == 9);
  CHECK(alone[8].shape == Shape{4, 6, 7, 3});
  CHECK(alone[8].step == 8);
  CHECK(alone[8].epoch == 2);
  CHECK(over_all(alone, &Batch::images) == over_all(threaded, &Batch::images));
  CHECK(over_all(alone, &Batch::labels) == over_all(threaded, &Batch::labels));
}

TEST_CASE("loader: an epoch repeats no sample, and epochs and seeds differ") {
  const auto batches = noise_batches({.batch_size = 12, .epochs = 2});
  CHECK(std::set(batches[0].indices.begin(), batches[0].indices.end()).size() == 12);
  CHECK(batches[0].indices != batches[1].indices);
  CHECK(batches[0].indices != noise_batches({.batch_size = 12, .seed = 2})[0].indices);
}

TEST_CASE("loader: three ranks take consecutive slices of one rank's batch") {
  const auto whole = noise_batches({.batch_size = 6, .epochs = 2});
  std::vector<Batch> slices(3 * whole.size());
  for (Index rank = 0; rank < 3; ++rank) {
    for (const Batch& batch :
         noise_batches({.batch_size = 2, .rank = rank, .ranks = 3, .epochs = 2})) {
      slices.at(batch.step * 3 + rank) = batch;
    }
  }
  CHECK(over_all(whole, &Batch::indices) == over_all(slices, &Batch::indices));
  CHECK(over_all(whole, &Batch::images) == over_all(slices, &Batch::images));
}

TEST_CASE("loader: starting at a step continues the unbroken run") {
  auto unbroken = noise_batches({.batch_size = 3, .epochs = 3});
  unbroken.erase(unbroken.begin(), unbroken.begin() + 6);
  const auto resumed = noise_batches({.batch_size = 3, .epochs = 3, .first_step = 6});
  CHECK(over_all(unbroken, &Batch::images) == over_all(resumed, &Batch::images));
  CHECK(noise_batches({.batch_size = 3, .epochs = 3, .first_step = 99}).empty());
}

TEST_CASE("loader: a global batch larger than the set is refused") {
  CHECK_THROWS_WITH_AS(noise_batches({.batch_size = 7, .ranks = 2}),
                       doctest::Contains("`batch_size`"), InputError);
  CHECK(steps_per_epoch(9, {.batch_size = 4}) == 2);
}

TEST_CASE("loader: evaluation gives each sample to one rank") {
  for (const Index ranks : {1, 2, 3, 8}) {
    std::vector<Index> seen;
    for (Index rank = 0; rank < ranks; ++rank) {
      for (const Batch& batch : evaluation_batches(
               NoiseSet{5}, compose(), {.batch_size = 2, .rank = rank, .ranks = ranks})) {
        CHECK(batch.labels[0] == batch.indices[0]);
        seen.insert(seen.end(), batch.indices.begin(), batch.indices.end());
      }
    }
    std::ranges::sort(seen);
    CHECK(seen == std::vector<Index>{0, 1, 2, 3, 4});
  }
}

TEST_CASE("batch: values are normalised, and padding is zero and ignored") {
  std::vector<Sample> samples{{Image({1, 1}, 3, 255), Mask({1, 1}, 1, 2)},
                              {Image({1, 2}, 3, 0), Mask({1, 2}, 1, ignored)}};
  samples[1].mask.values[0] = 1;
  const Batch batch = make_batch(samples);
  CHECK(batch.labels == std::vector{2, -1, 1, -1});
  CHECK(batch.images[1] == doctest::Approx((1 - 0.456) / 0.224));
  CHECK(batch.images[3] == 0);
  CHECK(batch.images[11] == doctest::Approx(-0.406 / 0.225));
  CHECK_THROWS_AS(make_batch(samples, Normalization::imagenet(4)), InputError);
  samples[0].mask = Mask({2, 2});
  CHECK_THROWS_AS(make_batch(samples), InputError);
}

TEST_CASE("prefetcher: an error comes in its turn and ends the sequence") {
  for (const Index workers : {0, 3}) {
    const auto make = [](Index i) { return i == 2 ? throw std::range_error("two") : i; };
    Prefetcher<Index> items(make, {.end = 100, .workers = workers});
    CHECK(items.next() == 0);
    CHECK(items.next() == 1);
    CHECK_THROWS_WITH_AS(items.next(), "two", std::range_error);
    CHECK_FALSE(items.next());
  }
}

TEST_CASE("prefetcher: it stays a bounded way ahead, and can be left at any point") {
  for (Index taken = 0; taken < 20; ++taken) {
    std::atomic<Index> made = 0;
    {
      const auto make = [&](Index i) { return ++made, std::make_unique<Index>(i); };
      Prefetcher<std::unique_ptr<Index>> items(make, {.end = 1'000'000'000, .workers = 3});
      for (Index i = 0; i < taken; ++i) CHECK(*items.next().value_or(nullptr) == i);
      while (made < taken + 4) std::this_thread::yield();
    }
    CHECK(made == taken + 4);
  }
}
