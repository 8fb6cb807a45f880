// The calls of the CUDA runtime that the back end makes.

#include <algorithm>
#include <cstring>

#include "cuda/emulator/machine.hpp"

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
struct CUstream_st {};
struct CUevent_st {
  emulator::Point point;
  bool is_timed;
  int polls = 0;
  // Where it was last recorded in a capture, and the point that each replay gives it.
  std::shared_ptr<emulator::Capture> capture;
  cudaStream_t stream = nullptr;
  std::shared_ptr<emulator::Point> replayed;
};
struct CUgraph_st {
  std::vector<emulator::Node> nodes;
};
struct CUgraphExec_st : CUgraph_st {};

namespace emulator {
namespace {

thread_local bool capturing = false;

void forbid_in_capture() {
  if (capturing) fault("a wait, query or allocation while a graph is captured");
}

cudaError_t allocate(void** address, std::size_t bytes, int device) {
  forbid_in_capture();
  std::size_t used = bytes;
  for (const auto& entry : machine().allocations) {
    if (entry.second.device == device) used += entry.second.bytes;
  }
  if (used > machine().device_bytes || posix_memalign(address, 256, bytes) != 0) {
    return fail(cudaErrorMemoryAllocation);
  }
  // NaN in either element type. The rest of a large segment is left untouched, to save time.
  constexpr std::size_t most_filled = std::size_t{16} << 20U;
  if (device != pinned && machine().computes)
    std::memset(*address, 0xFF, std::min(bytes, most_filled));
  machine().allocations[static_cast<std::byte*>(*address)] = {bytes, device};
  ++machine().counts.allocations;
  return cudaSuccess;
}

bool release(void* address) {
  if (machine().allocations.erase(static_cast<std::byte*>(address)) == 0) fault("a wrong free");
  std::free(address);
  return true;
}

/// Freeing waits for the whole device.
cudaError_t free_now(void* address) {
  Lock lock;
  forbid_in_capture();
  ++machine().counts.stalls;
  const int owner = machine().allocations.at(static_cast<std::byte*>(address)).device;
  for (const auto& entry : std::map(machine().queues)) {
    if (entry.second->device != (owner == pinned ? current_device : owner)) continue;
    lock.wait_for(Point::end_of(entry.second));
  }
  release(address);
  return cudaSuccess;
}

}  // namespace
}  // namespace emulator

using emulator::computing;
using emulator::current_device;
using emulator::fail;
using emulator::forbid_in_capture;
using emulator::lies_in;
using emulator::Lock;
using emulator::machine;
using emulator::Point;
using emulator::queue_of;
using emulator::submit;

cudaError_t cudaGetLastError() { return std::exchange(emulator::last_error, cudaSuccess); }
const char* cudaGetErrorString(cudaError_t error) {
  return error == cudaErrorInvalidValue ? "invalid argument" : "an emulated error";
}

cudaError_t cudaGetDeviceCount(int* count) {
  if (machine().devices == 0) return fail(cudaErrorInsufficientDriver);
  *count = machine().devices;
  return cudaSuccess;
}
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int /*device*/) {
  std::snprintf(properties->name, sizeof(properties->name), "emulated GPU");
  properties->major = 9;
  properties->totalGlobalMem = machine().device_bytes;
  return cudaSuccess;
}
cudaError_t cudaDeviceSynchronize() {
  Lock lock;
  forbid_in_capture();
  ++machine().counts.stalls;
  for (const auto& entry : std::map(machine().queues)) {
    if (entry.second->device == current_device) lock.wait_for(Point::end_of(entry.second));
  }
  return cudaSuccess;
}
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int /*device*/) {
  if (attribute != cudaDevAttrMultiProcessorCount) return fail(cudaErrorInvalidValue);
  *value = machine().multiprocessors;
  return cudaSuccess;
}
cudaError_t cudaSetDevice(int device) {
  if (device < 0 || device >= machine().devices) return fail(cudaErrorInvalidDevice);
  current_device = device;
  return cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* /*kernel*/) {
  attributes->ptxVersion = 75;  // emulated kernels never overlap
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** address, std::size_t bytes) {
  const Lock lock;
  return emulator::allocate(address, bytes, current_device);
}
cudaError_t cudaMallocAsync(void** address, std::size_t bytes, cudaStream_t /*stream*/) {
  return cudaMalloc(address, bytes);
}
cudaError_t cudaHostAlloc(void** address, std::size_t bytes, unsigned /*flags*/) {
  const Lock lock;
  return emulator::allocate(address, bytes, emulator::pinned);
}
cudaError_t cudaFree(void* address) { return emulator::free_now(address); }
cudaError_t cudaFreeHost(void* address) { return emulator::free_now(address); }
cudaError_t cudaFreeAsync(void* address, cudaStream_t stream) {
  const Lock lock;
  return submit(stream, [address] { return emulator::release(address); });
}

cudaError_t cudaMemsetAsync(void* to, int value, std::size_t bytes, cudaStream_t stream) {
  const Lock lock;
  if (!lies_in(current_device, to, bytes)) return fail(cudaErrorInvalidValue);
  ++machine().counts.clears;
  return submit(stream, computing([=] { return std::memset(to, value, bytes) == to; }));
}
cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  const Lock lock;
  if (lies_in(current_device, to, bytes) == (kind == cudaMemcpyDeviceToHost) ||
      lies_in(current_device, from, bytes) == (kind == cudaMemcpyHostToDevice)) {
    return fail(cudaErrorInvalidValue);
  }
  return submit(stream, computing([=] { return std::memcpy(to, from, bytes) == to; }));
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  const Lock lock;
  *stream = new CUstream_st;
  machine().queues[*stream] = std::make_shared<emulator::Queue>();
  machine().queues[*stream]->device = current_device;
  return cudaSuccess;
}
cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  Lock lock;
  lock.wait_for(Point::end_of(machine().queues.at(stream)));
  machine().queues.erase(stream);
  delete stream;
  return cudaSuccess;
}
cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  Lock lock;
  forbid_in_capture();
  ++machine().counts.stalls;
  lock.wait_for(Point::end_of(machine().queues.at(stream)));
  return cudaSuccess;
}
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  const Lock lock;
  const auto wait_for = [](cudaStream_t waiting, const Point& point) {
    return submit(waiting, [point] { return point.advance(); });
  };
  if (!event->capture) {
    forbid_in_capture();
    return wait_for(stream, event->point);
  }
  if (queue_of(event->capture->origin)->capture != event->capture) {
    return fail(cudaErrorCapturedEvent);
  }
  queue_of(stream)->capture = event->capture;
  if (stream == event->capture->origin) event->capture->unjoined.erase(event->stream);
  event->capture->add(stream, [wait_for, point = event->replayed](cudaStream_t replaying) {
    return wait_for(replaying, *point);
  });
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  *event = new CUevent_st{{}, (flags & cudaEventDisableTiming) == 0};
  return cudaSuccess;
}
cudaError_t cudaEventDestroy(cudaEvent_t event) {
  const Lock lock;
  delete event;
  return cudaSuccess;
}
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  const Lock lock;
  const auto queue = queue_of(stream);
  if (!queue) return fail(cudaErrorInvalidResourceHandle);
  event->capture = queue->capture;
  if (queue->capture) {
    event->stream = stream;
    event->replayed = std::make_shared<Point>();
    queue->capture->add(stream, [point = event->replayed](cudaStream_t replaying) {
      *point = Point::end_of(queue_of(replaying));
      return cudaSuccess;
    });
    return cudaSuccess;
  }
  forbid_in_capture();
  event->point = Point::end_of(queue);
  event->polls = 0;
  return cudaSuccess;
}
/// Time passes for whoever keeps asking.
cudaError_t cudaEventQuery(cudaEvent_t event) {
  const Lock lock;
  forbid_in_capture();
  const bool reached = ++event->polls > 3 ? event->point.advance() : event->point.reached();
  return reached ? cudaSuccess : cudaErrorNotReady;
}
cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  Lock lock;
  forbid_in_capture();
  lock.wait_for(event->point);
  return cudaSuccess;
}
/// Each piece of work takes a millisecond.
cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  const Lock lock;
  if (!start->is_timed || !end->is_timed) return fail(cudaErrorInvalidResourceHandle);
  if (!start->point.reached() || !end->point.reached()) return cudaErrorNotReady;
  *milliseconds = static_cast<float>(end->point.count - start->point.count);
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  const Lock lock;
  const auto queue = queue_of(stream);
  if (!queue || queue->capture) return fail(cudaErrorIllegalState);
  queue->capture = std::make_shared<emulator::Capture>(emulator::Capture{stream});
  emulator::capturing = true;
  return cudaSuccess;
}
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  const Lock lock;
  const auto queue = queue_of(stream);
  if (!queue || !queue->capture) return fail(cudaErrorIllegalState);
  const std::shared_ptr<emulator::Capture> capture = queue->capture;
  for (const auto& entry : machine().queues) {
    if (entry.second->capture == capture) entry.second->capture.reset();
  }
  emulator::capturing = false;
  if (!capture->unjoined.empty()) return fail(cudaErrorStreamCaptureUnjoined);
  *graph = new CUgraph_st{std::move(capture->nodes)};
  return cudaSuccess;
}
cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph,
                                 unsigned long long /*flags*/) {
  const Lock lock;
  if (current_device == machine().device_without_graphs) return fail(cudaErrorMemoryAllocation);
  *executable = new CUgraphExec_st{*graph};
  return cudaSuccess;
}
cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  const Lock lock;
  ++machine().counts.graph_launches;
  for (const emulator::Node& node : executable->nodes) {
    if (const cudaError_t status = node(stream); status != cudaSuccess) return status;
  }
  return cudaSuccess;
}
cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  const Lock lock;
  delete graph;
  return cudaSuccess;
}
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  const Lock lock;
  delete executable;
  return cudaSuccess;
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
