#pragma once

#include <cmath>
#include <functional>
#include <string>

#include "encoding/backend/cpu/backend.hpp"
#include "encoding/backend/cpu/peak.hpp"
#include "encoding/comm/platform.hpp"

namespace encoding::detail {

template <>
struct PlatformOf<Cpu> {
  static Platform platform() {
    return {.default_threads = default_threads, .describe_peaks = describe_peaks};
  }

  static CpuOptions options(const DeviceSettings& device) {
    // The back end keeps its own plans. By default oneDNN would pile up 1,024 more as sizes vary.
    dnnl_set_primitive_cache_capacity(64);
    const std::size_t share = host_limits().memory / device.local_ranks;
    return {.threads = device.threads,
            .precision = device.precision,
            .memory_limit = device.memory_limit > 0 ? device.memory_limit : share,
            .profile = device.profile};
  }

  static std::function<CommunicatorRef()> join(Cpu& /*backend*/, CommunicatorRef host,
                                               RankOptions /*options*/) {
    return [host] { return host; };
  }

  static std::string describe_peaks(int threads) {
    const PeakRates peaks = measure_cpu_peaks(threads);
    return text("at best, on the rank's threads: ", std::lround(peaks.flop_per_second / 1e9),
                " GFLOP/s in fp32, ", std::lround(peaks.bytes_per_second / 1e9), " GB/s\n");
  }
};

}  // namespace encoding::detail
