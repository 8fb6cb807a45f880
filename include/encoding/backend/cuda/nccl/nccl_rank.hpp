#pragma once

#include <nccl.h>

#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "encoding/backend/cuda/backend.hpp"
#include "encoding/backend/cuda/nccl/step_graphs.hpp"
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

struct NcclAccess;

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
    if (backend.switches().overlapped_buckets) background_.emplace();
    if (backend.switches().captured_collectives) steps_.emplace(size);
    watchdog_.emplace(stream_, id, rank, options, [this] {
      if (steps_) steps_->forget_all();
    });
    watchdog_->open(id, size);
  }
  NcclRank(const NcclRank&) = delete;
  NcclRank& operator=(const NcclRank&) = delete;

  /// Waits for the queued work. Under an exception it aborts instead, which stops the other ranks.
  ~NcclRank() {
    if (!watchdog_) return;
    try {
      if (std::uncaught_exceptions() == exceptions_) {
        finish_all_reduces();
        watchdog_->close();
      }
    } catch (...) {
      stream_->fail(std::current_exception());
    }
    stream_->drop_hold();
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
    in_turn("all_reduce", summing(values), values.data(), values.size());
  }
  void all_gather(std::span<const std::byte> mine, std::span<std::byte> all) {
    detail::require_room_to_gather(mine.size(), all.size(), static_cast<std::size_t>(size_));
    if (mine.empty()) return;
    if (size_ == 1) {
      return detail::gpu::copy(all.data(), mine.data(), mine.size(), cudaMemcpyDeviceToDevice,
                               stream_->flush());
    }
    const auto gathering = [this, mine, all](cudaStream_t queue) {
      detail::gpu::check(ncclAllGather(mine.data(), all.data(), mine.size(), ncclUint8,
                                       watchdog_->communicator(), queue),
                         "all_gather");
    };
    in_turn("all_gather", gathering, mine.data(), all.data(), mine.size());
  }

  /// The sum runs beside the back end's work, up to the next collective of another kind.
  void start_all_reduce(std::span<float> values, const std::shared_ptr<void>& owner) {
    if (!background_ || values.empty()) return all_reduce(values);
    background_->owners.push_back(owner);
    background_->is_busy = true;
    const auto forking = [this, sum = summing(values)](cudaStream_t queue) {
      background_->order(queue, background_->queue.get());
      sum(background_->queue.get());
    };
    collective("start_all_reduce", forking, values.data(), values.size());
  }
  static void advance_all_reduces() {}
  void finish_all_reduces() {
    if (!background_) return;
    if (background_->is_busy) in_turn("finish_all_reduces", [](cudaStream_t /*queue*/) {});
    background_->owners.clear();
  }

  void begin_step() {
    if (open_steps_ == 0 && steps_) hold_step();
    ++open_steps_;
  }
  void end_step(bool completed) {
    if (--open_steps_ > 0 || !stream_->holds()) return;
    if (completed) {
      stream_->end_hold();
    } else {
      stream_->relax_hold();
    }
  }

 private:
  friend struct detail::gpu::NcclAccess;

  /// The stream of the sums that have been started, and the memory that they use.
  struct Background {
    detail::gpu::Owned<cudaStream_t, cudaStreamDestroy> queue = detail::gpu::make_queue();
    detail::gpu::Event event{};
    std::vector<std::shared_ptr<void>> owners{};
    bool is_busy = false;

    Background() {}  // NOLINT(modernize-use-equals-default): std::optional must see it in time
    void order(cudaStream_t earlier, cudaStream_t later) const {
      event.record(earlier);
      event.hold_back(later);
    }
  };
  using Issue = std::function<void(cudaStream_t)>;

  void hold_step() {
    stream_->flush();
    stream_->hold([this](const detail::gpu::Run& run, detail::gpu::Queues& queues, bool is_whole) {
      steps_->submit(*watchdog_, *stream_, rank_, run, queues, is_whole && stream_->gathers());
    });
    if (!stream_->gathers()) stream_->end_hold();  // Other ranks may hold theirs, and must be told.
  }

  [[nodiscard]] Issue summing(std::span<float> values) {
    return [this, values](cudaStream_t queue) {
      detail::gpu::check(ncclAllReduce(values.data(), values.data(), values.size(), ncclFloat32,
                                       ncclSum, watchdog_->communicator(), queue),
                         "all_reduce");
    };
  }

  /// A collective on the back end's stream, after those in the background. One communicator runs
  /// its collectives in one order, and a second one beside it could deadlock.
  template <class... Identity>
  void in_turn(const char* name, const Issue& issue, const Identity&... identity) {
    const bool waits = background_ && std::exchange(background_->is_busy, false);
    const auto joining = [this, issue, waits](cudaStream_t queue) {
      if (waits) background_->order(background_->queue.get(), queue);
      issue(queue);
    };
    collective(name, joining, waits, identity...);
  }

  /// Within a step that is held, the collective joins the run. Otherwise it ends the run.
  template <class... Identity>
  void collective(const char* name, const Issue& issue, const Identity&... identity) {
    if (open_steps_ > 0 && stream_->holds()) {
      return stream_->enqueue_collective(name, issue, identity...);
    }
    cudaStream_t queue = stream_->flush();
    watchdog_->collective(name, queue, [&] { issue(queue); });
  }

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
  int open_steps_ = 0;
  std::optional<Background> background_;
  std::optional<detail::gpu::StepGraphs> steps_;
  // Last, so that it ends first: the others wait for the GPU, which may be stuck until the abort.
  std::optional<detail::gpu::Watchdog> watchdog_;
};

static_assert(DeviceCommunicator<NcclRank> && OverlappingCommunicator<NcclRank> &&
              StepwiseCommunicator<NcclRank>);

namespace detail::gpu {
struct NcclAccess {
  static std::uint64_t thread_meetings(const NcclRank& world) {
    return world.watchdog_->neighbours().meetings();
  }
};
}  // namespace detail::gpu

}  // namespace encoding
