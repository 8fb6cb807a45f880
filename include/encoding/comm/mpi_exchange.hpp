#pragma once

#include <mpi.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdlib>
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
  explicit MpiExchange(MPI_Comm comm) : comm_(comm) {}

  void send(std::size_t peer, std::span<const std::byte> bytes) { post(MPI_Isend, peer, bytes); }
  void receive(std::size_t peer, std::span<std::byte> bytes) { post(MPI_Irecv, peer, bytes); }

  /// Waits for all messages, and returns the ranks that are still silent after `limit`.
  /// MPI moves data only while it is polled, so this polls eagerly at first, and then naps.
  [[nodiscard]] std::vector<std::size_t> wait(std::chrono::duration<double> limit,
                                              std::chrono::microseconds eager) {
    using Clock = std::chrono::steady_clock;
    const Clock::time_point start = Clock::now();
    const Clock::time_point end = deadline(limit);
    while (true) {
      int done = 0;
      MPI_Testall(static_cast<int>(requests_.size()), requests_.data(), &done, MPI_STATUSES_IGNORE);
      if (done != 0) break;
      const Clock::time_point now = Clock::now();
      if (now > end) {
        if (std::vector<std::size_t> silent = pending(); !silent.empty()) return silent;
      } else if (now - start >= eager || !yield_unless_contended()) {
        std::this_thread::sleep_for(
            std::min<Clock::duration>((now - start) / 16, std::chrono::milliseconds(2)));
      }
    }
    requests_.clear();
    peers_.clear();
    return {};
  }

 private:
  template <class Start, class Byte>
  void post(Start start, std::size_t peer, std::span<Byte> bytes) {
    constexpr std::size_t piece = 1 << 30;  // MPI counts in int.
    for (std::size_t done = 0; done < bytes.size(); done += piece) {
      peers_.push_back(peer);
      start(bytes.data() + done, static_cast<int>(std::min(piece, bytes.size() - done)), MPI_BYTE,
            static_cast<int>(peer), 0, comm_, &requests_.emplace_back());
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
  std::vector<MPI_Request> requests_;
  std::vector<std::size_t> peers_;
};

}  // namespace encoding::detail
