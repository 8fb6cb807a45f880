#pragma once

// From a weights file into a network, on every rank.

#include <malloc.h>
#include <algorithm>
#include <iomanip>
#include <numeric>
#include <string>
#include <string_view>

#include "encoding/train/network.hpp"
#include "encoding/train/weights_source.hpp"

namespace encoding::detail {

/// Loads what fits by name and shape, and resets the rest. `required` begins the names that must.
inline WeightMatch load_matching(Network& network, const Parameters& parameters,
                                 const WeightsSource& source, const Rank& rank,
                                 std::string_view required) {
  double sum = 0;
  for (const NamedArray& array : source.state) {
    if (rank.ranks > 1) sum = std::accumulate(array.values.begin(), array.values.end(), sum);
  }
  rank.agree("their weights", text("the sum ", std::setprecision(17), sum));
  try {
    WeightMatch match = match_weights(parameters, source.state, required);
    network.load(match.loaded, source.state);
    Parameters fresh = network.parameters();
    std::erase_if(fresh, [&](const NamedParameter& entry) {
      return std::ranges::count(match.loaded, entry.name, &NamedParameter::name) > 0;
    });
    network.reset(fresh);
    return match;
  } catch (const InputError& error) {
    const Architecture& wanted = network.architecture();
    const std::string found = infer_backbone(source.state).value_or(wanted.backbone);
    refuse(source.file.string(), " is not for ", wanted.description,
           found != wanted.backbone ? ", but has the tensors of `backbone = " + found + '`' : "",
           "; ", error.what());
  }
}

/// Loads all tensors, and refuses weights that have more or fewer.
inline void load_exactly(Network& network, const WeightsSource& source, const Rank& rank) {
  load_matching(network, network.parameters(), source, rank, "");
}

/// Loads the whole backbone and whatever else fits, and says what did not.
inline void load_what_fits(Network& network, const WeightsSource& source, const Rank& rank) {
  const std::string& prefix = network.architecture().backbone_prefix;
  const WeightMatch done = load_matching(network, network.parameters(), source, rank, prefix);
  rank.say(text("loaded ", done.loaded.size(), " tensors from ", source.file.string()));
  require(!done.loaded.empty(), "no tensor of ", source.file.string(), " fits ",
          network.architecture().description, "; give weights of that network");
  if (!done.fresh.empty()) rank.say("  left fresh: " + listed(done.fresh, 6));
  if (!done.skipped.empty()) rank.say("  skipped: " + listed(done.skipped, 6));
}

/// Loads the whole backbone and nothing else.
inline void load_backbone(Network& network, const WeightsSource& source, const Rank& rank) {
  const std::string& prefix = network.architecture().backbone_prefix;
  Parameters backbone = network.parameters();
  std::erase_if(backbone,
                [&](const NamedParameter& entry) { return !entry.name.starts_with(prefix); });
  const WeightMatch done = load_matching(network, backbone, source, rank, prefix);
  rank.say(
      text("loaded the backbone's ", done.loaded.size(), " tensors from ", source.file.string()));
}

/// Frees the tensors once all ranks have loaded them.
inline void release_weights(WeightsSource& source, const Rank& rank) {
  rank_barrier(rank.host);
  if (rank.owns_weights) {
    source.state = StateDict();
    source.optimizer = StateDict();
#ifdef __GLIBC__
    ::malloc_trim(0);  // Tensors do not come from this heap, so its free pages would only idle.
#endif
  }
}

}  // namespace encoding::detail
