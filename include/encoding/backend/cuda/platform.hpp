#pragma once

#include <functional>
#include <memory>

#include "encoding/backend/cuda/nccl/machines.hpp"
#include "encoding/comm/platform.hpp"

namespace encoding::detail {

template <>
struct PlatformOf<Cuda> {
  static Platform platform() { return {.find_gpus = find_gpus, .run_on_cluster = run_on_cluster}; }

  static CudaOptions options(const DeviceSettings& device) {
    return {.device = device.gpu.value(),
            .precision = device.precision,
            .autotune = device.autotune,
            .graphs = device.graphs,
            .memory_limit = device.memory_limit,
            .profile = device.profile};
  }

  /// Joining the GPUs takes seconds, so it waits for the first call: prediction makes none.
  static std::function<CommunicatorRef()> join(Cuda& backend, CommunicatorRef host,
                                               RankOptions options) {
    return [&backend, host, options, world = std::shared_ptr<NcclRank>()]() mutable {
      if (!world) world = std::make_shared<NcclRank>(backend, host, options);
      return CommunicatorRef(*world);
    };
  }

  static Gpus find_gpus() {
    const CudaDevices found = find_cuda_devices();
    Gpus gpus{.why_none = found.why_none, .permitted = gpu::count_permitted_gpus()};
    for (const CudaDevice& device : found.devices) {
      gpus.devices.push_back({device.name, device.capability, device.uuid});
    }
    return gpus;
  }

  static void run_on_cluster(int gpus, const Cluster& cluster,
                             const std::function<void(CommunicatorRef, int)>& body,
                             RankOptions options) {
    run_ranks(gpus, {cluster.machines, cluster.machine, cluster.url}, body, options);
  }
};

}  // namespace encoding::detail
