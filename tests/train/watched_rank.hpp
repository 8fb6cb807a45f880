#pragma once

#include <cstddef>
#include <functional>
#include <span>

#include "encoding/comm/thread_ranks.hpp"

namespace encoding::testing {

/// A thread rank that counts its collectives.
struct CountingRank {
  ThreadRank* ranks = nullptr;
  Index calls = 0;
  std::function<void()> on_call = [] {};

  [[nodiscard]] int rank() const { return ranks->rank(); }
  [[nodiscard]] int size() const { return ranks->size(); }
  void all_reduce(std::span<float> values) {
    count();
    ranks->all_reduce(values);
  }
  void all_gather(std::span<const std::byte> mine, std::span<std::byte> all) {
    count();
    ranks->all_gather(mine, all);
  }
  void count() {
    ++calls;
    on_call();
  }
};

/// Stands for a GPU's communicator: it counts the host's collectives apart, and is told of steps.
struct SteppingRank : CountingRank {
  CountingRank on_host{};
  std::function<void()> on_step = [] {};
  int open_scopes = 0;

  CountingRank& host() { return on_host; }
  void begin_step() {
    if (open_scopes++ == 0) on_step();
  }
  void end_step(bool /*completed*/) { --open_scopes; }
};

}  // namespace encoding::testing
