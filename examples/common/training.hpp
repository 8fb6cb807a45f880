#pragma once

// One rank's part in a planned run.

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "common/run_plan.hpp"
#include "encoding/data/loader.hpp"

namespace program {

/// What differs between the programs' runs.
struct TrainingHooks {
  /// Gives the network its next batch, passing over any of an earlier epoch, and returns the
  /// samples' names.
  std::function<std::vector<std::string>(Index epoch)> feed;
  /// The same on all ranks; none if `StopSignal::received` cut it short.
  std::function<std::optional<Validation>()> validate;
  std::string memory_advice = "lower --batch-size (--accumulate makes up for it) or --crop-size";
};

/// A `feed` from any loader whose batches have an `epoch` and `names`, to `network.feed`.
template <class Batches, class Fed>
auto feeder(Batches& batches, Fed& network) {
  return [&batches, &network](Index epoch) {
    auto batch = batches.next().value();
    while (batch.epoch < epoch) batch = batches.next().value();  // Too few were left for a step.
    network.feed(batch);
    return batch.names;
  };
}

/// Checks that the ranks have one plan, and says it. It comes before the calls below.
void announce(const RunPlan& plan, const Rank& rank);
/// The rank's share of the run's batches, from the plan's first step on.
LoaderOptions training_share(const RunPlan& plan, const TrainingOptions& options, const Rank& rank,
                             const Normalization& normalization = {});
/// Gives the network its first weights, trains it, and reports how the run ended.
void run_plan(RunPlan& plan, const TrainingOptions& options, const Rank& rank, Network& network,
              const TrainingHooks& hooks);

}  // namespace program
