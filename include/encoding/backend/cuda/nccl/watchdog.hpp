#pragma once

// NCCL's collectives have no time-out, and a rank's own thread may be stuck anywhere behind one: in
// a wait, an allocation or a full launch queue. So another thread watches them.

#include <nccl.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <cstdlib>
#include <exception>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "encoding/backend/cuda/nccl/local_ranks.hpp"
#include "encoding/backend/cuda/stream.hpp"
#include "encoding/comm/meeting.hpp"
#include "encoding/comm/rank_failure.hpp"

namespace encoding::detail::gpu {

inline std::string describe(ncclResult_t result) {
  const std::string last = ncclGetLastError(nullptr);
  return text(ncclGetErrorString(result), last.empty() ? "" : ": ", last);
}

inline void check(ncclResult_t result, const char* doing) {
  if (result != ncclSuccess) throw Error(text("NCCL failed in ", doing, ": ", describe(result)));
}

/// Owns a communicator. On a fault it voids the stream's results and aborts the communicator, which
/// ends the collectives that the stream is stuck in.
class Watchdog {
 public:
  /// NCCL ends a communicator only once the graphs that hold its collectives are gone. So
  /// `drop_graphs` runs first, on either thread, but never beside a `call`.
  Watchdog(std::shared_ptr<Stream> stream, const ncclUniqueId& id, int rank, RankOptions options,
           std::function<void()> drop_graphs)
      : stream_(std::move(stream)),
        drop_graphs_(std::move(drop_graphs)),
        rank_(rank),
        options_(options),
        neighbours_(std::string(id.internal, sizeof(id.internal)), rank),
        thread_([this] { watch(); }) {}
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;
  ~Watchdog() {
    {
      const std::scoped_lock lock(mutex_);
      ending_ = true;
    }
    woken_.notify_one();
    thread_.join();
    if (closed_) return;
    neighbours_.abandon();
    stop(std::make_exception_ptr(Error("the ranks have stopped")));
  }

  void open(const ncclUniqueId& id, int ranks) {
    ncclComm_t opened = nullptr;
    call("joining the ranks", [&] {
      const ncclResult_t result = ncclCommInitRank(&opened, ranks, id, rank_);
      const std::scoped_lock lock(mutex_);
      check(result, "joining the ranks");
      communicator_ = opened;
    });
  }

  /// Runs `into_nccl()` under the time-out. The communicator is not aborted meanwhile.
  template <class Call>
  void call(const char* name, Call into_nccl) {
    const std::scoped_lock calling(calling_);
    stream_->throw_any_failure();
    note_call({{name, deadline(options_.timeout)}});
    try {
      into_nccl();
    } catch (...) {
      note_call(std::nullopt);
      throw;
    }
    note_call(std::nullopt);
  }
  // These three are for use within a `call`.
  [[nodiscard]] ncclComm_t communicator() const { return communicator_; }
  void meet() const {
    neighbours_.meet([&] { stream_->throw_any_failure(); });
  }
  [[nodiscard]] std::vector<std::uint64_t> gather_from_threads(std::uint64_t own) const {
    return neighbours_.gather(own, [&] { stream_->throw_any_failure(); });
  }
  [[nodiscard]] const LocalRanks& neighbours() const { return neighbours_; }

  /// `issue()` queues one collective, between two meetings of this process's ranks.
  template <class Issue>
  void collective(const char* name, cudaStream_t queue, Issue issue) {
    call(name, [&] {
      meet();
      issue();
      meet();
    });
    expect_in_time(name, queue);
  }

  /// Fails the run unless all that is now on the queue ends within the time-out.
  void expect_in_time(const char* name, cudaStream_t queue) {
    std::list<Queued> entry;
    std::unique_lock lock(mutex_);
    if (!spare_.empty()) entry.splice(entry.end(), spare_, spare_.begin());
    lock.unlock();
    if (entry.empty()) entry.emplace_back();
    entry.front().name = name;
    entry.front().deadline = deadline(options_.timeout);
    entry.front().done.record(queue);
    lock.lock();
    queued_.splice(queued_.end(), entry);
  }

  void close() {
    stream_->wait();
    call("leaving the ranks", [&] {
      drop_graphs_();
      std::unique_lock lock(mutex_);
      ncclComm_t closing = std::exchange(communicator_, nullptr);
      lock.unlock();
      check(ncclCommDestroy(closing), "leaving the ranks");  // finalises it first
    });
    closed_ = true;
  }

 private:
  using Moment = std::chrono::steady_clock::time_point;
  struct Queued {
    const char* name = "";
    Moment deadline;
    Event done;
  };

  void note_call(std::optional<std::pair<const char*, Moment>> current) {
    const std::scoped_lock lock(mutex_);
    call_ = current;
  }

  void watch() {
    try {
      select(stream_->device());
      std::unique_lock lock(mutex_);
      constexpr std::chrono::milliseconds interval(50);
      while (!woken_.wait_for(lock, interval, [&] { return ending_; })) throw_any_fault(lock);
    } catch (...) {
      stop(std::current_exception());
    }
  }

  void throw_any_fault(std::unique_lock<std::mutex>& lock) {
    if (neighbours_.abandoned()) throw RankStopped("another rank has failed");
    ncclResult_t state = ncclSuccess;
    if (communicator_ != nullptr) {
      const ncclResult_t asked = ncclCommGetAsyncError(communicator_, &state);
      if (asked != ncclSuccess) state = asked;
    }
    if (state != ncclSuccess && state != ncclInProgress) {
      throw Error("NCCL failed: " + describe(state));
    }
    // There may be hundreds of events to ask, and each collective needs the lock.
    watched_.splice(watched_.end(), queued_);
    lock.unlock();
    const auto running =
        std::ranges::find_if(watched_, [](const Queued& entry) { return !entry.done.reached(); });
    lock.lock();
    spare_.splice(spare_.end(), watched_, watched_.begin(), running);
    if (!watched_.empty()) throw_if_late(watched_.front().name, watched_.front().deadline);
    if (call_) throw_if_late(call_->first, call_->second);
  }
  void throw_if_late(const char* name, Moment due) const {
    if (std::chrono::steady_clock::now() < due) return;
    if (const std::vector<std::size_t> absent = neighbours_.absent(); !absent.empty()) {
      throw Error(silence(absent, options_));
    }
    throw WaitedTooLong(text("waited ", options_.timeout.count(), " s for the other ranks in ",
                             name, "; if that is only slowness, raise `timeout`"));
  }

  /// A communicator cannot be aborted under a call. If that call never returns, the process ends.
  void stop(const std::exception_ptr& fault) {
    stream_->fail(fault);
    std::unique_lock calling(calling_, std::defer_lock);
    for (const Moment due = deadline(options_.grace); !calling.try_lock();) {
      // After another rank's failure, whoever started the ranks prints that one's error.
      if (!neighbours_.abandoned() && std::chrono::steady_clock::now() > due) {
        const Failure failure = Failure::of(fault);
        std::_Exit(Failure{failure.kind, said_by(rank_, failure.message)}.print());
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    drop_graphs_();
    const std::scoped_lock lock(mutex_);
    if (communicator_ != nullptr) ncclCommAbort(std::exchange(communicator_, nullptr));
  }

  std::shared_ptr<Stream> stream_;
  std::function<void()> drop_graphs_;
  int rank_;
  RankOptions options_;
  LocalRanks neighbours_;
  bool closed_ = false;
  std::list<Queued> watched_;  // the watching thread's own
  std::mutex calling_;         // held throughout a call into NCCL, and taken before `mutex_`
  std::mutex mutex_;           // guards the rest
  std::condition_variable woken_;
  bool ending_ = false;
  ncclComm_t communicator_ = nullptr;
  std::optional<std::pair<const char*, Moment>> call_;
  std::list<Queued> queued_;
  std::list<Queued> spare_;
  std::thread thread_;
};

}  // namespace encoding::detail::gpu
