#include <cmath>
#include <string>

#include "common/device.hpp"
#include "encoding/backend/cpu/peak.hpp"

namespace program {

std::string describe_cpu_peaks(int threads) {
  const PeakRates peaks = measure_cpu_peaks(threads);
  return detail::text("at best, on the rank's threads: ", std::lround(peaks.flop_per_second / 1e9),
                      " GFLOP/s in fp32, ", std::lround(peaks.bytes_per_second / 1e9), " GB/s\n");
}

}  // namespace program
