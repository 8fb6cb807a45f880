#pragma once

#include <cstddef>
#include <exception>
#include <mutex>
#include <utility>

#include "encoding/backend/cuda/graphs.hpp"
#include "encoding/backend/cuda/runtime.hpp"

namespace encoding::detail::gpu {

/// The one order in which a back end's work runs. With graphs, it gathers launches into runs, and
/// anything else that uses the stream (a copy, a collective, a wait) ends the run.
/// It belongs to one thread at a time; only `fail` may come from another.
class Stream {
 public:
  Stream(int device, bool use_graphs) : device_(device), use_graphs_(use_graphs) {
    select(device);
    queue_ = make_queue();
  }

  [[nodiscard]] int device() const { return device_; }
  [[nodiscard]] std::size_t replayed_calls() const { return graphs_.replayed_calls(); }

  /// Has `call(stream)` queue its work, now or later. `identity` must hold all that it depends on.
  template <class Call, class... Identity>
  void enqueue(const Call& call, const Identity&... identity) {
    if (!use_graphs_) return call(flush());
    run_.calls.emplace_back(call);
    (run_.sign(identity), ...);
    if (run_.calls.size() == longest_run) flush();
  }

  /// The stream, with all earlier work queued on it and its device selected.
  cudaStream_t flush() {
    select(device_);
    if (!run_.calls.empty()) graphs_.submit(std::exchange(run_, {}), queue_.get());
    return queue_.get();
  }

  void wait() {
    check(cudaStreamSynchronize(flush()), "running queued work");
    throw_any_failure();
  }

  /// Outwaits the work and drops the graphs, before what they refer to is freed. Destructors call
  /// it, so an error is kept for the next wait.
  void settle() noexcept {
    try {
      wait();
    } catch (...) {
      fail(std::current_exception());
    }
    graphs_.clear();
  }

  /// From now on the results of the work are void: whoever waits for them gets this error.
  void fail(const std::exception_ptr& error) {
    const std::scoped_lock lock(mutex_);
    if (!failure_) failure_ = error;
  }
  void throw_any_failure() const {
    const std::scoped_lock lock(mutex_);
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  /// The device starts on one run while the host gathers the next.
  static constexpr std::size_t longest_run = 128;

  int device_;
  bool use_graphs_;
  Owned<cudaStream_t, cudaStreamDestroy> queue_;
  Run run_;
  Graphs graphs_;
  mutable std::mutex mutex_;
  std::exception_ptr failure_;
};

}  // namespace encoding::detail::gpu
