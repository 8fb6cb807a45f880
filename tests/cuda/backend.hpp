#pragma once

// Makes `Cuda` the back end under test, on a GPU or on the emulator.

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "encoding/autograd/context.hpp"
#include "encoding/comm/thread_ranks.hpp"
#include "encoding/cuda.hpp"

namespace encoding::testing {

using TestBackend = Cuda;

/// NCCL wants a GPU for each rank. Where there are too few, ranks share one and talk by the host.
struct SharingRank {
  Cuda* backend;
  ThreadRank* host;

  [[nodiscard]] int rank() const { return host->rank(); }
  [[nodiscard]] int size() const { return host->size(); }
  void all_reduce(std::span<float> values) const {
    std::vector<float> copy(values.size());
    backend->download(copy.data(), values.data(), values.size_bytes());
    host->all_reduce(copy);
    backend->upload(values.data(), copy.data(), values.size_bytes());
  }
  void all_gather(std::span<const std::byte> mine, std::span<std::byte> all) const {
    std::vector<std::byte> own(mine.size());
    std::vector<std::byte> gathered(all.size());
    backend->download(own.data(), mine.data(), mine.size());
    host->all_gather(own, gathered);
    backend->upload(all.data(), gathered.data(), all.size());
  }
};

inline void on_ranks(int ranks, const std::function<void(Context<Cuda>&, CommunicatorRef)>& body,
                     const CudaOptions& options = {}) {
  const bool shares = find_cuda_devices().count() < ranks;
  run_ranks(ranks, [&](ThreadRank& host) {
    CudaOptions own = options;
    own.device = shares ? 0 : host.rank();
    Context<Cuda> context(own);
    if (shares) {
      SharingRank world{&context.backend(), &host};
      body(context, world);
    } else {
      NcclRank world(context.backend(), host);
      body(context, world);
    }
  });
}

}  // namespace encoding::testing
