// The losses beyond the plain cross-entropy.

#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "encoding/train/segmentation_loss.hpp"
#include "support/labels.hpp"
#include "support/operation.hpp"
#include "support/reference.hpp"

namespace encoding::testing {
namespace {

struct LossCase {
  Shape coarse;
  Size size;
  std::vector<std::int32_t> labels = random_labels(coarse.with_size(size));
  Array weights = random_array({.channels = coarse.channels}, 2, 1, 0.25F);

  /// `plain` takes the upsampled probabilities.
  void check(
      const std::function<Variable(TestTape&, const Logits&, const Labels&, const Tensor&)>& loss,
      const std::function<double(const Array&)>& plain) const {
    INFO(coarse, " to ", size);
    check_operation({{random_array(coarse, 1, 0, 2)},
                     [&](TestTape& tape, const Variables& v) {
                       TestContext& context = tape.context();
                       const Labels truth(context, coarse.with_size(size), labels, coarse.channels);
                       return loss(tape, {v[0], size, false}, truth, upload(context, weights));
                     },
                     [&](const Arrays& a) {
                       return Array{
                           {}, {plain(reference::softmax(reference::resize(a[0], size, false)))}};
                     }});
  }
};

double plain_pixel_losses(const LossCase& of, const Array& p, const CrossEntropyOptions& options) {
  const Index classes = p.shape.channels;
  std::vector<std::pair<double, double>> pixels;  // each one's place in OHEM's order, and its loss
  double total = 0;
  for (Index i = 0; i < p.shape.rows(); ++i) {
    const Index label = of.labels[i];
    if (label < 0) continue;
    const double own = p[i * classes + label];
    double loss = -(1 - options.label_smoothing) * std::log(own);
    for (Index c = 0; c < classes; ++c) {
      loss -= options.label_smoothing * std::log(p[i * classes + c]) / static_cast<double>(classes);
    }
    loss *= of.weights[label] * std::pow(1 - own, options.focal_gamma);
    pixels.emplace_back(options.ohem_threshold > 0 ? own : -loss, loss);
    total += of.weights[label];
  }
  std::ranges::sort(pixels);
  const Index kept = options.ohem_min_kept * p.shape.batch;
  const double limit = std::max<double>(options.ohem_threshold,
                                        pixels[std::min(kept, std::ssize(pixels) - 1)].first);
  double sum = 0;
  for (Index i = 0; i < std::ssize(pixels); ++i) {
    const bool hard = options.ohem_threshold > 0 ? pixels[i].first < limit : i < kept;
    if (kept == 0 || hard) sum += pixels[i].second;
  }
  return sum / (options.mean_over_all_pixels ? static_cast<double>(p.shape.rows()) : total);
}

TEST_CASE("focal loss, label smoothing and OHEM match their references") {
  const std::vector<CrossEntropyOptions> variants{
      {.focal_gamma = 2},
      {.focal_gamma = 0.5F},
      {.label_smoothing = 0.25F},
      {.mean_over_all_pixels = true},
      {.ohem_min_kept = 3, .ohem_threshold = 0.1F},
      {.ohem_min_kept = 9, .ohem_threshold = 1e-4F},
      {.ohem_min_kept = 1000, .ohem_threshold = 1e-4F},
      {.ohem_min_kept = 7, .ohem_threshold = 0},
  };
  const LossCase of{{2, 3, 4, 19}, {5, 7}};
  for (const CrossEntropyOptions& variant : variants) {
    INFO("variant ", &variant - variants.data());
    of.check(
        [&](TestTape& tape, const Logits& logits, const Labels& labels, const Tensor& weights) {
          return cross_entropy(tape, logits, labels, variant, weights);
        },
        [&](const Array& p) { return plain_pixel_losses(of, p, variant); });
  }
}

/// A class's probability, and whether it is the label, at each labelled pixel of an image.
using Region = std::vector<std::pair<double, bool>>;

/// The mean over the images of the weighted mean over the classes.
double plain_region_mean(const LossCase& of, const Array& p, bool present_only,
                         const std::function<double(const Region&)>& loss) {
  const Index area = of.size.area();
  double sum = 0;
  for (Index n = 0; n < p.shape.batch; ++n) {
    double own = 0;
    double total = 0;
    for (Index c = 0; c < p.shape.channels; ++c) {
      Region region;
      for (Index i = n * area; i < (n + 1) * area; ++i) {
        if (of.labels[i] >= 0) region.emplace_back(p[i * p.shape.channels + c], of.labels[i] == c);
      }
      if (present_only && std::ranges::none_of(region, &Region::value_type::second)) continue;
      own += of.weights[c] * loss(region);
      total += of.weights[c];
    }
    if (total > 0) sum += own / total;
  }
  return sum / static_cast<double>(p.shape.batch);
}

double plain_dice(const Region& region) {
  double overlap = 0;
  double sizes = 0;
  for (const auto& [p, inside] : region) {
    overlap += inside ? p : 0;
    sizes += p + (inside ? 1 : 0);
  }
  return 1 - (2 * overlap + 1) / (sizes + 1);
}

double plain_lovasz(Region region) {
  for (auto& [p, inside] : region) p = inside ? 1 - p : p;
  std::ranges::sort(region, std::greater());
  auto overlap = static_cast<double>(std::ranges::count_if(region, &Region::value_type::second));
  double joined = overlap;
  double loss = 0;
  for (const auto& [error, inside] : region) {
    const double before = overlap / joined;
    (inside ? overlap : joined) += inside ? -1 : 1;
    loss += error * (before - overlap / joined);
  }
  return loss;
}

TEST_CASE("the Dice and Lovasz losses match their references") {
  std::vector<LossCase> cases{{{3, 3, 4, 3}, {5, 7}},
                              {{1, 3, 3, 37}, {4, 5}},
                              {{1, 33, 41, 2}, {33, 41}},
                              {{2, 2, 3, 19}, {2, 3}}};
  std::fill_n(cases[0].labels.begin(), 35, -1);
  for (const LossCase& of : cases) {
    of.check(dice_loss<TestBackend>,
             [&](const Array& p) { return plain_region_mean(of, p, false, plain_dice); });
    of.check(lovasz_loss<TestBackend>,
             [&](const Array& p) { return plain_region_mean(of, p, true, plain_lovasz); });
  }
}

TEST_CASE("presence_loss matches its reference, and does not saturate") {
  const LossCase of{{2, 1, 1, 19}, {3, 5}};
  Array logits = random_array(of.coarse, 1, 0, 3);
  logits[0] = 200;
  logits[1] = -200;
  check_operation(
      {{logits},
       [&](TestTape& tape, const Variables& v) {
         TestContext& context = tape.context();
         return presence_loss(tape, v[0], {context, {2, 3, 5, 1}, of.labels, 19},
                              upload(context, of.weights));
       },
       [&](const Arrays& a) {
         double sum = 0;
         for_elements(of.coarse, [&](Index n, Index, Index, Index c) {
           const bool present = std::ranges::count(std::span(of.labels).subspan(15 * n, 15), c) > 0;
           sum += of.weights[c] * std::log1p(std::exp((present ? -1 : 1) * a[0](n, 0, 0, c)));
         });
         return Array{{}, {sum / 38}};
       }});
}

TEST_CASE("segmentation_loss is the weighted sum of its terms, on any number of ranks") {
  const LossCase of{{3, 2, 3, 5}, {4, 5}};
  const Arrays outputs{random_array(of.coarse, 1), random_array(of.coarse, 2),
                       random_array({3, 1, 1, 5}, 3)};
  const SegmentationLossOptions options{.aux_weight = 0.4F,
                                        .se_weight = 0.3F,
                                        .cross_entropy_weight = 0.5F,
                                        .dice_weight = 2,
                                        .lovasz_weight = 3,
                                        .cross_entropy = {.focal_gamma = 2}};
  // The loss, then the outputs' gradients.
  const auto pass = [&](TestContext& context, CommunicatorRef world, Index first, Index count) {
    TestTape tape(context, world);
    Variables v;
    for (const Array& output : outputs) {
      v.push_back(tape.watch(upload(context, images_of(output, first, count))));
    }
    const Labels labels(context, {count, 4, 5, 1},
                        std::span(of.labels).subspan(20 * first, 20 * count), 5);
    const Gradients gradients =
        tape.gradients(segmentation_loss(tape, {{v[0], of.size}, {v[1], of.size}, v[2]}, labels,
                                         options, upload(context, of.weights)));
    Arrays results{download(context, gradients.loss())};
    for (const Variable& output : v) results.push_back(download(context, tape.gradient_of(output)));
    return results;
  };
  TestContext alone;
  const Arrays whole = pass(alone, {}, 0, 3);

  const auto head = [&](const Array& logits) {
    const Array p = reference::softmax(reference::resize(logits, of.size, true));
    return 0.5 * plain_pixel_losses(of, p, {.focal_gamma = 2}) +
           2 * plain_region_mean(of, p, false, plain_dice) +
           3 * plain_region_mean(of, p, true, plain_lovasz);
  };
  TestTape tape(alone);
  const Variable presence =
      presence_loss(tape, upload(alone, outputs[2]), {alone, {3, 4, 5, 1}, of.labels, 5},
                    upload(alone, of.weights));
  CHECK(whole[0][0] == doctest::Approx(head(outputs[0]) + 0.4 * head(outputs[1]) +
                                       0.3 * download(alone, presence.value())[0]));

  std::array<Arrays, 2> shares;
  on_ranks(2, [&](TestContext& context, CommunicatorRef world) {
    shares.at(world.rank()) = pass(context, world, world.rank(), world.rank() + 1);
  });
  for (const Index rank : {0, 1}) {
    CHECK(largest_error(shares.at(rank)[0], whole[0]) <= 1e-6);
    for (std::size_t i = 1; i < whole.size(); ++i) {
      CHECK(largest_error(shares.at(rank)[i], images_of(whole[i], rank, rank + 1)) <= 1e-6);
    }
  }
}

TEST_CASE("every loss is zero where nothing is labelled, and options out of range are refused") {
  TestContext context;
  const Labels none(context, {1, 2, 2, 1}, std::vector<std::int32_t>(4, -1), 3);
  const auto loss = [&](const SegmentationLossOptions& options) {
    TestTape tape(context);
    const Variable logits = tape.watch(upload(context, random_array({1, 2, 2, 3}, 1)));
    const Gradients gradients =
        tape.gradients(segmentation_loss(tape, {.main = {logits, {2, 2}}}, none, options));
    CHECK(context.download(tape.gradient_of(logits)) == std::vector<float>(12));
    return download(context, gradients.loss())[0];
  };
  CHECK(loss({.dice_weight = 1,
              .lovasz_weight = 1,
              .cross_entropy = {.focal_gamma = 2, .ohem_min_kept = 2}}) == 0);
  CHECK_THROWS_AS(loss({.cross_entropy_weight = 0}), InputError);
  CHECK_THROWS_AS(loss({.cross_entropy = {.label_smoothing = 2}}), InputError);
  CHECK_THROWS_AS(loss({.cross_entropy = {.focal_gamma = 2, .label_smoothing = 0.1F}}), InputError);
}

}  // namespace
}  // namespace encoding::testing
