#pragma once

// What --device comes to, in this build and on this machine.

#include <array>
#include <optional>
#include <string>

#include "encoding/cli/backend.hpp"
#include "encoding/cli/gpu_count.hpp"
#include "encoding/comm/host_limits.hpp"
#include "encoding/comm/mpi_launch.hpp"

namespace encoding::detail::program {

class Hardware {
 public:
  /// `device` is auto, cpu or cuda.
  Hardware(const std::string& device, const ProgramBackends& backends) {
    for (const ProgramBackend& one : backends) (one.is_gpu() ? gpu_ : cpu_) = &one;
    if (device != "cpu") {
      found_ = gpu_ != nullptr ? gpu_->platform.find_gpus()
                               : Gpus{.why_none = "this program was built without CUDA"};
    }
    if (cpu_ == nullptr) {
      require(device != "cpu", "this program was built for GPUs alone; use --device cuda");
      require(gpus() > 0, "this program was built for GPUs alone, and ", found_.why_none);
    }
    require(gpus() > 0 || device != "cuda", "no GPU can be used: ", found_.why_none,
            "; use --device cpu");
  }

  /// The back end that the networks run on.
  [[nodiscard]] const ProgramBackend& backend() const { return *(gpus() > 0 ? gpu_ : cpu_); }
  [[nodiscard]] int usable_threads() const {
    return cpu_ != nullptr ? cpu_->platform.default_threads() : host_limits().cores;
  }

  [[nodiscard]] int gpus() const { return static_cast<int>(found_.names.size()); }

  /// Refuses thread ranks that cannot run, before any data is read.
  void check(const Cluster& cluster, int ranks) const {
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
    if (gpus() == 1 && launched_by_mpi()) return 0;
    require_gpu_for_each_rank(local_ranks, gpus());
    return local_rank;
  }

  [[nodiscard]] std::string note(const DeviceSettings& device) const {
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
  const ProgramBackend* cpu_ = nullptr;
  const ProgramBackend* gpu_ = nullptr;
  Gpus found_;
};

}  // namespace encoding::detail::program
