#pragma once

// The emulated GPUs. Queued work runs as late as it may: only when something waits for it. So a
// missing wait leaves it undone.

#include <cuda_runtime_api.h>

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <utility>
#include <vector>

namespace emulator {

/// Gives false, having done nothing, while it must wait for another thread.
using Work = std::function<bool()>;

/// A captured call, which a graph makes again on the stream that it is launched on.
using Node = std::function<cudaError_t(cudaStream_t)>;

/// Other streams join a capture by waiting for one of its events.
struct Capture {
  cudaStream_t origin;
  std::vector<Node> nodes;
  std::set<cudaStream_t> unjoined;  // those with work that the origin has not waited for

  /// `call(stream)`, where the graph's stream stands for the origin.
  void add(cudaStream_t stream, const Node& call) {
    nodes.emplace_back([call, other = stream == origin ? nullptr : stream](cudaStream_t own) {
      return call(other != nullptr ? other : own);
    });
  }
};

struct Queue {
  int device = 0;
  std::deque<Work> waiting;
  std::uint64_t finished = 0;
  std::shared_ptr<Capture> capture;
};

/// The work that had been put on a queue at some moment.
struct Point {
  std::shared_ptr<Queue> queue;
  std::uint64_t count = 0;

  static Point end_of(const std::shared_ptr<Queue>& queue) {
    return {queue, queue->finished + queue->waiting.size()};
  }
  [[nodiscard]] bool reached() const { return !queue || queue->finished >= count; }
  /// Runs what can run of that work. True if it was all.
  [[nodiscard]] bool advance() const {
    for (; !reached(); ++queue->finished) {
      if (!queue->waiting.front()()) return false;
      queue->waiting.pop_front();
    }
    return true;
  }
};

/// Calls by the host, for tests to compare before and after.
struct Counts {
  int launches = 0;
  int clears = 0;
  int graph_launches = 0;
  int captured_collectives = 0;  ///< that those graphs have run
  int stalls = 0;                ///< waits for a whole stream or device
  int allocations = 0;
  int convolutions = 0;
  std::size_t products = 0;  ///< of those convolutions, padding included
};

struct Allocation {
  std::size_t bytes;
  int device;
};
inline constexpr int pinned = -1;

struct Machine {
  int devices = 4;
  int multiprocessors = 132;
  /// Off, queued work keeps its order but touches no memory, so a step of any size can be counted.
  bool computes = true;
  std::size_t device_bytes = std::size_t{16} << 30U;
  int device_without_graphs = -1;  ///< it has no room to instantiate any
  Counts counts;
  std::map<const std::byte*, Allocation> allocations;
  std::map<cudaStream_t, std::shared_ptr<Queue>> queues;
  std::mutex mutex;
  std::condition_variable changed;
};

inline Machine& machine() {
  static Machine only;
  return only;
}

inline thread_local int current_device = 0;
inline thread_local cudaError_t last_error = cudaSuccess;

/// Every entry into the emulator holds one.
class Lock {
 public:
  Lock() = default;
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  ~Lock() { machine().changed.notify_all(); }

  template <class Done>
  void wait_until(Done done) {
    machine().changed.wait(lock_, done);
  }
  /// False where the real library would wait for ever.
  template <class Done>
  bool wait_a_while(Done done) {
    return machine().changed.wait_for(lock_, std::chrono::seconds(10), done);
  }
  void wait_for(Point point) {  // NOLINT(performance-unnecessary-value-param): it lets go the lock
    wait_until([&] { return point.advance(); });
  }

 private:
  std::unique_lock<std::mutex> lock_{machine().mutex};
};

inline cudaError_t fail(cudaError_t error) { return last_error = error; }

/// What would crash or hang a GPU.
[[noreturn]] inline void fault(const char* what) {
  std::fprintf(stderr, "emulated GPU: %s\n", what);
  std::abort();
}

/// Whether the bytes lie in one allocation of that device, or in pinned memory.
inline bool lies_in(int device, const void* address, std::size_t bytes) {
  const auto* const first = static_cast<const std::byte*>(address);
  auto found = machine().allocations.upper_bound(first);
  if (found == machine().allocations.begin()) return false;
  --found;
  return found->second.device == device && first + bytes <= found->first + found->second.bytes;
}

/// Null for the default stream, which the back end must not use, and for another device's.
inline std::shared_ptr<Queue> queue_of(cudaStream_t stream) {
  const auto found = machine().queues.find(stream);
  if (found == machine().queues.end() || found->second->device != current_device) return nullptr;
  return found->second;
}

/// `work` if the machine computes, and else work that does nothing.
inline Work computing(const Work& work) {
  return machine().computes ? work : [] { return true; };
}

inline cudaError_t submit(cudaStream_t stream, Work work) {
  constexpr std::size_t longest_queue = 512;
  const std::shared_ptr<Queue> queue = queue_of(stream);
  if (!queue) return fail(cudaErrorInvalidResourceHandle);
  if (queue->capture) {
    queue->capture->add(stream, [work](cudaStream_t replaying) { return submit(replaying, work); });
    if (stream != queue->capture->origin) queue->capture->unjoined.insert(stream);
    return cudaSuccess;
  }
  queue->waiting.push_back(std::move(work));
  if (queue->waiting.size() > longest_queue) {
    static_cast<void>(Point{queue, queue->finished + 1}.advance());
  }
  return cudaSuccess;
}

}  // namespace emulator
