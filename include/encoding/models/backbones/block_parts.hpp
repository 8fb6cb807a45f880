#pragma once

// What the blocks of EfficientNet, ConvNeXt and DINOv2 have in common.

#include <string>

#include "encoding/nn/concepts.hpp"
#include "encoding/ops/compute.hpp"
#include "encoding/ops/stochastic_depth.hpp"

namespace encoding::detail {

inline void require_dilatable_stride(const char* network, Index output_stride) {
  require(output_stride == 8 || output_stride == 16 || output_stride == 32, network,
          ": the output stride is ", output_stride, ", and must be 8, 16 or 32");
}

/// The rate of stochastic depth, which rises evenly from 0 in block 0 to `rate` in block `last`.
inline float rate_at_depth(float rate, Index block, Index last) {
  require(rate >= 0 && rate < 1, "`stochastic_depth` is ", rate,
          ", but must be at least 0 and below 1");
  return rate * static_cast<float>(block) / static_cast<float>(max_of<Index>(last, 1));
}

/// shortcut + scale * branch, with a scale for each channel and stochastic depth on the branch.
template <Backend B>
Variable add_scaled_branch(Tape<B>& tape, const Variable& shortcut, const Variable& scale,
                           const Variable& branch, float drop_rate) {
  return compute(tape, shortcut + scale * stochastic_depth(tape, branch, drop_rate));
}

/// The layer, with biases that start at 0.
template <Visitable M>
M with_zero_bias(M layer) {
  layer.visit(Visitor([](const std::string& name, Parameter& parameter) {
    if (name == "bias") parameter.set_init(Init::constant(0));
  }));
  return layer;
}

}  // namespace encoding::detail
