#pragma once

// Chooses, keeps and executes cuDNN's plans.

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <limits>
#include <list>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "encoding/backend/cuda/aside.hpp"
#include "encoding/backend/cuda/cudnn/planner.hpp"
#include "encoding/backend/cuda/timer.hpp"
#include "encoding/core/standard_error.hpp"
#include "encoding/tensor/storage.hpp"

namespace encoding::detail::cudnn {

inline bool is_aligned(const void* address) {
  return reinterpret_cast<std::uintptr_t>(address) % alignment == 0;
}

/// The tensors' addresses in the order of `Id`; null for those that the problem lacks.
using Addresses = std::array<const void*, 5>;

/// The addresses are those of the tensors with ids from 1 on.
inline cudnnStatus_t execute(cudnnHandle_t handle, const Plan& plan,
                             std::span<const void* const> addresses, const void* workspace) {
  std::vector<std::int64_t> ids;
  std::vector<const void*> pointers;
  for (std::size_t i = 0; i < addresses.size(); ++i) {
    if (addresses[i] == nullptr) continue;
    ids.push_back(static_cast<std::int64_t>(Id::x) + static_cast<std::int64_t>(i));
    pointers.push_back(addresses[i]);
  }
  const Descriptor pack = Descriptor(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
                              .set_all<const void*>(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, pointers)
                              .set_all<std::int64_t>(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, ids)
                              .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, workspace)
                              .finalized("listing a graph's tensors");
  return cudnnBackendExecute(handle, plan.descriptor.get(), pack.get());
}

using Handle = gpu::Owned<cudnnHandle_t, cudnnDestroy>;

/// A handle that is bound to one queue for good. Making it loads large libraries.
inline Handle make_handle(gpu::Stream& stream, gpu::Lane lane) {
  stream.flush();
  cudnnHandle_t made = nullptr;
  check(cudnnCreate(&made), "starting");
  Handle handle(made);
  check(cudnnSetStream(made, stream.queue_of(lane)), "choosing its stream");
  return handle;
}

class Runner {
 public:
  /// With `autotune`, plans are chosen by timing, and need not repeat bit for bit.
  Runner(std::shared_ptr<gpu::Stream> stream, gpu::Aside& aside, Precision precision, bool autotune)
      : stream_(std::move(stream)),
        aside_(&aside),
        policy_{precision, !autotune},
        autotune_(autotune) {}
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;
  ~Runner() { stream_->settle(); }

  /// False, with nothing written, if cuDNN has no engine for the problem.
  [[nodiscard]] bool try_to_run(const Problem& problem, const Addresses& addresses) {
    // cuDNN checks this nowhere, and its kernels would fault.
    if (!std::ranges::all_of(addresses, is_aligned)) refuse(problem.name(), " is misaligned");
    Tensor workspace;
    const Known& known = find_with_room(problem, addresses, workspace);
    if (!known.plan) return false;
    void* const scratch = workspace.mutable_data<void>();
    stream_->enqueue(
        [handle = handle(stream_->lane()), plan = *known.plan, addresses, scratch,
         problem](cudaStream_t /*bound*/) {
          const cudnnStatus_t status = execute(handle, plan, addresses, scratch);
          if (status != CUDNN_STATUS_SUCCESS) check(status, "running " + problem.name());
        },
        known.plan->descriptor.get(), known.number, addresses, scratch);
    return true;
  }

  void run(const Problem& problem, const Addresses& addresses) {
    if (try_to_run(problem, addresses)) return;
    throw Error(text("cuDNN has no ", autotune_ ? "" : "deterministic ", "engine for ",
                     problem.name(), "; try ", autotune_ ? "" : "`autotune` or ",
                     "another `precision`"));
  }

 private:
  struct Known {
    Problem problem;
    std::optional<Plan> plan;
    std::uint64_t number;  // a later plan may get the same address
  };

  /// The smallest workspace that could not be allocated.
  struct NoRoom {
    std::size_t bytes = std::numeric_limits<std::size_t>::max();
    std::exception_ptr error{};
  };

  /// Enough for a step and several sizes of image; ever new sizes must not add to it without end.
  static constexpr std::size_t most_plans = 1024;

  /// A plan whose workspace had room when it was chosen may have none now. It then gives way, for
  /// good, to one that needs less.
  const Known& find_with_room(const Problem& problem, const Addresses& addresses,
                              Tensor& workspace) {
    for (const Known* known = &find(problem, addresses);;) {
      try {
        if (known->plan) workspace = aside_->scratch_bytes(known->plan->workspace_bytes);
        return *known;
      } catch (const OutOfMemory&) {
        const NoRoom no_room{known->plan->workspace_bytes, std::current_exception()};
        known = &keep(problem, choose(problem, addresses, no_room));
      }
    }
  }

  const Known& find(const Problem& problem, const Addresses& addresses) {
    const auto known = std::ranges::find(known_, problem, &Known::problem);
    if (known == known_.end()) return keep(problem, choose(problem, addresses, {}));
    known_.splice(known_.begin(), known_, known);
    return known_.front();
  }

  /// An earlier plan for the problem stays behind the new one, since graphs may still use it.
  const Known& keep(const Problem& problem, std::optional<Plan> plan) {
    known_.push_front({problem, std::move(plan), plans_made_++});
    if (known_.size() > most_plans) {
      stream_->settle();
      known_.resize(most_plans / 2);
    }
    return known_.front();
  }

  /// A plan that finalises may still refuse to execute, so each is tried, on a scratch output.
  std::optional<Plan> choose(const Problem& problem, Addresses addresses, NoRoom no_room) {
    const Target target(handle(gpu::Lane::main));
    Candidates candidates(target, policy_, problem);
    const Tensor output(aside_->allocator(), problem.written_shape(), problem.type);
    addresses[static_cast<std::size_t>(problem.written()) - static_cast<std::size_t>(Id::x)] =
        output.data<void>();

    constexpr int most_timed = 10;
    std::optional<Plan> best;
    double best_seconds = 0;
    for (int timed = 0; timed < most_timed;) {
      std::optional<Plan> plan = candidates.next();
      if (!plan || (best && plan->is_fallback && !best->is_fallback)) break;
      const std::optional<Storage> workspace = make_workspace(*plan, no_room);
      if (!workspace) continue;
      const auto attempt = [&] {
        stream_->flush();
        return execute(handle(gpu::Lane::main), *plan, addresses, workspace->data());
      };
      const cudnnStatus_t status = attempt();
      if (CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED) continue;
      check(status, "trying " + problem.name());
      if (!autotune_) {
        best = plan;
        break;
      }

      const gpu::Timer timer(*stream_);
      for (int repeat = 0; repeat < 3; ++repeat) check(attempt(), "timing " + problem.name());
      timer.stop(*stream_);
      if (const double seconds = timer.seconds(); !best || seconds < best_seconds) {
        best = plan;
        best_seconds = seconds;
      }
      ++timed;
    }
    // A fused problem with no plan runs as a plain convolution, whose engines may need less.
    if (!best && no_room.error && !problem.bias) std::rethrow_exception(no_room.error);
    if (no_room.error) {
      notice_no_room(problem, no_room.bytes);
    } else if (best && best->is_fallback) {
      notice_fallback(problem);
    }
    return best;
  }

  [[nodiscard]] std::optional<Storage> make_workspace(const Plan& plan, NoRoom& no_room) const {
    if (plan.workspace_bytes >= no_room.bytes) return std::nullopt;
    try {
      return std::make_optional<Storage>(aside_->allocator(), plan.workspace_bytes);
    } catch (const OutOfMemory&) {
      no_room = {plan.workspace_bytes, std::current_exception()};
      return std::nullopt;
    }
  }

  // Each notice comes once in a process, since all its ranks and many layers have the same cause.
  static void notice_no_room(const Problem& problem, std::size_t bytes) {
    static std::atomic_flag said;
    if (said.test_and_set()) return;
    print_error_line(text("notice: the GPU has no room for a workspace of ", bytes, " bytes for ",
                          problem.name(), ". Such layers take another of cuDNN's engines, ",
                          "which may be slower and round differently"));
  }
  void notice_fallback(const Problem& problem) const {
    static std::atomic_flag said;
    if (said.test_and_set()) return;
    print_error_line(
        text("notice: at this `precision`, cuDNN has only a slow fallback engine on this GPU for ",
             problem.name(), ", and perhaps for other layers",
             autotune_ ? "" : "; `autotune` also allows engines whose results do not repeat"));
  }

  /// Each queue has its own, made on first use.
  cudnnHandle_t handle(gpu::Lane lane) {
    auto& handle = handles_[static_cast<std::size_t>(lane)];
    if (!handle) handle = make_handle(*stream_, lane);
    return handle.get();
  }

  std::shared_ptr<gpu::Stream> stream_;
  gpu::Aside* aside_;
  Policy policy_;
  bool autotune_;
  std::array<Handle, 2> handles_;
  std::list<Known> known_;  // the latest used first
  std::uint64_t plans_made_ = 0;
};

}  // namespace encoding::detail::cudnn
