#pragma once

// Runs attention's forward pass in cuDNN's fused kernel, where cuDNN has an engine for it.

#include <algorithm>
#include <array>
#include <cstddef>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "encoding/backend/cuda/cudnn/runner.hpp"
#include "encoding/core/attention.hpp"

namespace encoding::detail::cudnn {

class FusedAttention {
 public:
  FusedAttention(std::shared_ptr<gpu::Stream> stream, gpu::Aside& aside)
      : stream_(std::move(stream)), aside_(&aside) {}
  FusedAttention(const FusedAttention&) = delete;
  FusedAttention& operator=(const FusedAttention&) = delete;
  ~FusedAttention() {
    if (handle_) stream_->settle();
  }

  /// False if the caller must do the work.
  [[nodiscard]] bool try_to_run(const Attention& given, Sink y, const float* log_sums) {
    const bool is_plain = given.parts == 1 && !given.bias && given.dropout.rate == 0 &&
                          given.key_width == given.value_width && given.key_width % 8 == 0;
    if (!is_plain || !fits(given.queries) || !fits(given.keys) || !fits(given.values) ||
        !fits(y.source())) {
      return false;
    }
    const Operands operands{
        {given.queries.data, given.keys.data, given.values.data, y.data, log_sums}, given.scale};
    const std::optional<Plan> plan =
        find({given.images,
              given.heads,
              given.query_count,
              given.key_count,
              given.key_width,
              {given.queries.stride, given.keys.stride, given.values.stride, y.stride}},
             operands);
    if (!plan) return false;
    const Tensor workspace = aside_->scratch_bytes(plan->workspace_bytes);
    void* const scratch = workspace.mutable_data<void>();
    stream_->enqueue(
        [handle = handle_.get(), plan = *plan, operands, scratch](cudaStream_t /*bound*/) {
          check(operands.run(handle, plan, scratch), "running attention");
        },
        plan->descriptor.get(), operands, scratch);
    return true;
  }

 private:
  struct Operands {
    Addresses tensors;
    float scale;

    cudnnStatus_t run(cudnnHandle_t handle, const Plan& plan, const void* workspace) const {
      alignas(alignment) const float on_host = scale;
      std::array<const void*, 6> all{};
      *std::ranges::copy(tensors, all.begin()).out = &on_host;
      return execute(handle, plan, all, workspace);
    }
  };
  using Known = std::pair<AttentionProblem, std::optional<Plan>>;

  /// Each plan is compiled, which takes about a second. Shapes beyond so many get none.
  static constexpr std::size_t most_plans = 64;

  static bool fits(Source rows) {
    return rows.type == ElementType::bfloat16 && rows.stride % 8 == 0 && is_aligned(rows.data);
  }

  std::optional<Plan> find(const AttentionProblem& problem, const Operands& operands) {
    const auto known = std::ranges::find(known_, problem, &Known::first);
    if (known != known_.end()) return known->second;
    if (known_.size() == most_plans) return std::nullopt;
    if (!handle_) handle_ = make_handle(*stream_, gpu::Lane::main);
    return known_.emplace_back(problem, choose(problem, operands)).second;
  }

  /// The first plan that executes. Whatever cuDNN refuses is left to the caller.
  std::optional<Plan> choose(const AttentionProblem& problem, const Operands& operands) {
    const Target target(handle_.get());
    try {
      Candidates candidates(target, problem);
      while (std::optional<Plan> plan = candidates.next()) {
        const Tensor workspace = aside_->scratch_bytes(plan->workspace_bytes);
        stream_->flush();
        if (operands.run(handle_.get(), *plan, workspace.data<void>()) == CUDNN_STATUS_SUCCESS) {
          return plan;
        }
      }
    } catch (const Failure&) {  // NOLINT(bugprone-empty-catch): it has no plan then
    }
    return std::nullopt;
  }

  std::shared_ptr<gpu::Stream> stream_;
  gpu::Aside* aside_;
  Handle handle_;
  std::vector<Known> known_;
};

}  // namespace encoding::detail::cudnn
