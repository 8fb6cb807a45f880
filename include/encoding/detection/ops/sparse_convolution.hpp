#pragma once

#include <bit>
#include <cstdint>

#include "encoding/autograd/tape.hpp"
#include "encoding/detection/kernels/sparse_convolution.hpp"
#include "encoding/detection/ops/sparse_sites.hpp"
#include "encoding/kernels/axes.hpp"
#include "encoding/kernels/rows.hpp"
#include "encoding/ops/matrix.hpp"

namespace encoding {

namespace detail {

/// Calls `use(first, count, gathered)` for each block of outputs. Blocks have few sizes, however
/// the sites vary, because a back end may plan the product of each anew.
template <Backend B, class Use>
void for_gathered_taps(Context<B>& context, const SparseConvolution& convolution, const Tensor& x,
                       const Use& use) {
  constexpr Index largest = 16384;
  const auto wanted = static_cast<std::uint64_t>(max_of<Index>(convolution.rows, 16));
  const Index block = min_of(static_cast<Index>(std::bit_ceil(wanted)), largest);
  const Tensor gathered = context.empty({1, block, convolution.taps, convolution.in});
  for (Index first = 0; first < convolution.rows; first += block) {
    context.backend().map(gathered.shape(),
                          GatherTaps{convolution, first, x.source(), gathered.sink()});
    use(first, min_of(block, convolution.rows - first),
        gathered.reshaped({.width = block, .channels = convolution.taps * convolution.in}));
  }
}

template <Backend B>
Tensor sparse_product(Context<B>& context, const SparseConvolution& convolution, const Tensor& x,
                      const Tensor& weights) {
  Tensor y = context.empty({.width = convolution.rows, .channels = convolution.out});
  if constexpr (ConvolvesSparsely<B>) {
    context.backend().convolve_sparse(convolution, operand(context, x).data(), weights.data(),
                                      y.mutable_data());
  } else {
    for_gathered_taps(context, convolution, x, [&](Index first, Index count, const Tensor& taps) {
      const Tensor rows = rows_of(y, first, count);
      context.backend().map(rows.shape(),
                            Copy{times(context, taps, weights).source(), rows.sink()});
    });
  }
  return y;
}

template <Backend B>
Tensor sparse_weight_gradient(Context<B>& context, const SparseConvolution& convolution,
                              const Tensor& x, const Tensor& dy) {
  Tensor sums =
      context.zeros({.width = convolution.taps * convolution.in, .channels = convolution.out});
  if constexpr (ConvolvesSparsely<B>) {
    context.backend().convolve_sparse_backward_weights(convolution, operand(context, x).data(),
                                                       dy.data(), sums.mutable_data());
  } else {
    for_gathered_taps(context, convolution, x, [&](Index first, Index count, const Tensor& taps) {
      const Tensor padded = context.zeros(taps.shape().with_channels(convolution.out));
      const Tensor rows = rows_of(dy, first, count);
      context.backend().map(rows.shape(), Copy{rows.source(), padded.sink()});
      context.backend().map(
          sums.shape(), Copy{transposed_times(context, taps, padded).source(), adding_to(sums)});
    });
  }
  return sums;
}

inline SparseConvolution describe_sparse(const IndexPairs& pairs, Index in, Index out) {
  const Index rows = pairs.outputs.count();
  return {pairs.sources.data<std::int32_t>(), rows, pairs.taps, rows, in, out};
}

/// The gradient of a sparse convolution's input. That is a sparse convolution too, from the outputs
/// to the inputs, with each tap's weights transposed.
template <Backend B>
Tensor sparse_input_gradient(Context<B>& context, const IndexPairs& pairs, const Tensor& weights,
                             const Tensor& dy) {
  B& backend = context.backend();
  const Index out = weights.shape().channels;
  const Index in = weights.shape().rows() / pairs.taps;
  const Tensor transposed = context.empty({1, pairs.taps, out, in});
  backend.map(transposed.shape(), Permute{weights.source(),
                                          transposed.sink(),
                                          {.image = 0, .y = in * out, .x = 1, .channel = out}});
  SparseConvolution back{nullptr, pairs.inputs, pairs.taps, pairs.inputs, out, in};
  Tensor targets;
  if (pairs.submanifold) {  // If a reads b through a tap, b reads a through the opposite one.
    back.sources = pairs.sources.data<std::int32_t>() + (pairs.taps - 1) * pairs.inputs;
    back.tap_stride = -pairs.inputs;
  } else {
    targets = context.empty({.width = pairs.taps, .channels = pairs.inputs}, ElementType::int32);
    auto* const table = targets.mutable_data<std::int32_t>();
    backend.for_each(targets.shape().count(), ClearTapSources{table});
    backend.for_each(pairs.sources.shape().count(),
                     InvertTapSources{pairs.sources.data<std::int32_t>(), pairs.outputs.count(),
                                      pairs.inputs, table});
    back.sources = table;
  }
  return sparse_product(context, back, dy, transposed);
}

}  // namespace detail

/// Cross-correlation of a row of features for each input site, giving one in fp32 for each output
/// site. The weights are {kz * ky * kx * in} rows of {out}.
template <Backend B>
Variable sparse_conv3d(Tape<B>& tape, const Variable& x, const Variable& weight,
                       const IndexPairs& pairs) {
  const Index in = x.shape().channels;
  const Index out = weight.shape().channels;
  detail::require(x.shape().rows() == pairs.inputs, "sparse_conv3d: the input ", x.shape(),
                  " must have a row for each of the ", pairs.inputs, " sites");
  detail::require(weight.shape().count() > 0 && weight.shape().rows() == pairs.taps * in &&
                      weight.type() == ElementType::float32 && weight.value().is_dense(),
                  "sparse_conv3d: the weights ", weight.shape(), " must be dense fp32, with ",
                  pairs.taps * in, " rows for ", pairs.taps, " taps of ", in, " channels");
  const Tensor y = detail::sparse_product(tape.context(), detail::describe_sparse(pairs, in, out),
                                          x.value(), weight.value());
  if (!tape.tracks(x, weight)) return y;
  return tape.record(y, [pairs, in, out, features = tape.tracks(weight) ? x.save() : Saved(),
                         weights = weight.value(), x_slot = tape.slot(x),
                         weight_slot = tape.slot(weight)](Tape<B>& pass, const Tensor& gradient) {
    Context<B>& context = pass.context();
    const Tensor dy = context.dense(gradient, ElementType::float32);
    if (weight_slot) {
      const Tensor sums = detail::sparse_weight_gradient(
          context, detail::describe_sparse(pairs, in, out), features.get(), dy);
      pass.give(weight_slot, sums.reshaped(weight_slot->shape));
    }
    if (x_slot) {
      const Tensor dx = detail::sparse_input_gradient(context, pairs, weights, dy);
      pass.give(x_slot, dx.reshaped(x_slot->shape));
    }
  });
}

/// The features as a map seen from above, with zeros at inactive sites: {frames, height, width,
/// channels * depth}. Channel c of layer z becomes channel c * depth + z.
template <Backend B>
Variable densify(Tape<B>& tape, const Variable& x, const SparseSites& sites) {
  detail::require(x.shape().rows() == sites.count(), "densify: the input ", x.shape(),
                  " must have a row for each of the ", sites.count(), " sites");
  Context<B>& context = tape.context();
  const Extent3d grid = sites.grid;
  const Tensor y =
      context.zeros({sites.frames, grid.height, grid.width, x.shape().channels * grid.depth},
                    context.activation_type());
  tape.backend().map(
      x.shape(),
      detail::ScatterSites{{sites.indices.data<VoxelIndex>(), grid}, x.source(), y.sink()});
  if (!tape.tracks(x)) return y;
  return tape.record(y, [sites, input = tape.slot(x)](Tape<B>& pass, const Tensor& dy) {
    pass.backend().map(
        input->shape,
        detail::GatherSites{
            {sites.indices.data<VoxelIndex>(), sites.grid}, dy.source(), pass.gradient(input)});
  });
}

}  // namespace encoding
