#pragma once

// Which tensors of a file that Encoding wrote are the network's.

#include <string_view>

#include "encoding/io/weights.hpp"

namespace encoding::detail {

/// Metadata that only a checkpoint has: where its run stands.
inline constexpr const char* run_key = "encoding.run";
/// Begins the names of the optimiser's tensors in a checkpoint.
inline constexpr std::string_view optimizer_prefix = "optimizer.";

/// Drops a checkpoint's optimiser, and the batch counters that an export adds for PyTorch.
inline void keep_network_tensors(Weights& weights) {
  const bool is_checkpoint = weights.metadata.contains(run_key);
  std::erase_if(weights.state, [&](const NamedArray& array) {
    return has_leaf(array.name, batch_counter) ||
           (is_checkpoint && array.name.starts_with(optimizer_prefix));
  });
}

}  // namespace encoding::detail
