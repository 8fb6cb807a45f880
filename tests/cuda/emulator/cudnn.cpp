// cuDNN's backend API. Its first engines are those that a careless caller would be harmed by.

#include "cuda/emulator/cudnn.hpp"

#include <string>

#include "cuda/emulator/cudnn_attention.hpp"
#include "cuda/emulator/cudnn_graph.hpp"
#include "cuda/emulator/machine.hpp"

namespace emulator {
namespace {

enum Engine : std::uint8_t {
  unrepeatable,  // its last bits vary
  compiled_at_run_time,
  fails_to_finalize,
  fails_to_execute,
  tensor_core,  // it keeps ten bits of fp32 operands
  exact,
  engine_count
};

std::int64_t workspace_bytes(const Descriptor& plan) {
  return plan.engine == tensor_core ? engines.tensor_core_workspace : 1000;
}

thread_local std::string last_reason;

template <class Call>
cudnnStatus_t status_of(Call call) {
  try {
    call();
    return CUDNN_STATUS_SUCCESS;
  } catch (const Refusal& refusal) {
    last_reason = refusal.reason;
    return refusal.status;
  }
}

Descriptor& descriptor_at(void* address) { return *static_cast<Descriptor*>(address); }
Graph graph_of(const Descriptor& graph) {
  return Graph(graph.parts(CUDNN_ATTR_OPERATIONGRAPH_OPS));
}

/// Some graphs have none, so that the back end's ways around that are tested too.
std::int64_t count_engines(const Graph& graph) {
  const bool odd_channels = graph.tensors().back().sizes[1] % 2 != 0;
  if ((graph.is_fused() && odd_channels) || (graph.accumulates() && graph.is_grouped())) return 0;
  return engine_count;
}

void finalize(Descriptor& descriptor) {
  demand(!descriptor.finalized, "a descriptor is finalised twice");
  if (descriptor.kind == CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR) {
    if (!is_attention(descriptor)) graph_of(descriptor);
  } else if (descriptor.kind == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR) {
    demand(descriptor.attributes.contains(CUDNN_ATTR_EXECUTION_PLAN_HANDLE),
           "a plan has no handle");
    const Descriptor& configuration = descriptor.part(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG);
    descriptor.graph = configuration.graph;
    descriptor.engine = configuration.engine;
    demand(descriptor.engine != fails_to_finalize, "no such plan", CUDNN_STATUS_NOT_SUPPORTED);
  }
  descriptor.finalized = true;
}

/// Gives the count of values.
std::int64_t get(const Descriptor& from, Descriptor::Name name, std::int64_t most, void* to) {
  demand(from.finalized, "a descriptor is read before it is finalised");
  const auto fill = [&](std::int64_t place, const Descriptor* graph, std::size_t engine) {
    Descriptor& filled = descriptor_at(static_cast<void**>(to)[place]);
    filled = {filled.kind, {}, true, graph, engine};
  };
  const auto give = [&](auto value) {
    demand(most > 0, "there is no room for a value");
    std::memcpy(to, &value, sizeof(value));
    return 1;
  };
  switch (name) {
    case CUDNN_ATTR_ENGINEHEUR_RESULTS: {
      const Descriptor& graph = from.part(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH);
      const auto mode =
          from.all<cudnnBackendHeurMode_t>(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE)[0];
      if (engines.only_fallbacks && mode != CUDNN_HEUR_MODE_FALLBACK) return 0;
      // Attention's last engine is the one that compiles at run time.
      const std::int64_t for_attention = engines.attention ? compiled_at_run_time + 1 : 0;
      const std::int64_t count =
          is_attention(graph) ? for_attention : count_engines(graph_of(graph));
      for (std::int64_t i = 0; i < std::min(most, count); ++i) fill(i, &graph, i);
      return most == 0 ? count : std::min(most, count);
    }
    case CUDNN_ATTR_ENGINECFG_ENGINE:
      fill(0, from.graph, from.engine);
      return 1;
    case CUDNN_ATTR_ENGINE_NUMERICAL_NOTE:
      if (from.engine == unrepeatable) return give(CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC);
      return from.engine == tensor_core ? give(CUDNN_NUMERICAL_NOTE_TENSOR_CORE) : 0;
    case CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE:
      return from.engine == compiled_at_run_time ? give(CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION)
                                                 : 0;
    case CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE:
      return give(workspace_bytes(from));
    default:
      throw Refusal{CUDNN_STATUS_BAD_PARAM, "this attribute is not emulated"};
  }
}

void execute(cudaStream_t stream, const Descriptor& plan, const Descriptor& pack) {
  demand(plan.finalized && pack.finalized, "a descriptor is not finalised");
  demand((plan.engine == compiled_at_run_time) == is_attention(*plan.graph),
         "this engine is not emulated");
  demand(plan.engine != fails_to_execute, "not for these tensors", CUDNN_STATUS_NOT_SUPPORTED);
  const auto ids = pack.all<std::int64_t>(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64);
  const auto data = pack.all<void*>(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR);
  void* const workspace =
      pack.all<void*>(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR)[0];
  Addresses addresses;
  for (std::size_t i = 0; i < ids.size(); ++i) addresses[ids[i]] = data.at(i);

  const Lock lock;
  if (is_attention(*plan.graph)) {
    const cudaError_t status = submit(stream, [attention = AttentionGraph(*plan.graph, addresses)] {
      if (machine().computes) attention.run();
      return true;
    });
    return demand(status == cudaSuccess, "the handle has no stream of this device");
  }
  const Graph graph = graph_of(*plan.graph);
  std::size_t used = 0;
  for (const GraphTensor& tensor : graph.tensors()) {
    if (tensor.is_virtual) continue;
    ++used;
    demand(lies_in(current_device, addresses[tensor.id], tensor.bytes()) &&
               reinterpret_cast<std::uintptr_t>(addresses[tensor.id]) % tensor.alignment == 0,
           "a tensor is misaligned, or is not in this device's memory");
  }
  demand(used == ids.size(), "the variant pack names other tensors than the graph");
  const std::int64_t scratch_bytes = workspace_bytes(plan);
  demand(lies_in(current_device, workspace, scratch_bytes), "the workspace is too small");
  ++machine().counts.convolutions;
  machine().counts.products += graph.products();
  const cudaError_t status = submit(stream, [=, engine = plan.engine] {
    if (!machine().computes) return true;
    static int runs = 0;
    std::memset(workspace, 0xFF, scratch_bytes);
    graph.run(addresses, engine == tensor_core ? 0xFFFFE000U : ~0U,
              engine == unrepeatable ? 1 + 0x1p-23F * static_cast<float>(++runs % 7) : 1);
    return true;
  });
  demand(status == cudaSuccess, "the handle has no stream of this device");
}

}  // namespace
}  // namespace emulator

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
struct cudnnContext {
  cudaStream_t stream = nullptr;
};

using emulator::descriptor_at;
using emulator::status_of;

const char* cudnnGetErrorString(cudnnStatus_t /*status*/) { return "an emulated error"; }
void cudnnGetLastErrorString(char* message, std::size_t size) {
  std::snprintf(message, size, "%s", emulator::last_reason.c_str());
}

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  *handle = new cudnnContext;
  return CUDNN_STATUS_SUCCESS;
}
cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
  delete handle;
  return CUDNN_STATUS_SUCCESS;
}
cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t kind,
                                           cudnnBackendDescriptor_t* descriptor) {
  *descriptor = new emulator::Descriptor{kind};
  return CUDNN_STATUS_SUCCESS;
}
cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor) {
  delete &descriptor_at(descriptor);
  return CUDNN_STATUS_SUCCESS;
}
cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, std::int64_t count,
                                       const void* values) {
  return status_of([&] {
    emulator::Descriptor& to = descriptor_at(descriptor);
    emulator::demand(!to.finalized && count > 0, "an attribute is empty, or comes too late");
    const bool wide = type == CUDNN_TYPE_INT64 || type == CUDNN_TYPE_VOID_PTR ||
                      type == CUDNN_TYPE_HANDLE || type == CUDNN_TYPE_BACKEND_DESCRIPTOR;
    const std::int64_t bytes = count * (wide ? 8 : type == CUDNN_TYPE_BOOLEAN ? 1 : 4);
    const auto* const first = static_cast<const std::byte*>(values);
    to.attributes[name] = {type, {first, first + bytes}};
    if (type != CUDNN_TYPE_BACKEND_DESCRIPTOR) return;
    for (const emulator::Descriptor* part : to.parts(name)) {
      emulator::demand(part->finalized, "a part is not finalised");
    }
  });
}
cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor) {
  return status_of([&] { emulator::finalize(descriptor_at(descriptor)); });
}
cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t /*type*/, std::int64_t most,
                                       std::int64_t* count, void* values) {
  return status_of([&] { *count = emulator::get(descriptor_at(descriptor), name, most, values); });
}
cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t plan,
                                  cudnnBackendDescriptor_t pack) {
  return status_of(
      [&] { emulator::execute(handle->stream, descriptor_at(plan), descriptor_at(pack)); });
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
