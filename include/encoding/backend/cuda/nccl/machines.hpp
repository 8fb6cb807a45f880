#pragma once

// Ranks on several machines without MPI: NCCL's own rendezvous joins them.

#include <cstddef>
#include <cstdlib>
#include <exception>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "encoding/backend/cuda/nccl/nccl_rank.hpp"
#include "encoding/comm/thread_ranks.hpp"

namespace encoding {

/// The machines of a job, and the place of this one among them.
struct Machines {
  int count = 1;
  int rank = 0;       ///< this machine's, from 0
  std::string url{};  ///< tcp://HOST:PORT, where machine 0 listens
};

namespace detail::gpu {

/// HOST:PORT, as NCCL wants it.
inline std::string address_of(std::string_view url) {
  constexpr std::string_view scheme = "tcp://";
  const std::string_view address = url.substr(url.starts_with(scheme) ? scheme.size() : 0);
  const std::size_t colon = address.rfind(':');
  const std::string port(address.substr(colon + 1));
  const bool has_port = colon != 0 && colon != std::string_view::npos && !port.empty() &&
                        port.size() <= 5 &&
                        port.find_first_not_of("0123456789") == std::string::npos;
  require(has_port && address.find('/') == std::string_view::npos && std::stoi(port) > 0 &&
              std::stoi(port) < 65536,
          "`Machines::url` is '", url,
          "'; write it as tcp://HOST:PORT, with the host of machine 0");
  return std::string(address);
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
    Storage staged(backend_.allocator(), values.size_bytes());
    backend_.upload(staged.mutable_data(), values.data(), staged.bytes());
    world_.all_reduce({reinterpret_cast<float*>(staged.mutable_data()), values.size()});
    backend_.download(values.data(), staged.data(), staged.bytes());
  }
  void all_gather(std::span<const std::byte> mine, std::span<std::byte> all) {
    Storage own(backend_.allocator(), mine.size());
    Storage gathered(backend_.allocator(), all.size());
    backend_.upload(own.mutable_data(), mine.data(), mine.size());
    world_.all_gather({own.data(), mine.size()}, {gathered.mutable_data(), all.size()});
    backend_.download(all.data(), gathered.data(), all.size());
  }

 private:
  Cuda backend_;
  NcclRank world_;
};

}  // namespace detail::gpu

/// Calls `body(host, device)` on a thread for each of this machine's first `gpus` GPUs. Every
/// machine calls it with equally many. `host` joins all their ranks, and serves host memory.
/// It changes environment variables, so call it before starting other threads.
inline void run_ranks(int gpus, const Machines& machines,
                      const std::function<void(CommunicatorRef, int)>& body,
                      RankOptions options = {}) {
  detail::require(machines.rank >= 0 && machines.rank < machines.count, "`Machines::rank` is ",
                  machines.rank, ", but `Machines::count` ", machines.count,
                  " numbers the machines from 0 to ", machines.count - 1);
  ::setenv("NCCL_COMM_ID", detail::gpu::address_of(machines.url).c_str(), 1);
  // NCCL waits 0.1 s longer before each new try, so this gives machine 0 half an hour to start.
  ::setenv("NCCL_SOCKET_RETRY_CNT", "190", 0);
  const ncclUniqueId id = detail::gpu::make_group_id();
  const auto run = [&](ThreadRank& local) {
    detail::gpu::NcclHostRank host(local.rank(), id, machines.rank * gpus + local.rank(),
                                   machines.count * gpus, options);
    // Once all ranks have read NCCL_COMM_ID, it is unset. Otherwise every later communicator would
    // meet at the same address.
    rank_barrier(local);
    if (local.rank() == 0) ::unsetenv("NCCL_COMM_ID");
    rank_barrier(local);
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
