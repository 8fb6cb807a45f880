#pragma once

#include <cstdint>
#include <utility>

#include "encoding/backend/cuda/runtime.hpp"

namespace encoding::detail::gpu {

enum class Lane : std::uint8_t { main, side };

/// Which stream a launch goes to, and whether it must first wait for the other one.
enum class Place : std::uint8_t {
  main,
  joined,     ///< on the main queue, after all side work
  side,       ///< after the side call before it
  first_side  ///< after all main work; the main queue also outwaits earlier side work
};

/// A main queue, and a side queue for work that fills the gaps in it.
class Queues {
 public:
  [[nodiscard]] cudaStream_t main() const { return main_.get(); }
  [[nodiscard]] cudaStream_t side() const { return side_.get(); }

  /// The queue for a call, with the waits that its place needs.
  cudaStream_t take(Place place) {
    if (place == Place::joined || place == Place::first_side) join();
    if (place == Place::main || place == Place::joined) return main();
    if (!std::exchange(forked_, true)) order(main(), side());
    return side();
  }
  void join() {
    if (std::exchange(forked_, false)) order(side(), main());
  }
  /// After a capture that failed, whose work will never run.
  void forget_side() { forked_ = false; }

 private:
  void order(cudaStream_t earlier, cudaStream_t later) const {
    event_.record(earlier);
    event_.hold_back(later);
  }

  Owned<cudaStream_t, cudaStreamDestroy> main_ = make_queue();
  Owned<cudaStream_t, cudaStreamDestroy> side_ = make_queue();
  Event event_;
  bool forked_ = false;
};

}  // namespace encoding::detail::gpu
