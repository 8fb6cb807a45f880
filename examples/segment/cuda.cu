#include "encoding/cuda.hpp"

#include <memory>
#include <optional>

#include "segment/cuda.hpp"
#include "segment/network_on.hpp"

namespace segment {
namespace {

class CudaNetwork final : public NetworkOn<Cuda> {
 public:
  CudaNetwork(const SegmenterSpec& spec, std::uint64_t seed, const Device& device,
              CommunicatorRef host)
      : NetworkOn(spec, seed,
                  {.device = device.gpu.value(),
                   .precision = device.precision,
                   .autotune = device.autotune,
                   .graphs = device.graphs,
                   .memory_limit = device.memory_limit,
                   .profile = device.profile}),
        host_(host),
        rank_options_(device.rank_options) {}

  Parameters start_training(const Learning& learning) override {
    join_gpus();
    return NetworkOn::start_training(learning);
  }
  void average_norms(const Batch& batch, Index earlier) override {
    join_gpus();
    NetworkOn::average_norms(batch, earlier);
  }
  [[nodiscard]] bool runs_ahead() const override { return true; }

 private:
  /// It takes seconds, and prediction does without.
  void join_gpus() {
    if (!world_) join(world_.emplace(context().backend(), host_, rank_options_));
  }

  CommunicatorRef host_;
  RankOptions rank_options_;
  std::optional<NcclRank> world_;
};

}  // namespace

Gpus find_gpus() {
  const CudaDevices found = find_cuda_devices();
  Gpus gpus{.why_none = found.why_none};
  for (const CudaDevice& device : found.devices) gpus.names.push_back(device.name);
  return gpus;
}

std::unique_ptr<Network> make_cuda_network(const SegmenterSpec& spec, std::uint64_t seed,
                                           const Device& device, CommunicatorRef host) {
  return std::make_unique<CudaNetwork>(spec, seed, device, host);
}

void run_on_cluster(int gpus, const Cluster& cluster,
                    const std::function<void(CommunicatorRef, int)>& body, RankOptions options) {
  run_ranks(gpus, {cluster.machines, cluster.machine, cluster.url}, body, options);
}

}  // namespace segment
