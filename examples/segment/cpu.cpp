#include "encoding/cpu.hpp"

#include <cmath>
#include <memory>
#include <string>

#include "segment/network_on.hpp"

namespace segment {

std::unique_ptr<Network> make_cpu_network(const SegmenterSpec& spec, std::uint64_t seed,
                                          const Device& device, CommunicatorRef host) {
  // The back end keeps its own plans. By default oneDNN would pile up 1,024 more as sizes vary.
  dnnl_set_primitive_cache_capacity(64);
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

std::string describe_cpu_peaks(int threads) {
  const PeakRates peaks = measure_cpu_peaks(threads);
  return detail::text("at best, on the rank's threads: ", std::lround(peaks.flop_per_second / 1e9),
                      " GFLOP/s in fp32, ", std::lround(peaks.bytes_per_second / 1e9), " GB/s\n");
}

}  // namespace segment
