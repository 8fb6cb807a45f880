#pragma once

// Operations report themselves to an observer, from which the ONNX export builds its graph.

#include <cstdint>
#include <span>

#include "encoding/autograd/variable.hpp"

namespace encoding::detail {

/// The operations that can be exported. Beside each are its operands, its integer settings and its
/// real numbers, in the order in which they are reported.
enum class Operator : std::uint8_t {
  input,
  conv2d,               // x, weight, bias; stride, padding, dilation, groups
  conv_transpose2d,     // x, weight, bias; stride, padding, dilation, groups, output padding
  rectify,              // y; the numerator of the correction
  batch_norm,           // x, residual, weight, bias, mean, variance; is running; slope, epsilon
  group_norm,           // x, residual, weight, bias; groups; slope, epsilon
  epilogue,             // x, residual; ; slope
  scale,                // x; ; factor
  scale_shift,          // x, change
  excite,               // x, scores
  unit_length,          // x
  concatenate,          // the parts
  reshape,              // x
  transpose,            // x
  pixel_shuffle,        // x; factor
  resize,               // x; align corners
  resize_nearest,       // x
  max_pool2d,           // x; the members of PoolOptions
  avg_pool2d,           // x; the members of PoolOptions
  global_avg_pool2d,    // x
  adaptive_avg_pool2d,  // x; rows and columns of cells
  split_mean,           // splits; radix
  split_mix,            // splits, scores; radix, groups
  attend,               // queries, keys, values; heads, parts
  encode,               // x, codewords, scale, which `encode_by_products` lacks
  gram_matrix,          // x
  times_matrix,         // x, matrices
};

/// Points at a tensor, which may be absent.
struct Argument {
  Argument(const Tensor& value) : tensor(&value) {}            // NOLINT(*-explicit-constructor)
  Argument(const Variable& value) : tensor(&value.value()) {}  // NOLINT(*-explicit-constructor)

  const Tensor* tensor;
};

/// Is told of each operation of a pass. While there is one, no convolution absorbs other layers,
/// and each operation runs whatever the sizes are.
class Observer {
 public:
  Observer() = default;
  Observer(const Observer&) = delete;
  Observer& operator=(const Observer&) = delete;
  virtual ~Observer() = default;

  virtual void see(Operator kind, const Tensor& result, std::span<const Argument> operands,
                   std::span<const Index> settings, std::span<const float> numbers) = 0;
};

}  // namespace encoding::detail
