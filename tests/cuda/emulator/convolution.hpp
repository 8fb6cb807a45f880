#pragma once

// The arithmetic of the cuDNN stand-in: patches times weights. It shares no code with a back end.

#include <oneapi/dnnl/dnnl.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

namespace emulator {

/// Elements with channels last; the sizes are N, C, H, W.
struct Dense {
  std::array<std::int64_t, 4> sizes;
  std::vector<float> values;
};

struct Convolver {
  using Pair = std::array<std::int64_t, 2>;
  Dense& x;
  Dense& weights;
  Dense& y;
  Pair stride;
  Pair padding;
  Pair dilation;

  std::int64_t rows = y.sizes[0] * y.sizes[2] * y.sizes[3];
  std::int64_t group_inputs = weights.sizes[1];
  std::int64_t groups = x.sizes[1] / group_inputs;
  std::int64_t group_outputs = y.sizes[1] / groups;
  std::int64_t patch = weights.sizes[2] * weights.sizes[3] * group_inputs;
  std::vector<float> patches = std::vector<float>(rows * patch);

  // Each pass adds to its result.
  void forward() {
    for (std::int64_t group = 0; group < groups; ++group) {
      gather(group);
      dnnl_sgemm('N', 'T', rows, group_outputs, patch, 1, patches.data(), patch, weights_of(group),
                 patch, 1, outputs_of(group), y.sizes[1]);
    }
  }
  void backward_data() {
    for (std::int64_t group = 0; group < groups; ++group) {
      dnnl_sgemm('N', 'N', rows, patch, group_outputs, 1, outputs_of(group), y.sizes[1],
                 weights_of(group), patch, 0, patches.data(), patch);
      for_taps(group, [&](float* pixel, const float* tap) {
        for (std::int64_t c = 0; c < group_inputs; ++c) pixel[c] += tap[c];
      });
    }
  }
  void backward_weights() {
    for (std::int64_t group = 0; group < groups; ++group) {
      gather(group);
      dnnl_sgemm('T', 'N', group_outputs, patch, rows, 1, outputs_of(group), y.sizes[1],
                 patches.data(), patch, 1, weights_of(group), patch);
    }
  }

  float* weights_of(std::int64_t group) { return &weights.values[group * group_outputs * patch]; }
  float* outputs_of(std::int64_t group) { return &y.values[group * group_outputs]; }
  void gather(std::int64_t group) {
    for_taps(group, [&](const float* pixel, float* tap) { std::copy_n(pixel, group_inputs, tap); });
  }

  /// Calls `visit(pixel, tap)` for each place of `patches` that does not fall on padding.
  template <class Visit>
  void for_taps(std::int64_t group, Visit visit) {
    const auto [images, channels, height, width] = x.sizes;
    const std::int64_t taps = weights.sizes[2] * weights.sizes[3];
    for (std::int64_t row = 0; row < rows; ++row) {
      const std::int64_t image = row / (y.sizes[2] * y.sizes[3]);
      const std::int64_t top = row / y.sizes[3] % y.sizes[2] * stride[0] - padding[0];
      const std::int64_t left = row % y.sizes[3] * stride[1] - padding[1];
      for (std::int64_t tap = 0; tap < taps; ++tap) {
        const std::int64_t down = top + tap / weights.sizes[3] * dilation[0];
        const std::int64_t across = left + tap % weights.sizes[3] * dilation[1];
        if (down < 0 || down >= height || across < 0 || across >= width) continue;
        const std::int64_t pixel = (image * height + down) * width + across;
        visit(&x.values[pixel * channels + group * group_inputs],
              &patches[row * patch + tap * group_inputs]);
      }
    }
  }
};

}  // namespace emulator
