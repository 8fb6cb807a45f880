#pragma once

// Ranks on several machines without MPI: machine 0 hands NCCL's id to the others over TCP.

#include <cstddef>
#include <cstring>
#include <exception>
#include <functional>
#include <span>
#include <string>

#include "encoding/backend/cuda/nccl/nccl_rank.hpp"
#include "encoding/comm/rendezvous/hand_over.hpp"
#include "encoding/comm/thread_ranks.hpp"

namespace encoding {

/// The machines of a job, and the place of this one among them.
struct Machines {
  int count = 1;
  int rank = 0;       ///< this machine's, from 0
  std::string url{};  ///< tcp://HOST:PORT, where machine 0 listens
};

namespace detail::gpu {

/// Waits for all machines, and gives each the id that NCCL made on machine 0.
inline ncclUniqueId share_group_id(int gpus, const Machines& machines, RankOptions options) {
  ncclUniqueId id = machines.rank == 0 ? make_group_id() : ncclUniqueId{};
  const std::string bytes =
      rendezvous::hand_over({machines.url, machines.count, machines.rank, gpus, options},
                            {id.internal, sizeof id.internal});
  require(bytes.size() == sizeof id.internal, "machine 0 sent an id of ", bytes.size(),
          " bytes, not ", sizeof id.internal, "; run the same program on all machines");
  std::memcpy(id.internal, bytes.data(), bytes.size());
  return id;
}

/// A communicator for host memory, whose data goes through the GPUs.
class NcclHostRank {
 public:
  NcclHostRank(int device, const ncclUniqueId& id, int rank, int size, RankOptions options)
      : backend_({.device = device, .graphs = false, .cache_memory = false}),
        world_(backend_, id, rank, size, options) {}

  [[nodiscard]] int rank() const { return world_.rank(); }
  [[nodiscard]] int size() const { return world_.size(); }

  void all_reduce(std::span<float> values) {
    wait_until_idle();
    Storage staged(backend_.allocator(), values.size_bytes());
    backend_.upload(staged.mutable_data(), values.data(), staged.bytes());
    world_.all_reduce({reinterpret_cast<float*>(staged.mutable_data()), values.size()});
    backend_.download(values.data(), staged.data(), staged.bytes());
  }
  void all_gather(std::span<const std::byte> mine, std::span<std::byte> all) {
    wait_until_idle();
    Storage own(backend_.allocator(), mine.size());
    Storage gathered(backend_.allocator(), all.size());
    backend_.upload(own.mutable_data(), mine.data(), mine.size());
    world_.all_gather({own.data(), mine.size()}, {gathered.mutable_data(), all.size()});
    backend_.download(all.data(), gathered.data(), all.size());
  }

 private:
  /// The GPU has another communicator, for its tensors, and two that run at once can deadlock.
  /// Each collective here ends in a download, so it is over before that one goes on.
  void wait_until_idle() const {
    select(backend_.device());
    check(cudaDeviceSynchronize(), "running queued work");
  }

  Cuda backend_;
  NcclRank world_;
};

}  // namespace detail::gpu

/// Calls `body(host, device)` on a thread for each of this machine's first `gpus` GPUs. Every
/// machine calls it with equally many. `host` joins all their ranks, and serves host memory.
/// While it waits for other machines, it names them on standard error. If the machines differ in
/// `gpus` or `count`, or two have one `rank`, all throw InputError.
inline void run_ranks(int gpus, const Machines& machines,
                      const std::function<void(CommunicatorRef, int)>& body,
                      RankOptions options = {}) {
  detail::require(machines.rank >= 0 && machines.rank < machines.count, "`Machines::rank` is ",
                  machines.rank, ", but `Machines::count` ", machines.count,
                  " numbers the machines from 0 to ", machines.count - 1);
  const ncclUniqueId id = detail::gpu::share_group_id(gpus, machines, options);
  const auto run = [&](ThreadRank& local) {
    detail::gpu::NcclHostRank host(local.rank(), id, machines.rank * gpus + local.rank(),
                                   machines.count * gpus, options);
    body(host, local.rank());
  };
  try {
    run_ranks(gpus, run, options);
  } catch (const std::exception& error) {
    detail::rethrow_saying(std::current_exception(),
                           detail::text("machine ", machines.rank, ", ", error.what()));
  }
}

}  // namespace encoding
