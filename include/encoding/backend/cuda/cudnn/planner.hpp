#pragma once

// Asks cuDNN for the plans of a problem, best first. It needs no GPU if it is given a description.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "encoding/backend/cuda/cudnn/attention_graph.hpp"
#include "encoding/backend/cuda/cudnn/graph.hpp"

static_assert(CUDNN_VERSION >= 90800, "the CUDA back end needs cuDNN 9.8 or later");

namespace encoding::detail::cudnn {

/// The device to plan for: that of a handle, or one that cuDNN's JSON describes.
class Target {
 public:
  explicit Target(cudnnHandle_t handle) : handle_(handle) {}
  explicit Target(std::string_view json)
      : description_(Descriptor(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR)
                         .set_all<char>(CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, json)
                         .finalized("reading a device's description")) {}

  void set_handle(Descriptor& descriptor, Descriptor::Name name) const {
    if (handle_ != nullptr) descriptor.set(name, handle_);
  }
  void set_description(Descriptor& descriptor, Descriptor::Name name) const {
    if (description_) descriptor.set(name, *description_);
  }

 private:
  cudnnHandle_t handle_ = nullptr;
  std::optional<Descriptor> description_;
};

/// Which of cuDNN's engines a plan may use.
struct Policy {
  Precision precision = Precision::fp32;
  bool deterministic = true;
  /// Compiling takes about a second for each shape, and evaluation meets new shapes all the time.
  bool compiles = false;

  [[nodiscard]] bool allows(cudnnBackendNumericalNote_t note, ElementType type) const {
    const bool exact = precision == Precision::fp32 && type == ElementType::float32;
    switch (note) {
      case CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS:
      case CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION:
        return false;
      case CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC:
        return !deterministic;
      case CUDNN_NUMERICAL_NOTE_TENSOR_CORE:  // on fp32 data, that is TF32
      case CUDNN_NUMERICAL_NOTE_FFT:
      case CUDNN_NUMERICAL_NOTE_WINOGRAD:
        return !exact;
      default:
        return true;
    }
  }
};

struct Plan {
  Descriptor descriptor;
  std::size_t workspace_bytes;
  bool is_fallback;  // it works, but cuDNN does not expect it to be fast
};

/// Builds a problem's plans one at a time, since most problems need only the first.
class Candidates {
 public:
  Candidates(const Target& target, const Policy& policy, const Problem& problem)
      : target_(&target), policy_(policy), type_(problem.type) {
    // Some engines copy both activations, with channels padded.
    workspace_limit_ +=
        2 * (problem.bytes_of(problem.geometry.input) + problem.bytes_of(problem.geometry.output));
    make_graph(operations_of(problem), problem.name());
    // With a bias to fuse, cuDNN's fallback engines are slower than a plain convolution followed by
    // our own kernel.
    if (!problem.bias) modes_.push_back(CUDNN_HEUR_MODE_FALLBACK);
    // Mode B is slower to ask, but has engines for some wide dilated layers where mode A has none.
    modes_.push_back(CUDNN_HEUR_MODE_B);
    modes_.push_back(CUDNN_HEUR_MODE_A);
  }

  /// Attention has only engines that compile at run time.
  Candidates(const Target& target, const AttentionProblem& problem)
      : target_(&target),
        policy_{.precision = Precision::bf16, .compiles = true},
        type_(ElementType::bfloat16) {
    const std::vector<Descriptor> operations = operations_of(problem);
    if (operations.empty()) return;
    make_graph(operations, "attention");
    modes_.push_back(CUDNN_HEUR_MODE_A);
  }

  std::optional<Plan> next() {
    while (!configurations_.empty() || !modes_.empty()) {
      if (configurations_.empty()) {
        ask_next_mode();
        continue;
      }
      const Descriptor configuration = configurations_.back();
      configurations_.pop_back();
      if (!allows(configuration)) continue;
      if (std::optional<Plan> plan = build(configuration)) return plan;
    }
    return std::nullopt;
  }

 private:
  void make_graph(const std::vector<Descriptor>& operations, std::string_view name) {
    graph_.set_all<Descriptor>(CUDNN_ATTR_OPERATIONGRAPH_OPS, operations);
    target_->set_handle(graph_, CUDNN_ATTR_OPERATIONGRAPH_HANDLE);
    graph_.finalized(text("making a graph of ", name));
  }

  void ask_next_mode() {
    mode_ = modes_.back();
    modes_.pop_back();
    Descriptor heuristics(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
    heuristics.set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph_)
        .set(CUDNN_ATTR_ENGINEHEUR_MODE, mode_);
    target_->set_description(heuristics, CUDNN_ATTR_ENGINEHEUR_DEVICEPROP);
    const cudnnStatus_t status = heuristics.try_to_finalize();
    if (CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED) return;
    check(status, "looking for engines");
    configurations_ =
        heuristics.read_parts(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR,
                              heuristics.count_parts(CUDNN_ATTR_ENGINEHEUR_RESULTS));
    std::ranges::reverse(configurations_);
  }

  [[nodiscard]] bool allows(const Descriptor& configuration) const {
    const Descriptor engine =
        configuration.read_parts(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1)
            .at(0);
    for (const auto note : engine.read<cudnnBackendNumericalNote_t>(
             CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_NUMERICAL_NOTE_TYPE_COUNT)) {
      if (!policy_.allows(note, type_)) return false;
    }
    if (policy_.compiles) return true;
    const auto behaviour = engine.read<cudnnBackendBehaviorNote_t>(CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE,
                                                                   CUDNN_BEHAVIOR_NOTE_TYPE_COUNT);
    return std::ranges::count(behaviour, CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION) == 0;
  }

  [[nodiscard]] std::optional<Plan> build(const Descriptor& configuration) const {
    Descriptor plan(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
    plan.set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, configuration);
    target_->set_handle(plan, CUDNN_ATTR_EXECUTION_PLAN_HANDLE);
    target_->set_description(plan, CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP);
    if (plan.try_to_finalize() != CUDNN_STATUS_SUCCESS) return std::nullopt;
    const auto bytes = static_cast<std::size_t>(
        plan.read<std::int64_t>(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE).at(0));
    if (bytes > workspace_limit_) return std::nullopt;
    return Plan{plan, bytes, mode_ == CUDNN_HEUR_MODE_FALLBACK};
  }

  const Target* target_;
  Policy policy_;
  ElementType type_;
  // It depends on the shapes and not on the memory that is free, so the choice repeats.
  std::size_t workspace_limit_ = std::size_t{512} << 20U;
  Descriptor graph_{CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR};
  // The heuristic modes and the engines that are still to try, the next one last.
  std::vector<cudnnBackendHeurMode_t> modes_;
  std::vector<Descriptor> configurations_;
  cudnnBackendHeurMode_t mode_ = CUDNN_HEUR_MODE_A;
};

}  // namespace encoding::detail::cudnn
