#pragma once

// Which GPUs there are. Any C++ compiler builds this, and it runs without a driver.

#include <unistd.h>

#include <cstddef>
#include <string>
#include <vector>

#include "encoding/backend/cuda/runtime.hpp"

namespace encoding {

/// What the driver says of one GPU.
struct CudaDevice {
  std::string name{};
  int capability = 0;  ///< 90 for compute capability 9.0
  std::size_t memory_bytes = 0;
  std::string uuid{};  ///< 16 bytes, which are the same in every process
};

/// The GPUs that this process may use, by their numbers.
struct CudaDevices {
  std::vector<CudaDevice> devices{};
  std::string why_none{};  ///< empty if there are some

  [[nodiscard]] int count() const { return static_cast<int>(devices.size()); }
};

/// Lists the GPUs. With no driver, or one that fails, the list is empty and `why_none` says why.
inline CudaDevices find_cuda_devices() {
  int count = 0;
  cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaSuccess && count == 0) status = cudaErrorNoDevice;
  CudaDevices found;
  for (int device = 0; status == cudaSuccess && device < count; ++device) {
    cudaDeviceProp properties{};
    status = cudaGetDeviceProperties(&properties, device);
    found.devices.push_back({properties.name, 10 * properties.major + properties.minor,
                             properties.totalGlobalMem,
                             std::string(properties.uuid.bytes, sizeof properties.uuid.bytes)});
  }
  if (status == cudaSuccess) return found;
  detail::gpu::forget_last_error();
  if (status != cudaErrorInsufficientDriver) return {{}, cudaGetErrorString(status)};
  return {{}, detail::text("there is no NVIDIA driver for CUDA ", CUDART_VERSION / 1000)};
}

namespace detail::gpu {

/// The GPUs whose device files this process may open. Slurm's control groups take those away,
/// whereas CUDA_VISIBLE_DEVICES only hides a GPU, and NCCL can still reach it.
inline int count_permitted_gpus() {
  constexpr int most_gpus = 64;
  int count = 0;
  for (int minor = 0; minor < most_gpus; ++minor) {
    count += int{::access(text("/dev/nvidia", minor).c_str(), R_OK | W_OK) == 0};
  }
  return count;
}

}  // namespace detail::gpu
}  // namespace encoding
