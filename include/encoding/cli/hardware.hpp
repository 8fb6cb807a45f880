#pragma once

// What --device comes to, in this build and on this machine.

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <vector>

#include "encoding/cli/backend.hpp"
#include "encoding/cli/gpu_count.hpp"
#include "encoding/cli/gpu_places.hpp"
#include "encoding/comm/host_limits.hpp"
#include "encoding/comm/rendezvous/protocol.hpp"

namespace encoding::detail::program {

class Hardware {
 public:
  enum class Ranks : bool { threads, mpi_processes };

  /// `device` is auto, cpu or cuda.
  Hardware(const std::string& device, const ProgramBackends& backends, Ranks ranks)
      : ranks_(ranks) {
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

  [[nodiscard]] int gpus() const { return static_cast<int>(found_.devices.size()); }
  [[nodiscard]] bool has_process_for_each_rank() const { return ranks_ == Ranks::mpi_processes; }

  /// Refuses thread ranks that cannot run, before any data is read.
  void check(const Cluster& cluster, int ranks) const {
    require(cluster.machine < cluster.machines, "--rank is ", cluster.machine,
            ", but --world-size ", cluster.machines, " numbers the machines from 0 to ",
            cluster.machines - 1);
    if (cluster.machines > 1) rendezvous::Endpoint::of(cluster.url);
    require(cluster.machines == 1 || gpus() > 0,
            "--world-size joins machines by their GPUs; on the CPU, start them with mpirun");
    static_cast<void>(gpu_of(0, ranks));
  }

  /// None on the CPU. CUDA_VISIBLE_DEVICES may show each of MPI's processes only its own GPU.
  [[nodiscard]] std::optional<int> gpu_of(int local_rank, int local_ranks) const {
    if (gpus() == 0) return std::nullopt;
    if (gpus() == 1 && has_process_for_each_rank()) return 0;
    require_gpu_for_each_rank(local_ranks, gpus());
    return local_rank;
  }

  /// All ranks call it, once they agree on using GPUs.
  void check_places(CommunicatorRef host, const DeviceSettings& device) const {
    const bool spans_processes = has_process_for_each_rank() || host.size() > device.local_ranks;
    if (device.gpu && spans_processes)
      check_gpu_places(host, nccl_host_name(), found_, *device.gpu);
  }

  /// All ranks call it, and get the same. TF32 is the default on GPUs, unless one of them has none:
  /// the forms that convolutions take for tensor cores would only cost time there.
  [[nodiscard]] Precision precision(CommunicatorRef host, std::optional<int> gpu,
                                    std::optional<Precision> asked) const {
    if (!gpu) return asked.value_or(Precision::fp32);
    constexpr int first_with_tf32 = 80;
    const int oldest = std::ranges::min(gather(host, found_.devices[*gpu].capability));
    const Precision wanted = asked.value_or(Precision::tf32);
    return wanted == Precision::tf32 && oldest < first_with_tf32 ? Precision::fp32 : wanted;
  }

  /// What the user may have meant otherwise.
  [[nodiscard]] std::vector<std::string> notices(const DeviceSettings& device,
                                                 std::optional<Precision> asked) const {
    std::vector<std::string> said;
    if (asked && *asked != device.precision) {
      said.emplace_back("--precision tf32 has no effect: a GPU of this job is older than sm_80");
    }
    if (has_process_for_each_rank() && gpus() > device.local_ranks) {
      said.push_back(text("only ", device.local_ranks, " of this machine's ", gpus(),
                          " GPUs will work, since each MPI process takes one; start one for each"));
    }
    return said;
  }

  [[nodiscard]] std::string note(const DeviceSettings& device) const {
    const char* const precision =
        std::array{"fp32", "tf32", "bf16"}[static_cast<std::size_t>(device.precision)];
    if (device.gpu) {
      return text("device: ", device.local_ranks, " x ", found_.devices[*device.gpu].name, ", ",
                  precision);
    }
    return text("device: CPU, ", precision,
                found_.why_none.empty() ? "" : " (" + found_.why_none + ")");
  }

 private:
  Ranks ranks_;
  const ProgramBackend* cpu_ = nullptr;
  const ProgramBackend* gpu_ = nullptr;
  Gpus found_;
};

}  // namespace encoding::detail::program
