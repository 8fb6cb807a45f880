#pragma once

#include <array>
#include <cstdlib>
#include <sstream>
#include <string>
#include <string_view>

#include "encoding/core/error.hpp"

namespace encoding::detail {

/// Ways to run a GPU's step, which bench/gpu.sh times with and without each. They change results
/// only by rounding. One that is off has an unknown speed, or could hang, until a GPU has passed
/// it.
struct Switches {
  bool space_to_batch = false;  ///< widely dilated convolutions run on small interleaved grids
  bool fused_gates = true;      ///< split attention's gate is a few kernels of our own
  /// A norm writes a convolution's two groups as dense tensors. It needs `norm_in_attention`.
  bool dense_groups = false;
  bool bucket_casts = true;  ///< bf16 weights and their gradients convert a bucket at a time
  /// The optimiser writes the bf16 weights, which then stay in memory. It needs `bucket_casts`.
  bool kept_bf16_weights = false;
  bool norm_in_attention = true;      ///< split attention applies the norm before it
  bool one_launch_sums = true;        ///< the last block of a sum adds up the blocks' pieces
  bool overlapped_buckets = false;    ///< NCCL sums gradients on a stream of its own
  bool captured_collectives = false;  ///< a step's graph holds its collectives
  bool cudnn_attention = false;       ///< attention's forward pass in bf16 is cuDNN's fused kernel
};

struct NamedSwitch {
  using Member = bool Switches::*;

  std::string_view name;
  Member value;
};

inline constexpr std::array<NamedSwitch, 10> named_switches{
    {{"space_to_batch", &Switches::space_to_batch},
     {"fused_gates", &Switches::fused_gates},
     {"dense_groups", &Switches::dense_groups},
     {"bucket_casts", &Switches::bucket_casts},
     {"kept_bf16_weights", &Switches::kept_bf16_weights},
     {"norm_in_attention", &Switches::norm_in_attention},
     {"one_launch_sums", &Switches::one_launch_sums},
     {"overlapped_buckets", &Switches::overlapped_buckets},
     {"captured_collectives", &Switches::captured_collectives},
     {"cudnn_attention", &Switches::cudnn_attention}}};

/// The defaults with changes such as "space_to_batch=1,fused_gates=0". "all" names every switch.
inline Switches parse_switches(const std::string& changes) {
  Switches switches;
  std::istringstream list(changes);
  for (std::string change; std::getline(list >> std::ws, change, ',');) {
    const std::string name = change.substr(0, change.find('='));
    bool is_known = false;
    std::string names;
    for (const NamedSwitch& one : named_switches) {
      names += text(one.name, ", ");
      if (name != one.name && name != "all") continue;
      switches.*one.value = change == name + "=1";
      is_known = switches.*one.value || change == name + "=0";
    }
    require(is_known, "ENCODING_CUDA_SWITCHES has '", change,
            "'; write NAME=1 or NAME=0, with commas between them, where NAME is one of ", names,
            "all");
  }
  return switches;
}

inline Switches switches_from_environment() {
  const char* const changes = std::getenv("ENCODING_CUDA_SWITCHES");
  return parse_switches(changes != nullptr ? changes : "");
}

}  // namespace encoding::detail
