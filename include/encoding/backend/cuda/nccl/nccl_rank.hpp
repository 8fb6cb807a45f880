#pragma once

#include <nccl.h>

#include <cstddef>
#include <exception>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "encoding/backend/cuda/backend.hpp"
#include "encoding/backend/cuda/nccl/watchdog.hpp"
#include "encoding/comm/call.hpp"
#include "encoding/comm/host_collectives.hpp"

namespace encoding {
namespace detail::gpu {

inline ncclUniqueId make_group_id() {
  ncclUniqueId id{};
  const ncclResult_t result = ncclGetUniqueId(&id);
  if (result != ncclSuccess) throw Error("NCCL failed to start: " + describe(result));
  return id;
}

}  // namespace detail::gpu

/// The communicator for GPU memory; each rank needs a GPU of its own. Collectives are queued with
/// the back end's other work. After a fault or a time-out, the next collective or wait throws.
///
///     run_ranks(gpus, [&](ThreadRank& host) {
///       Context<Cuda> context({.device = host.rank()});
///       NcclRank world(context.backend(), host);
///       train(context, world);
///     });
class NcclRank {
 public:
  /// Joins the ranks of `host`, a communicator for host memory.
  NcclRank(Cuda& backend, CommunicatorRef host, RankOptions options = {})
      : NcclRank(backend, agree_on_id(host), host.rank(), host.size(), options) {
    host_ = host;
  }

  /// For ranks that share an id by some other means.
  NcclRank(Cuda& backend, const ncclUniqueId& id, int rank, int size, RankOptions options = {})
      : stream_(detail::gpu::StreamAccess::of(backend)), rank_(rank), size_(size) {
    detail::require(rank >= 0 && rank < size, "there is no rank ", rank, " among ", size);
    if (size == 1) return;
    stream_->flush();  // NCCL takes the device that is selected
    watchdog_.emplace(stream_, id, rank, options);
    watchdog_->open(id, size);
  }
  NcclRank(const NcclRank&) = delete;
  NcclRank& operator=(const NcclRank&) = delete;

  /// Waits for the queued work. Under an exception it aborts instead, which stops the other ranks.
  ~NcclRank() {
    if (!watchdog_ || std::uncaught_exceptions() > exceptions_) return;
    try {
      watchdog_->close();
    } catch (...) {
      stream_->fail(std::current_exception());
    }
  }

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }
  /// The communicator that this one was made from. Throws InputError if it was made from an id.
  [[nodiscard]] CommunicatorRef host() const {
    detail::require(
        host_.size() == size_,
        "these ranks have no communicator for host memory; make each NcclRank from one");
    return host_;
  }

  void all_reduce(std::span<float> values) {
    if (size_ == 1 || values.empty()) return;
    watchdog_->collective("all_reduce", [&](ncclComm_t group, cudaStream_t queue) {
      return ncclAllReduce(values.data(), values.data(), values.size(), ncclFloat32, ncclSum, group,
                           queue);
    });
  }
  void all_gather(std::span<const std::byte> mine, std::span<std::byte> all) {
    detail::require_room_to_gather(mine.size(), all.size(), static_cast<std::size_t>(size_));
    if (mine.empty()) return;
    if (size_ == 1) {
      return detail::gpu::copy(all.data(), mine.data(), mine.size(), cudaMemcpyDeviceToDevice,
                               stream_->flush());
    }
    watchdog_->collective("all_gather", [&](ncclComm_t group, cudaStream_t queue) {
      return ncclAllGather(mine.data(), all.data(), mine.size(), ncclUint8, group, queue);
    });
  }

 private:
  /// nvcc 13.0 crashes on a vector of an unnamed struct, which ncclUniqueId is.
  struct SentId {
    ncclUniqueId id;
  };

  static ncclUniqueId agree_on_id(CommunicatorRef host) {
    const bool leads = host.rank() == 0 && host.size() > 1;
    return gather(host, SentId{leads ? detail::gpu::make_group_id() : ncclUniqueId{}}).front().id;
  }

  std::shared_ptr<detail::gpu::Stream> stream_;
  CommunicatorRef host_;
  int rank_;
  int size_;
  int exceptions_ = std::uncaught_exceptions();
  std::optional<detail::gpu::Watchdog> watchdog_;
};

static_assert(DeviceCommunicator<NcclRank>);

}  // namespace encoding
