#pragma once

// Graphs of whole training steps, collectives included. NCCL wants all ranks to capture a
// collective together, and then to launch the graphs of that one capture together. But whether a
// step repeats depends on a rank's own addresses. So each rank numbers its distinct steps, the
// ranks tell one another their numbers, and all decide alike by that list.

#include <nccl.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "encoding/backend/cuda/nccl/watchdog.hpp"

namespace encoding::detail::gpu {

class StepGraphs {
 public:
  /// The ranks' GPU must be selected.
  explicit StepGraphs(int ranks)
      : ranks_(static_cast<std::size_t>(ranks)),
        on_host_(make_pinned(ranks_ * sizeof(Number))),
        on_device_(make_staging(ranks_ * sizeof(Number))) {}

  /// All ranks call it once in each step. One that had to end its run early makes all run theirs
  /// call by call.
  void submit(Watchdog& watchdog, const Stream& stream, int rank, const Run& run, Queues& queues,
              bool is_whole_step) {
    Number own = part_of_a_step;
    if (is_whole_step) watchdog.call(doing, [&] { own = number_of(run, stream); });
    const auto vote = [&](Number number) { return gather(watchdog, stream, rank, queues, number); };
    const std::vector<Number> all = vote(own);

    if (std::ranges::count(all, part_of_a_step) == 0) {
      bool is_captured_now = false;
      bool has_graph = false;
      watchdog.call(doing, [&] {
        KnownRun& known = known_[all];
        is_captured_now = ++known.submissions == graph_warm_up + 1;
        if (is_captured_now) known.capture(run, queues);
        has_graph = static_cast<bool>(known.graph);
      });
      if (is_captured_now && std::ranges::count(vote(has_graph ? 1 : 0), 0) > 0) {
        watchdog.call(doing, [&] { known_.at(all).graph.reset(); });
      } else if (has_graph) {
        watchdog.call(doing, [&] {
          known_.at(all).launch(queues);
          watchdog.meet();  // The vote was the meeting before the launch.
        });
        return watchdog.expect_in_time(doing, queues.main());
      }
    }
    for (const Run::Call& call : run.calls) {
      cudaStream_t queue = queues.take(call.place);
      if (call.collective == nullptr) {
        call.queue_on(queue);
      } else {
        watchdog.collective(call.collective, queue, [&] { call.queue_on(queue); });
      }
    }
    queues.join();
  }

  /// A rank may do this alone. It never uses a number twice, so no rank meets an old list again.
  void forget_all() {
    known_.clear();
    numbers_.clear();
    signature_bytes_ = 0;
  }

 private:
  using Number = std::uint64_t;
  static constexpr Number part_of_a_step = 0;
  static constexpr std::size_t most_lists = 256;
  static constexpr const char* doing = "a training step";

  Number number_of(const Run& run, const Stream& stream) {
    // After the stream has settled, memory that a graph used may have been freed.
    if (std::exchange(times_settled_, stream.times_settled()) != stream.times_settled() ||
        signature_bytes_ > most_signature_bytes || known_.size() > most_lists) {
      forget_all();
    }
    const auto [entry, is_new] = numbers_.try_emplace(run.signature, latest_ + 1);
    if (is_new) {
      ++latest_;
      signature_bytes_ += run.signature.size();
    }
    return entry->second;
  }

  /// Threads of one process meet on the host. Processes use NCCL, and so wait for the last step.
  std::vector<Number> gather(Watchdog& watchdog, const Stream& stream, int rank,
                             const Queues& queues, Number own) {
    std::vector<Number> all;
    if (watchdog.neighbours().count() == ranks_) {
      watchdog.call(doing, [&] { all = watchdog.gather_from_threads(own); });
      return all;
    }
    auto* const host = static_cast<Number*>(on_host_.get());
    auto* const device = static_cast<Number*>(on_device_.get());
    cudaStream_t queue = queues.main();
    host[rank] = own;
    copy(device + rank, host + rank, sizeof(Number), cudaMemcpyHostToDevice, queue);
    watchdog.call(doing, [&] {
      watchdog.meet();
      check(ncclAllGather(device + rank, device, sizeof(Number), ncclUint8, watchdog.communicator(),
                          queue),
            doing);
    });
    copy(host, device, ranks_ * sizeof(Number), cudaMemcpyDeviceToHost, queue);
    watchdog.expect_in_time(doing, queue);
    check(cudaStreamSynchronize(queue), "running queued work");
    stream.throw_any_failure();
    return {host, host + ranks_};
  }

  std::size_t ranks_;
  Owned<void*, cudaFreeHost> on_host_;
  Owned<void*, cudaFree> on_device_;
  // The watchdog's thread may empty the rest, so it is touched only within its `call`.
  std::unordered_map<std::string, Number> numbers_;
  std::map<std::vector<Number>, KnownRun> known_;
  Number latest_ = part_of_a_step;
  std::size_t signature_bytes_ = 0;
  std::uint64_t times_settled_ = 0;
};

}  // namespace encoding::detail::gpu
