#pragma once

// What --device comes to, in this build and on this machine.

#include <array>
#include <cstddef>
#include <optional>
#include <string>

#include "common/gpu_count.hpp"
#include "common/gpus.hpp"
#include "encoding/comm/host_limits.hpp"
#include "encoding/comm/mpi_launch.hpp"

#ifdef ENCODING_WITH_CPU
#include "encoding/backend/cpu/team.hpp"
#endif

namespace program {

inline int usable_threads() {
#ifdef ENCODING_WITH_CPU
  return encoding::detail::default_threads();
#else
  return encoding::host_limits().cores;
#endif
}

class Hardware {
 public:
  /// `device` is auto, cpu or cuda.
  explicit Hardware(const std::string& device) {
    using encoding::detail::require;
    if (device != "cpu") {
#ifdef ENCODING_WITH_CUDA
      found_ = find_gpus();
#else
      found_.why_none = "this program was built without CUDA";
#endif
    }
#ifndef ENCODING_WITH_CPU
    require(device != "cpu", "this program was built for GPUs alone; use --device cuda");
    require(gpus() > 0, "this program was built for GPUs alone, and ", found_.why_none);
#endif
    require(gpus() > 0 || device != "cuda", "no GPU can be used: ", found_.why_none,
            "; use --device cpu");
  }

  [[nodiscard]] int gpus() const { return static_cast<int>(found_.names.size()); }

  /// Refuses thread ranks that cannot run, before any data is read.
  void check(const Cluster& cluster, int ranks) const {
    using encoding::detail::require;
    require(cluster.machine < cluster.machines, "--rank is ", cluster.machine,
            ", but --world-size ", cluster.machines, " numbers the machines from 0 to ",
            cluster.machines - 1);
    require(cluster.machines == 1 || gpus() > 0,
            "--world-size joins machines by their GPUs; on the CPU, start them with mpirun");
    static_cast<void>(gpu_of(0, ranks));
  }

  /// None on the CPU. A launcher may show each of its processes only that one's GPU.
  [[nodiscard]] std::optional<int> gpu_of(int local_rank, int local_ranks) const {
    if (gpus() == 0) return std::nullopt;
    if (gpus() == 1 && encoding::launched_by_mpi()) return 0;
    require_gpu_for_each_rank(local_ranks, gpus());
    return local_rank;
  }

  [[nodiscard]] std::string note(const Device& device) const {
    using encoding::detail::text;
    const char* const precision =
        std::array{"fp32", "tf32", "bf16"}[static_cast<std::size_t>(device.precision)];
    if (device.gpu) {
      return text("device: ", device.local_ranks, " x ", found_.names[*device.gpu], ", ",
                  precision);
    }
    return text("device: CPU, ", precision,
                found_.why_none.empty() ? "" : " (" + found_.why_none + ")");
  }

 private:
  Gpus found_;
};

}  // namespace program
