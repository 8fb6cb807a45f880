#pragma once

// CUDA graphs of the runs of launches that repeat, as they do in each training step.

#include <cstddef>
#include <functional>
#include <string>
#include <type_traits>
#include <unordered_map>
#include <utility>
#include <vector>

#include "encoding/backend/cuda/queues.hpp"

namespace encoding::detail::gpu {

/// Calls that each queue work on a stream. Runs with equal signatures do the same work.
struct Run {
  struct Call {
    Place place;
    std::function<void(cudaStream_t)> queue_on;
    const char* collective;  // its name, if other ranks must make the call too
  };
  std::vector<Call> calls;
  std::string signature;
  bool has_collectives = false;

  /// Where padding cannot be cleared, equal runs may look different and lose their graph.
  template <class T>
  void sign(T value) {
    static_assert(std::is_trivially_copyable_v<T>);
#if __has_builtin(__builtin_clear_padding)
    __builtin_clear_padding(&value);
#endif
    signature.append(reinterpret_cast<const char*>(&value), sizeof(T));
  }
  void call_all(Queues& queues) const {
    for (const Call& call : calls) call.queue_on(queues.take(call.place));
    queues.join();
  }
};

/// How often a run of launches is submitted directly before it is captured as a graph. Those times
/// load its kernels, and show that it repeats.
inline constexpr std::size_t graph_warm_up = 2;
/// Bounds the memory spent on recognising repeated runs: room for some tens of train steps that all
/// differ.
inline constexpr std::size_t most_signature_bytes = std::size_t{16} << 20U;

/// A run, and its graph once it has repeated.
struct KnownRun {
  std::size_t submissions = 0;
  Run captured;  // keeps cuDNN's plans alive
  Owned<cudaGraphExec_t, cudaGraphExecDestroy> graph;

  /// Nothing runs while it is captured. So a run that cannot be captured is just called directly,
  /// and any error that it has of its own is thrown then.
  void capture(const Run& run, Queues& queues) {
    cudaStream_t stream = queues.main();
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal), "starting a graph");
    bool whole = true;
    try {
      run.call_all(queues);
    } catch (...) {
      whole = false;
      queues.forget_side();
    }
    cudaGraph_t nodes = nullptr;
    whole = cudaStreamEndCapture(stream, &nodes) == cudaSuccess && whole;
    const Owned<cudaGraph_t, cudaGraphDestroy> owner(nodes);
    cudaGraphExec_t executable = nullptr;
    if (whole && cudaGraphInstantiate(&executable, nodes, 0) == cudaSuccess) {
      graph.reset(executable);
      captured = run;
    } else {
      forget_last_error();
    }
  }
  void launch(const Queues& queues) const {
    check(cudaGraphLaunch(graph.get(), queues.main()), "launching a graph");
  }
};

/// A graph is launched only for a run with the very same kernels, arguments and addresses, so it
/// can never replay a stale value.
class Graphs {
 public:
  void submit(Run run, Queues& queues) {
    if (run.calls.size() < shortest_run) return run.call_all(queues);
    if (signature_bytes_ > most_signature_bytes) make_room();
    const std::size_t bytes = run.signature.size();
    const auto [entry, is_new] = known_.try_emplace(std::move(run.signature));
    if (is_new) signature_bytes_ += bytes;
    KnownRun& known = entry->second;
    if (++known.submissions == graph_warm_up + 1) known.capture(run, queues);
    if (!known.graph) return run.call_all(queues);
    known.launch(queues);
    replayed_calls_ += run.calls.size();
  }

  void clear() {
    known_.clear();
    signature_bytes_ = 0;
  }
  [[nodiscard]] std::size_t replayed_calls() const { return replayed_calls_; }

 private:
  static constexpr std::size_t shortest_run = 3;

  /// Runs that have not repeated, such as those for images of odd sizes, go first.
  void make_room() {
    std::erase_if(known_, [](const auto& entry) { return !entry.second.graph; });
    signature_bytes_ = 0;
    for (const auto& entry : known_) signature_bytes_ += entry.first.size();
    if (signature_bytes_ > most_signature_bytes / 2) clear();
  }

  std::unordered_map<std::string, KnownRun> known_;
  std::size_t signature_bytes_ = 0;
  std::size_t replayed_calls_ = 0;
};

}  // namespace encoding::detail::gpu
