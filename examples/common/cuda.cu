#include "encoding/cuda.hpp"

#include "common/gpus.hpp"

namespace program {

Gpus find_gpus() {
  const CudaDevices found = find_cuda_devices();
  Gpus gpus{.why_none = found.why_none};
  for (const CudaDevice& device : found.devices) gpus.names.push_back(device.name);
  return gpus;
}

void run_on_cluster(int gpus, const Cluster& cluster,
                    const std::function<void(CommunicatorRef, int)>& body, RankOptions options) {
  run_ranks(gpus, {cluster.machines, cluster.machine, cluster.url}, body, options);
}

}  // namespace program
