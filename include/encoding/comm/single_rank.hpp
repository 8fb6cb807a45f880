#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

#include "encoding/comm/call.hpp"

namespace encoding {

/// The communicator of a run with one rank.
class SingleRank {
 public:
  [[nodiscard]] static int rank() { return 0; }
  [[nodiscard]] static int size() { return 1; }
  static void all_reduce(std::span<float> /*values*/) {}
  static void all_gather(std::span<const std::byte> mine, std::span<std::byte> all) {
    detail::require_room_to_gather(mine.size(), all.size(), 1);
    std::ranges::copy(mine, all.begin());
  }
};

}  // namespace encoding
