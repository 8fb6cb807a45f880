#pragma once

// What thread ranks and MPI ranks share, so that they refuse the same and sum to the same bits.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <ostream>
#include <span>
#include <string>

#include "encoding/core/error.hpp"

namespace encoding::detail {

/// What a rank has come to a meeting for. Ranks compare their calls before any data moves.
struct Call {
  enum class Kind : std::uint8_t {
    all_reduce,
    start_all_reduce,
    finish_all_reduces,
    all_gather,
    finish,
    fail
  };
  Kind kind = Kind::finish;
  std::size_t bytes = 0;

  friend bool operator==(const Call&, const Call&) = default;
};

inline std::ostream& operator<<(std::ostream& stream, const Call& call) {
  if (call.kind == Call::Kind::all_reduce) {
    return stream << "called all_reduce on " << call.bytes / sizeof(float) << " values";
  }
  if (call.kind == Call::Kind::start_all_reduce) {
    return stream << "called start_all_reduce on " << call.bytes / sizeof(float) << " values";
  }
  if (call.kind == Call::Kind::finish_all_reduces) return stream << "called finish_all_reduces";
  if (call.kind == Call::Kind::all_gather) {
    return stream << "called all_gather on " << call.bytes << " bytes";
  }
  return stream << "has returned";
}

/// How the ranks' calls differ, or nothing if they agree.
inline std::string disagreement(std::span<const Call> calls) {
  for (std::size_t rank = 1; rank < calls.size(); ++rank) {
    if (calls[rank] != calls[0]) {
      return text("the ranks are out of step: rank 0 ", calls[0], ", but rank ", rank, ' ',
                  calls[rank]);
    }
  }
  return {};
}

inline void require_room_to_gather(std::size_t mine, std::size_t all, std::size_t ranks) {
  require(all == mine * ranks, "all_gather: ", ranks, " ranks of ", mine,
          " bytes need a buffer of ", mine * ranks, " bytes, not ", all);
}

/// The part of an all_reduce that one rank sums for all.
struct Portion {
  std::size_t begin = 0;
  std::size_t count = 0;

  static Portion of(std::size_t rank, std::size_t ranks, std::size_t values) {
    const std::size_t first = values * rank / ranks;
    return {first, values * (rank + 1) / ranks - first};
  }
};

/// Adds a portion of the terms from first to last, and stores it in each of the sums, which may be
/// among the terms.
inline void sum_in_order(std::span<float* const> terms, Portion portion,
                         std::span<float* const> sums) {
  std::array<float, 2048> block;  // Stays in the first-level cache.
  for (std::size_t done = 0; done < portion.count; done += block.size()) {
    const std::size_t at = portion.begin + done;
    const std::size_t count = std::min(block.size(), portion.count - done);
    std::memcpy(block.data(), terms.front() + at, count * sizeof(float));
    for (const float* term : terms.subspan(1)) {
      for (std::size_t i = 0; i < count; ++i) block[i] += term[at + i];
    }
    for (float* sum : sums) std::memcpy(sum + at, block.data(), count * sizeof(float));
  }
}

}  // namespace encoding::detail
