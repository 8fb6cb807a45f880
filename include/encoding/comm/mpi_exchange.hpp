#pragma once

#include <mpi.h>

#include <algorithm>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <span>
#include <thread>
#include <vector>

#include "encoding/comm/contention.hpp"
#include "encoding/comm/rank_failure.hpp"

namespace encoding::detail {

/// Prints the error and ends every process of the job with its exit code.
[[noreturn]] inline void abort_job(const Failure& failure) {
  const int code = failure.print();
  MPI_Abort(MPI_COMM_WORLD, code);
  std::_Exit(code);
}

/// A set of messages between pairs of ranks. MPI's own collectives would not do: they promise no
/// order of summing, spin while they wait, and cannot tell which rank they wait for.
class MpiExchange {
 public:
  /// Exchanges with different tags can be under way at once.
  enum class Tag : std::uint8_t { calls, sums };
  /// In a large collective all ranks are known to be at work, so it pays to poll for long.
  static constexpr std::chrono::milliseconds eager_for_bulk{250};

  MpiExchange(MPI_Comm comm, Tag tag, std::size_t rank, std::size_t size)
      : comm_(comm), tag_(tag), rank_(rank), size_(size) {}

  /// Starts to send `outgoing(peer)` to each other rank, and to receive `incoming(peer)` from it.
  template <std::invocable<std::size_t> Outgoing, std::invocable<std::size_t> Incoming>
  void post(const Outgoing& outgoing, const Incoming& incoming) {
    for (std::size_t step = 1; step < size_; ++step) {
      const std::size_t peer = (rank_ + step) % size_;
      post_pieces(MPI_Irecv, peer, std::as_writable_bytes(incoming(peer)));
      post_pieces(MPI_Isend, peer, std::as_bytes(outgoing(peer)));
    }
  }

  /// Polls once, and says whether all messages are through.
  [[nodiscard]] bool is_done() {
    int done = 0;
    MPI_Testall(static_cast<int>(requests_.size()), requests_.data(), &done, MPI_STATUSES_IGNORE);
    if (done == 0) return false;
    requests_.clear();
    peers_.clear();
    return true;
  }

  /// Waits for all messages, and returns the ranks that are still silent after `limit`.
  /// MPI moves data only while it is polled, so this polls eagerly at first, and then naps.
  /// It calls `meanwhile` between polls.
  [[nodiscard]] std::vector<std::size_t> wait(std::chrono::duration<double> limit,
                                              std::chrono::microseconds eager,
                                              const std::function<void()>& meanwhile = {}) {
    using Clock = std::chrono::steady_clock;
    const Clock::time_point start = Clock::now();
    const Clock::time_point end = deadline(limit);
    while (!is_done()) {
      if (meanwhile) meanwhile();
      const Clock::time_point now = Clock::now();
      if (now > end) {
        if (std::vector<std::size_t> silent = pending(); !silent.empty()) return silent;
      } else if (now - start >= eager || !yield_unless_contended()) {
        std::this_thread::sleep_for(
            std::min<Clock::duration>((now - start) / 16, std::chrono::milliseconds(2)));
      }
    }
    return {};
  }

 private:
  template <class Start, class Byte>
  void post_pieces(Start start, std::size_t peer, std::span<Byte> bytes) {
    constexpr std::size_t piece = 1 << 30;  // MPI counts in int.
    for (std::size_t done = 0; done < bytes.size(); done += piece) {
      peers_.push_back(peer);
      start(bytes.data() + done, static_cast<int>(std::min(piece, bytes.size() - done)), MPI_BYTE,
            static_cast<int>(peer), static_cast<int>(tag_), comm_, &requests_.emplace_back());
    }
  }

  std::vector<std::size_t> pending() {
    std::vector<std::size_t> ranks;
    for (std::size_t i = 0; i < requests_.size(); ++i) {
      int done = 0;
      MPI_Test(&requests_[i], &done, MPI_STATUS_IGNORE);
      if (done == 0 && std::ranges::count(ranks, peers_[i]) == 0) ranks.push_back(peers_[i]);
    }
    return ranks;
  }

  MPI_Comm comm_;
  Tag tag_;
  std::size_t rank_;
  std::size_t size_;
  std::vector<MPI_Request> requests_;
  std::vector<std::size_t> peers_;
};

}  // namespace encoding::detail
