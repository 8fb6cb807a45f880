#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>
#include <utility>
#include <vector>

#include "encoding/data/loader.hpp"
#include "encoding/interactive/click_batch.hpp"
#include "encoding/interactive/click_sampler.hpp"

namespace encoding {

struct ClickLoaderOptions : LoaderOptions {
  ClickSampler sampler;
  /// For each image, from 0 to 1, how well it is segmented already. With scores, training draws
  /// images with replacement, in proportion to (1 - score)^1.25.
  std::vector<double> scores;
};

namespace detail {

/// A sample's position, and the chance for its transform and its clicks.
using ClickDraw = std::pair<Index, Random>;

template <Dataset Data, Transform Change>
auto click_batch_maker(Data data, Change transform, const ClickLoaderOptions& options) {
  auto parts =
      std::make_shared<const std::pair<Data, Change>>(std::move(data), std::move(transform));
  return [parts, sampler = options.sampler,
          normalization = options.normalization](const std::vector<ClickDraw>& draws) {
    std::vector<Sample> samples;
    std::vector<Clicks> clicks;
    for (auto [index, random] : draws) {
      Sample sample = parts->second(parts->first.load(index), random);
      ClickTarget target = sampler(sample.mask, random);
      sample.mask = std::move(target.mask);
      samples.push_back(std::move(sample));
      clicks.push_back(std::move(target.clicks));
    }
    ClickBatch batch{make_batch(samples, normalization), pack_clicks(clicks, sampler.max_clicks)};
    for (const ClickDraw& draw : draws) batch.indices.push_back(draw.first);
    return batch;
  };
}

inline std::vector<double> summed_draw_weights(std::vector<double> scores, Index samples) {
  if (scores.empty()) return scores;
  require(std::ssize(scores) == samples, "there are ", scores.size(), " scores for ", samples,
          " images");
  double sum = 0;
  for (double& score : scores) {
    require(score >= 0 && score <= 1, "the score ", score, " is not from 0 to 1");
    score = sum += std::pow(1 - score, 1.25);
  }
  require(sum > 0, "every score is 1, so no image would be drawn");
  return scores;
}

}  // namespace detail

/// As `training_batches`, from masks of object ids: each sample gets a target and its clicks.
template <Dataset Data, Transform Change>
Prefetcher<ClickBatch> click_training_batches(Data data, Change transform,
                                              const ClickLoaderOptions& options) {
  const Sampler sampler(data.size(), {options.batch_size, options.rank, options.ranks},
                        options.seed);
  const std::vector<double> sums = detail::summed_draw_weights(options.scores, data.size());
  const auto make = detail::click_batch_maker(std::move(data), std::move(transform), options);
  const auto at_step = [make, sampler, sums](Index step) {
    std::vector<detail::ClickDraw> draws;
    for (Index index : sampler.indices(step)) {
      Random random = sampler.random(step, index);
      if (!sums.empty()) {
        index = std::upper_bound(sums.begin(), sums.end() - 1, random.uniform(0, sums.back())) -
                sums.begin();
      }
      draws.emplace_back(index, random);
    }
    ClickBatch batch = make(draws);
    batch.step = step;
    batch.epoch = sampler.epoch(step);
    return batch;
  };
  return {at_step,
          {options.first_step, options.epochs * sampler.steps_per_epoch(), options.workers}};
}

/// One pass in order, an image to a batch, with the same crops and clicks each time. Rank r gets
/// samples r, r + ranks, and so on.
template <Dataset Data, Transform Change>
Prefetcher<ClickBatch> click_evaluation_batches(Data data, Change transform,
                                                const ClickLoaderOptions& options) {
  detail::require_share({1, options.rank, options.ranks});
  const Index own = ceil_div(greater<Index>(data.size() - options.rank, 0), options.ranks);
  const auto make = detail::click_batch_maker(std::move(data), std::move(transform), options);
  const auto at_step = [make, rank = options.rank, ranks = options.ranks,
                        key = RandomKey(options.seed).fork("evaluate")](Index step) {
    const Index index = step * ranks + rank;
    return make({{index, Random(key.fork(index))}});
  };
  return {at_step, {0, own, options.workers}};
}

}  // namespace encoding
