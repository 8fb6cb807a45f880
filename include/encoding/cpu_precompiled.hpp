#pragma once

// What most networks run on the CPU. Where ENCODING_CPU_PRECOMPILED is defined, cpu.hpp includes
// this list, and the compiler leaves all of it to cpu_precompiled.cpp. What is not listed compiles
// where it is used.

#include <optional>
#include <vector>

#include "encoding/backend/cpu/backend.hpp"
#include "encoding/models/backbones/resnet_blocks.hpp"
#include "encoding/nn/conv2d.hpp"
#include "encoding/nn/initialize.hpp"
#include "encoding/ops/attention.hpp"
#include "encoding/ops/batch_norm.hpp"
#include "encoding/ops/concatenate.hpp"
#include "encoding/ops/cross_entropy.hpp"
#include "encoding/ops/dropout.hpp"
#include "encoding/ops/layer_norm.hpp"
#include "encoding/ops/matmul.hpp"
#include "encoding/ops/nearest.hpp"
#include "encoding/ops/pool.hpp"
#include "encoding/ops/presence_loss.hpp"
#include "encoding/ops/region_losses.hpp"
#include "encoding/ops/reshape.hpp"
#include "encoding/ops/resize.hpp"
#include "encoding/ops/resize_bicubic.hpp"
#include "encoding/ops/slice.hpp"
#include "encoding/ops/split_attention.hpp"
#include "encoding/train/sgd.hpp"

#ifndef ENCODING_INSTANCE
#define ENCODING_INSTANCE extern template
#endif
// For a function template that has no overloads in any header.
#define ENCODING_INSTANCE_OF(...) ENCODING_INSTANCE decltype(__VA_ARGS__) __VA_ARGS__

namespace encoding {

ENCODING_INSTANCE class Context<Cpu>;
ENCODING_INSTANCE class Tape<Cpu>;
ENCODING_INSTANCE class Concatenation<Cpu>;
ENCODING_INSTANCE class Sgd<Cpu>;

ENCODING_INSTANCE Variable Conv2d::operator()(Tape<Cpu>&, const Variable&, const Epilogue&);
ENCODING_INSTANCE Variable Conv2d::folded(Tape<Cpu>&, const Variable&,
                                          const std::optional<BatchNormState>&, const Epilogue&);
ENCODING_INSTANCE Variable apply_epilogue(Tape<Cpu>&, const Variable&, const Epilogue&);
ENCODING_INSTANCE Variable resize(Tape<Cpu>&, const Variable&, Size, const ResizeOptions&);
ENCODING_INSTANCE Variable attend(Tape<Cpu>&, const Variable&, const Variable&, const Variable&,
                                  const AttentionOptions&);
ENCODING_INSTANCE Variable slice(Tape<Cpu>&, const Variable&, Axis, Index, Index);
ENCODING_INSTANCE Variable concatenate(Tape<Cpu>&, const std::vector<Variable>&, Axis);

ENCODING_INSTANCE_OF(reset_parameters<Cpu>);
ENCODING_INSTANCE_OF(conv2d<Cpu>);
ENCODING_INSTANCE_OF(depthwise_conv2d<Cpu>);
ENCODING_INSTANCE_OF(rectify<Cpu>);
ENCODING_INSTANCE_OF(batch_norm<Cpu>);
ENCODING_INSTANCE_OF(layer_norm<Cpu>);
ENCODING_INSTANCE_OF(scale<Cpu>);
ENCODING_INSTANCE_OF(max_pool2d<Cpu>);
ENCODING_INSTANCE_OF(avg_pool2d<Cpu>);
ENCODING_INSTANCE_OF(global_avg_pool2d<Cpu>);
ENCODING_INSTANCE_OF(adaptive_avg_pool2d<Cpu>);
ENCODING_INSTANCE_OF(matmul<Cpu>);
ENCODING_INSTANCE_OF(permute<Cpu>);
ENCODING_INSTANCE_OF(resize_bicubic<Cpu>);
ENCODING_INSTANCE_OF(dropout<Cpu>);
ENCODING_INSTANCE_OF(argmax<Cpu>);
ENCODING_INSTANCE_OF(cross_entropy<Cpu>);
ENCODING_INSTANCE_OF(dice_loss<Cpu>);
ENCODING_INSTANCE_OF(lovasz_loss<Cpu>);
ENCODING_INSTANCE_OF(presence_loss<Cpu>);

// ResNet's blocks are most of a typical network's own code.
ENCODING_INSTANCE_OF(run_module<Cpu, detail::ResNetBody<SyncBatchNorm>>);
ENCODING_INSTANCE_OF(run_module<Cpu, detail::ResNetBody<BatchNorm>>);

namespace detail {

ENCODING_INSTANCE_OF(resize_nearest_beside<Cpu>);
ENCODING_INSTANCE_OF(pad_to<Cpu>);
ENCODING_INSTANCE_OF(stored_split_attention<Cpu>);
ENCODING_INSTANCE_OF(make_resnet_block<SyncBatchNorm>);
ENCODING_INSTANCE_OF(make_resnet_block<BatchNorm>);
ENCODING_INSTANCE_OF(convolve_and_normalize<Cpu, SyncBatchNorm>);
ENCODING_INSTANCE_OF(convolve_and_normalize<Cpu, BatchNorm>);

// Member functions are instantiated all the same, so what they call is listed.
ENCODING_INSTANCE Tensor FoldedConvolution::operator()(Context<Cpu>&, const Tensor&, const Tensor&,
                                                       const Tensor&,
                                                       const std::optional<BatchNormState>&,
                                                       const ConvolutionOptions&, const Epilogue&,
                                                       RowActivation);
ENCODING_INSTANCE_OF(convolve<Cpu>);
ENCODING_INSTANCE_OF(norm_from_running<Cpu>);
ENCODING_INSTANCE_OF(cpu_map<Copy>);
ENCODING_INSTANCE_OF(cpu_map<Fill>);
ENCODING_INSTANCE_OF(cpu_map<FoldNorm>);
ENCODING_INSTANCE_OF(cpu_map<SgdUpdate>);

/// The layout of packed data depends on the width of the vectors. A file that was compiled for
/// another width than cpu_precompiled.cpp fails to link, and the linker gives this name.
template <int SimdWidth>
void needs_cpu_precompiled_with_same_march() {}
ENCODING_INSTANCE_OF(needs_cpu_precompiled_with_same_march<simd_width>);
[[gnu::used]] static constexpr auto* march_check =
    &needs_cpu_precompiled_with_same_march<simd_width>;

}  // namespace detail
}  // namespace encoding

#undef ENCODING_INSTANCE_OF
#undef ENCODING_INSTANCE
