#pragma once

#include <cstdint>
#include <memory>
#include <new>
#include <string>
#include <utility>
#include <vector>

#include "encoding/data/batch.hpp"
#include "encoding/data/prefetcher.hpp"
#include "encoding/data/sampler.hpp"

namespace encoding {

/// Batches in order, made ahead by threads: call `next()`, or use it in a range-for.
using Loader = Prefetcher<Batch>;

struct LoaderOptions {
  Index batch_size = 1;  ///< On each rank.
  Index rank = 0;
  Index ranks = 1;
  Index workers = 2;  ///< With 0, the consumer makes each batch itself.
  std::uint64_t seed = 1;
  Index epochs = 1;      ///< Training only.
  Index first_step = 0;  ///< Training only: the steps already done, to resume after.
  Normalization normalization{};
};

/// How many batches an epoch has. Refuses a global batch that is larger than the set.
inline Index steps_per_epoch(Index samples, const LoaderOptions& options) {
  return Sampler(samples, {options.batch_size, options.rank, options.ranks}, 0).steps_per_epoch();
}

namespace detail {

template <class Work>
auto naming_sizes_if_too_large(const std::string& what, const Work& work) {
  try {
    return work();
  } catch (const std::bad_alloc&) {
    throw OutOfMemory(text("out of memory while preparing ", what,
                           "; lower `crop`, `base_size`, `batch_size` or `workers`"));
  }
}

inline Batch stacked(const std::vector<Sample>& samples, const std::vector<Index>& indices,
                     const Normalization& normalization) {
  Batch batch =
      naming_sizes_if_too_large("a batch", [&] { return make_batch(samples, normalization); });
  batch.indices = indices;
  return batch;
}

/// Turns positions into a batch. Copies share the data set and the transform, so neither needs to
/// be copyable.
template <Dataset Data, Transform Change>
auto batch_maker(Data data, Change transform, const Normalization& normalization) {
  auto parts =
      std::make_shared<const std::pair<Data, Change>>(std::move(data), std::move(transform));
  return [parts, normalization](const std::vector<Index>& indices, const auto& generator_for) {
    std::vector<Sample> samples;
    for (const Index index : indices) {
      Random random = generator_for(index);
      Sample sample = parts->first.load(index);
      const std::string name = sample.name;
      samples.push_back(naming_sizes_if_too_large(
          "the sample " + name, [&] { return parts->second(std::move(sample), random); }));
    }
    return stacked(samples, indices, normalization);
  };
}

/// Batches of any kind in the order of `training_batches`. `make(indices, generator_for)` makes
/// one.
template <class Item, class Make>
Prefetcher<Item> shuffled_batches(Index samples, const LoaderOptions& options, const Make& make) {
  const Sampler sampler(samples, {options.batch_size, options.rank, options.ranks}, options.seed);
  const auto at_step = [make, sampler](Index step) {
    Item batch = make(sampler.indices(step), [&](Index i) { return sampler.random(step, i); });
    batch.step = step;
    batch.epoch = sampler.epoch(step);
    return batch;
  };
  return {at_step,
          {options.first_step, options.epochs * sampler.steps_per_epoch(), options.workers}};
}

/// Batches of any kind in the order of `evaluation_batches`.
template <class Item, class Make>
Prefetcher<Item> ordered_batches(Index samples, const LoaderOptions& options, const Make& make) {
  require_share({options.batch_size, options.rank, options.ranks});
  const Index own = (samples + options.ranks - 1 - options.rank) / options.ranks;
  const auto at_step = [make, own, options](Index step) {
    std::vector<Index> indices;
    for (Index i = step * options.batch_size; i < min_of(own, (step + 1) * options.batch_size);
         ++i) {
      indices.push_back(i * options.ranks + options.rank);
    }
    const RandomKey key = RandomKey(options.seed).fork("evaluate");
    Item batch = make(indices, [&](Index i) { return Random(key.fork(i)); });
    batch.step = step;
    return batch;
  };
  return {at_step, {0, ceil_div(own, options.batch_size), options.workers}};
}

}  // namespace detail

/// Shuffled batches from `first_step` to the end of the last epoch. A global batch is the same
/// whatever the number of ranks and workers, and wherever the run began.
template <Dataset Data, Transform Change>
Loader training_batches(Data data, Change transform, const LoaderOptions& options) {
  const Index samples = data.size();
  return detail::shuffled_batches<Batch>(
      samples, options,
      detail::batch_maker(std::move(data), std::move(transform), options.normalization));
}

/// One pass in order. Rank r gets samples r, r + ranks, ..., so each goes to exactly one rank; the
/// last batch may be short, and a rank may get none. `compose()` as the transform keeps them whole.
template <Dataset Data, Transform Change>
Loader evaluation_batches(Data data, Change transform, const LoaderOptions& options) {
  const Index samples = data.size();
  return detail::ordered_batches<Batch>(
      samples, options,
      detail::batch_maker(std::move(data), std::move(transform), options.normalization));
}

}  // namespace encoding
