#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <mutex>
#include <unordered_map>
#include <utility>

#include "encoding/backend/cuda/graphs.hpp"
#include "encoding/backend/cuda/runtime.hpp"

namespace encoding::detail::gpu {

/// The one order in which a back end's work runs. With graphs, it gathers launches into runs, and
/// anything else that uses the stream (a copy, a wait, a collective that is not held) ends the run.
/// It belongs to one thread at a time; only `fail` may come from another.
class Stream {
 public:
  Stream(int device, bool use_graphs) : device_(selected(device)), use_graphs_(use_graphs) {
    check(cudaDeviceGetAttribute(&multiprocessors_, cudaDevAttrMultiProcessorCount, device),
          "counting multiprocessors");
  }

  [[nodiscard]] int device() const { return device_; }
  [[nodiscard]] int multiprocessors() const { return multiprocessors_; }
  /// How many calls have run in graphs that hold no collective.
  [[nodiscard]] std::size_t replayed_calls() const { return graphs_.replayed_calls(); }

  /// Has `call(stream)` queue its work, now or later. `identity` must hold all that it depends on.
  template <class Call, class... Identity>
  void enqueue(const Call& call, const Identity&... identity) {
    const Place place = std::exchange(place_, lane() == Lane::side ? Place::side : Place::main);
    if (!use_graphs_) {
      select(device_);
      return call(queues_.take(place));
    }
    run_.calls.push_back({place, call, nullptr});
    run_.sign(place);
    (run_.sign(identity), ...);
    if (holds() || run_.calls.size() < longest_run_) return;
    flush();
    longest_run_ = std::min(2 * longest_run_, most_calls);
  }

  /// Submits a run that has collectives, together with the other ranks.
  using JointSubmit = std::function<void(const Run&, Queues&, bool is_whole_step)>;
  /// Lets the run take collectives, and grow to any length. The hold lasts until `end_hold`, or
  /// until something else ends a run that has one; either way `submit` gets that run.
  void hold(JointSubmit submit) { joint_submit_ = std::move(submit); }
  [[nodiscard]] bool holds() const { return static_cast<bool>(joint_submit_); }
  /// `enqueue` for a collective, during a hold.
  template <class Call, class... Identity>
  void enqueue_collective(const char* name, const Call& call, const Identity&... identity) {
    enqueue(call, name, identity...);
    run_.calls.back().collective = name;
    run_.has_collectives = true;
  }
  void end_hold() {
    if (holds()) submit_jointly(true);
    flush();
  }
  /// For ranks that stop: forgets the run if it has collectives, which nobody would answer.
  void drop_hold() {
    joint_submit_ = {};
    if (run_.has_collectives) run_ = {};
  }
  /// Ends a hold whose run has no collective yet. Any other lasts until the run ends.
  void relax_hold() {
    if (!run_.has_collectives) joint_submit_ = {};
  }

  /// The calls from here to `end_aside` run beside those that follow, until `join_aside`, the next
  /// `begin_aside` or the end of the run.
  void begin_aside() { place_ = Place::first_side; }
  void end_aside() { place_ = place_ == Place::side ? Place::main : Place::joined; }
  void join_aside() { place_ = Place::joined; }
  /// The lane, main or side, that the next launch goes to.
  [[nodiscard]] Lane lane() const { return place_ >= Place::side ? Lane::side : Lane::main; }
  /// The stream that every call in that lane is given.
  [[nodiscard]] cudaStream_t queue_of(Lane chosen) const {
    return chosen == Lane::side ? queues_.side() : queues_.main();
  }

  /// The stream, with all earlier work queued on it and its device selected.
  cudaStream_t flush() {
    select(device_);
    if (run_.has_collectives) submit_jointly(false);
    if (!run_.calls.empty()) graphs_.submit(std::exchange(run_, {}), queues_);
    queues_.join();
    ++runs_ended_;
    return queues_.main();
  }
  /// The stream, for work that is to come before the run that is being gathered.
  [[nodiscard]] cudaStream_t before_run() const {
    select(device_);
    return queues_.main();
  }
  [[nodiscard]] std::uint64_t runs_ended() const { return runs_ended_; }
  [[nodiscard]] bool gathers() const { return use_graphs_; }

  /// Whether a kernel may start before the one ahead of it ends: only code that was compiled for
  /// sm_90 or later waits for that by itself.
  bool starts_early(const void* kernel) {
    const auto [entry, is_new] = early_starts_.try_emplace(kernel);
    if (is_new) {
      select(device_);
      cudaFuncAttributes attributes{};
      check(cudaFuncGetAttributes(&attributes, kernel), "loading a kernel");
      entry->second = attributes.ptxVersion >= 90;
    }
    return entry->second;
  }

  void wait() {
    check(cudaStreamSynchronize(flush()), "running queued work");
    longest_run_ = first_run;
    throw_any_failure();
  }

  /// Waits for all queued work and drops the graphs. Call it before freeing memory that they use,
  /// or a running kernel would touch freed memory. Destructors call it, so it throws nothing: an
  /// error is kept for the next wait.
  void settle() noexcept {
    try {
      wait();
    } catch (...) {
      fail(std::current_exception());
    }
    graphs_.clear();
    ++times_settled_;
  }
  [[nodiscard]] std::uint64_t times_settled() const { return times_settled_; }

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
  /// An idle device gets work soon. Once the host is ahead, a whole step fits into one run.
  static constexpr std::size_t first_run = 128;
  static constexpr std::size_t most_calls = 16384;

  static int selected(int device) {
    select(device);
    return device;
  }

  void submit_jointly(bool is_whole_step) {
    select(device_);
    std::exchange(joint_submit_, {})(std::exchange(run_, {}), queues_, is_whole_step);
  }

  int device_;
  int multiprocessors_ = 0;
  bool use_graphs_;
  Queues queues_;
  Place place_ = Place::main;  // of the next call
  std::size_t longest_run_ = first_run;
  std::uint64_t runs_ended_ = 0;
  std::uint64_t times_settled_ = 0;
  JointSubmit joint_submit_;
  std::unordered_map<const void*, bool> early_starts_;
  Run run_;
  Graphs graphs_;
  mutable std::mutex mutex_;
  std::exception_ptr failure_;
};

}  // namespace encoding::detail::gpu
