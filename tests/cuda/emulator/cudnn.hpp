#pragma once

#include <cstdint>

namespace emulator {

/// What tests may change of the emulated cuDNN.
struct Engines {
  std::int64_t tensor_core_workspace = 1000;  ///< bytes; the other engines take 1000
  bool only_fallbacks = false;                ///< heuristic modes A and B list nothing
  bool attention = true;                      ///< whether fused attention has an engine
};
inline Engines engines;

}  // namespace emulator
