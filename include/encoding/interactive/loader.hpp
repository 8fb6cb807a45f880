#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>
#include <vector>

#include "encoding/data/loader.hpp"
#include "encoding/interactive/click_batch.hpp"
#include "encoding/interactive/click_sampler.hpp"

namespace encoding {

struct ClickLoaderOptions : LoaderOptions {
  ClickSampler sampler{};
  /// For each image, from 0 to 1, how well it is segmented already. With scores, training draws
  /// images with replacement, in proportion to (1 - score)^1.25.
  std::vector<double> scores{};
};

namespace detail {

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

/// Makes click batches. Given the running `sums` of the images' weights, each position is replaced
/// by a weighted draw.
template <Dataset Data, Transform Change>
auto click_batch_maker(Data data, Change transform, const ClickLoaderOptions& options,
                       std::vector<double> sums = {}) {
  auto parts =
      std::make_shared<const std::pair<Data, Change>>(std::move(data), std::move(transform));
  return [parts, sums = std::move(sums), sampler = options.sampler,
          normalization = options.normalization](std::vector<Index> indices,
                                                 const auto& generator_for) {
    std::vector<Sample> samples;
    std::vector<Clicks> clicks;
    for (Index& index : indices) {
      Random random = generator_for(index);
      if (!sums.empty()) {
        index = std::upper_bound(sums.begin(), sums.end() - 1, random.uniform(0, sums.back())) -
                sums.begin();
      }
      Sample sample = parts->second(parts->first.load(index), random);
      ClickTarget target = sampler(sample.mask, random);
      sample.mask = std::move(target.mask);
      samples.push_back(std::move(sample));
      clicks.push_back(std::move(target.clicks));
    }
    ClickBatch batch{make_batch(samples, normalization), pack_clicks(clicks, sampler.max_clicks)};
    batch.indices = std::move(indices);
    return batch;
  };
}

}  // namespace detail

/// As `training_batches`, from masks of object ids: each sample gets a target and its clicks.
template <Dataset Data, Transform Change>
Prefetcher<ClickBatch> click_training_batches(Data data, Change transform,
                                              const ClickLoaderOptions& options) {
  const Index samples = data.size();
  return detail::shuffled_batches<ClickBatch>(
      samples, options,
      detail::click_batch_maker(std::move(data), std::move(transform), options,
                                detail::summed_draw_weights(options.scores, samples)));
}

/// As `evaluation_batches`, with the same crops and clicks each time.
template <Dataset Data, Transform Change>
Prefetcher<ClickBatch> click_evaluation_batches(Data data, Change transform,
                                                const ClickLoaderOptions& options) {
  const Index samples = data.size();
  return detail::ordered_batches<ClickBatch>(
      samples, options, detail::click_batch_maker(std::move(data), std::move(transform), options));
}

}  // namespace encoding
