// NCCL, for ranks in one process. A collective blocks its stream until every rank has queued it.
//
// Capture follows NCCL's manual: all ranks must capture a collective or none, and launch the graphs
// of the same capture; and a communicator ends only once the graphs that hold it are gone.

#include "cuda/emulator/nccl.hpp"

#include <nccl.h>

#include <algorithm>
#include <cstring>
#include <set>
#include <string>

#include "cuda/emulator/machine.hpp"

namespace emulator {

struct Collective {
  struct Part {
    Point start;
    const void* from;
    void* to;
  };
  bool gathers = false;
  std::size_t bytes = 0;
  std::size_t capture = 0;  // which of a rank's captured collectives it is, from 1; 0 if none
  Collective* before = nullptr;
  std::map<int, Part> parts;  // by rank
  bool finished = false;

  bool try_to_finish(std::size_t ranks) {
    if (finished) return true;
    // A communicator runs its collectives in order, whatever their streams.
    if (parts.size() < ranks || (before != nullptr && !before->try_to_finish(ranks))) return false;
    for (const auto& entry : parts) {
      if (!entry.second.start.advance()) return false;
    }
    finished = true;
    if (!machine().computes) return true;
    const std::size_t total = gathers ? ranks * bytes : bytes;
    std::vector<float> result(total / sizeof(float) + 1);
    for (const auto& [rank, part] : parts) {
      if (gathers) {
        std::memcpy(reinterpret_cast<char*>(result.data()) + rank * bytes, part.from, bytes);
        continue;
      }
      for (std::size_t i = 0; i < bytes / sizeof(float); ++i) {
        result[i] += static_cast<const float*>(part.from)[i];
      }
    }
    for (const auto& entry : parts) std::memcpy(entry.second.to, result.data(), total);
    return true;
  }
};

struct Group {
  std::size_t ranks = 0;
  std::set<int> devices;
  std::deque<Collective> collectives;
  bool aborted = false;  // by some rank, whose buffers may be gone
  bool broken = false;
};

static std::map<std::string, std::weak_ptr<Group>> groups;

void break_network() {
  const Lock lock;
  for (const auto& entry : groups) {
    if (const auto group = entry.second.lock()) group->broken = true;
  }
}

}  // namespace emulator

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
struct ncclComm {
  std::shared_ptr<emulator::Group> group;
  int rank;
  int device;
  std::size_t issued = 0;
  std::size_t captured = 0;
  std::shared_ptr<char> held_by_graphs = std::make_shared<char>();
  std::shared_ptr<bool> aborted = std::make_shared<bool>(false);

  ncclResult_t issue(bool gathers, const void* from, void* to, std::size_t bytes,
                     cudaStream_t stream) {
    using namespace emulator;
    const Lock lock;
    const auto queue = queue_of(stream);
    if (!queue || queue->device != device || !lies_in(device, from, bytes) ||
        !lies_in(device, to, gathers ? group->ranks * bytes : bytes)) {
      return ncclInvalidArgument;
    }
    if (!queue->capture) {
      queue_up(gathers, from, to, bytes, 0, stream);
      return ncclSuccess;
    }
    queue->capture->add(
        stream, [=, this, capture = ++captured, held = held_by_graphs](cudaStream_t replaying) {
          ++machine().counts.captured_collectives;
          queue_up(gathers, from, to, bytes, capture, replaying);
          return cudaSuccess;
        });
    if (stream != queue->capture->origin) queue->capture->unjoined.insert(stream);
    return ncclSuccess;
  }

  void queue_up(bool gathers, const void* from, void* to, std::size_t bytes, std::size_t capture,
                cudaStream_t stream) {
    using namespace emulator;
    std::deque<Collective>& collectives = group->collectives;
    if (issued == collectives.size()) {
      collectives.push_back({gathers, bytes, capture, issued > 0 ? &collectives.back() : nullptr});
    }
    Collective* const shared = &collectives[issued++];
    if (shared->gathers != gathers || shared->bytes != bytes) fault("ranks' collectives differ");
    if (shared->capture != capture) fault("ranks run a collective from different captures");
    shared->parts[rank] = {Point::end_of(queue_of(stream)), from, to};
    submit(stream, [all = group, shared, given_up = aborted] {
      if (*given_up || shared->finished) return true;
      return !all->aborted && !all->broken && shared->try_to_finish(all->ranks);
    });
  }

  void outwait_graphs(emulator::Lock& lock) const {
    const auto are_gone = [&] { return held_by_graphs.use_count() == 1; };
    if (!lock.wait_a_while(are_gone)) emulator::fault("a communicator ends before its graphs");
  }
};

const char* ncclGetErrorString(ncclResult_t result) {
  return result == ncclRemoteError ? "remote process exited" : "invalid usage";
}
const char* ncclGetLastError(ncclComm_t /*communicator*/) { return ""; }

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  const emulator::Lock lock;
  static int made = 0;
  *id = {};
  std::snprintf(id->internal, sizeof(id->internal), "%d", ++made);
  return ncclSuccess;
}

ncclResult_t ncclCommInitRank(ncclComm_t* communicator, int ranks, ncclUniqueId id, int rank) {
  emulator::Lock lock;
  std::shared_ptr<emulator::Group> group = emulator::groups[id.internal].lock();
  if (!group) {
    emulator::groups[id.internal] = group = std::make_shared<emulator::Group>();
    group->ranks = static_cast<std::size_t>(ranks);
  }
  if (rank < 0 || rank >= ranks || std::cmp_not_equal(group->ranks, ranks) ||
      !group->devices.insert(emulator::current_device).second) {
    group->aborted = true;
    return ncclInvalidUsage;
  }
  emulator::machine().changed.notify_all();
  lock.wait_until([&] { return group->aborted || group->devices.size() == group->ranks; });
  if (group->devices.size() != group->ranks) return ncclInvalidUsage;
  *communicator = new ncclComm{group, rank, emulator::current_device};
  return ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t communicator, ncclResult_t* state) {
  const emulator::Lock lock;
  *state = communicator->group->broken ? ncclRemoteError : ncclSuccess;
  return ncclSuccess;
}
ncclResult_t ncclCommDestroy(ncclComm_t communicator) {
  emulator::Lock lock;
  communicator->outwait_graphs(lock);
  delete communicator;
  return ncclSuccess;
}
ncclResult_t ncclCommAbort(ncclComm_t communicator) {
  emulator::Lock lock;
  *communicator->aborted = true;
  communicator->group->aborted = true;
  communicator->outwait_graphs(lock);
  delete communicator;
  return ncclSuccess;
}

ncclResult_t ncclAllReduce(const void* from, void* to, std::size_t count, ncclDataType_t type,
                           ncclRedOp_t operation, ncclComm_t communicator, cudaStream_t stream) {
  if (type != ncclFloat32 || operation != ncclSum) emulator::fault("only fp32 sums are emulated");
  return communicator->issue(false, from, to, count * sizeof(float), stream);
}
ncclResult_t ncclAllGather(const void* from, void* to, std::size_t count, ncclDataType_t type,
                           ncclComm_t communicator, cudaStream_t stream) {
  if (type != ncclUint8) emulator::fault("only gathers of bytes are emulated");
  return communicator->issue(true, from, to, count, stream);
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
