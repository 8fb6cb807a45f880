#include "encoding/cpu.hpp"

#include <memory>

#include "segment/network_on.hpp"

namespace segment {

std::unique_ptr<Network> make_cpu_network(const SegmenterSpec& spec, std::uint64_t seed,
                                          const Device& device, CommunicatorRef host) {
  const std::size_t share = detail::physical_memory() / device.local_ranks;
  auto network = std::make_unique<NetworkOn<Cpu>>(
      spec, seed,
      CpuOptions{.threads = device.threads,
                 .precision = device.precision,
                 .memory_limit = device.memory_limit > 0 ? device.memory_limit : share,
                 .profile = device.profile});
  network->join(host);
  return network;
}

}  // namespace segment
