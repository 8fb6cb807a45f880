#pragma once

// CUB's scan and selection. On integers, they give the same bits in whatever order blocks run.
// They are templates so that CUB's kernels are compiled only where something calls them.

#include <thrust/iterator/counting_iterator.h>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_select.cuh>

#include "encoding/backend/cuda/aside.hpp"
#include "encoding/core/scan.hpp"

namespace encoding::detail::gpu {

/// Queues `algorithm(workspace, bytes, stream)`, which without a workspace only sets `bytes`.
template <class Algorithm, class... Identity>
void enqueue_with_workspace(Stream& stream, Aside& aside, const char* doing,
                            const Algorithm& algorithm, const Identity&... identity) {
  select(stream.device());
  std::size_t wanted = 0;
  check(algorithm(nullptr, wanted, nullptr), doing);
  const Tensor scratch = aside.scratch_bytes(wanted);
  void* const workspace = scratch.mutable_data<void>();
  stream.enqueue(
      [=](cudaStream_t queue) {
        std::size_t bytes = wanted;
        check(algorithm(workspace, bytes, queue), doing);
      },
      doing, workspace, identity...);
}

template <std::same_as<ExclusiveScan> Scan>
void exclusive_scan(Stream& stream, Aside& aside, const Scan& scan) {
  enqueue_with_workspace(
      stream, aside, "scanning",
      [scan](void* workspace, std::size_t& bytes, cudaStream_t queue) {
        return cub::DeviceScan::ExclusiveSum(workspace, bytes, scan.values, scan.values,
                                             static_cast<int>(scan.count), queue);
      },
      scan.values, scan.count);
}

template <std::same_as<SelectMarked> Selection>
void select_marked(Stream& stream, Aside& aside, const Selection& selection) {
  enqueue_with_workspace(
      stream, aside, "selecting",
      [selection](void* workspace, std::size_t& bytes, cudaStream_t queue) {
        return cub::DeviceSelect::Flagged(
            workspace, bytes, thrust::counting_iterator<std::int32_t>(0), selection.marks,
            selection.indices, selection.found, static_cast<int>(selection.count), queue);
      },
      selection.marks, selection.count, selection.indices, selection.found);
}

}  // namespace encoding::detail::gpu
