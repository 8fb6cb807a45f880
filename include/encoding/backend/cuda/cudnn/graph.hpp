#pragma once

// Convolutions as cuDNN's operations.

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "encoding/backend/cuda/cudnn/descriptor.hpp"
#include "encoding/core/element.hpp"
#include "encoding/core/shape.hpp"

namespace encoding::detail::cudnn {

/// What every tensor's address is promised to be a multiple of; less loses the fast engines.
inline constexpr std::int64_t alignment = 16;

enum class Pass : std::uint8_t { forward, backward_data, backward_weights };

/// The ids of a graph's tensors. In a backward pass, each stands for its gradient too.
enum class Id : std::uint8_t { x = 1, weights, y, residual, bias, convolved, added, biased };

/// A convolution as cuDNN sees it. The filter need not be square, and the channels imply the
/// groups.
struct Geometry {
  Shape input;
  Shape weights;
  Shape output;
  Index stride = 1;
  Size padding{0, 0};
  Size dilation{1, 1};

  friend bool operator==(const Geometry&, const Geometry&) = default;
};

/// All that decides a plan. Every tensor is dense and of `type`, even the bias.
struct Problem {
  Geometry geometry;
  Pass pass = Pass::forward;
  ElementType type = ElementType::float32;
  bool accumulate = false;
  // The tail of a forward pass: a residual and an activation come only with a bias.
  bool bias = false;
  bool residual = false;
  bool relu = false;

  [[nodiscard]] std::size_t bytes_of(const Shape& shape) const {
    return static_cast<std::size_t>(shape.count()) * size_of(type);
  }
  [[nodiscard]] Id written() const {
    return std::array{Id::y, Id::x, Id::weights}[static_cast<std::size_t>(pass)];
  }
  [[nodiscard]] Shape written_shape() const {
    return std::array{geometry.output, geometry.input,
                      geometry.weights}[static_cast<std::size_t>(pass)];
  }
  [[nodiscard]] std::string name() const {
    const std::array passes{"forward pass", "data gradient", "weight gradient"};
    return text("the ", type == ElementType::bfloat16 ? "bf16 " : "",
                passes[static_cast<std::size_t>(pass)], " of a convolution of ", geometry.input,
                " with weights ", geometry.weights, " (stride ", geometry.stride, ", padding ",
                geometry.padding, ", dilation ", geometry.dilation, ")");
  }
  friend bool operator==(const Problem&, const Problem&) = default;
};

/// Dimensions are always N, C, H, W; only the strides say that channels come last.
inline Descriptor tensor(Id id, const Shape& shape, ElementType type) {
  const Index line = shape.width * shape.channels;
  return Descriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
      .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, static_cast<std::int64_t>(id))
      .set(CUDNN_ATTR_TENSOR_DATA_TYPE,
           type == ElementType::bfloat16 ? CUDNN_DATA_BFLOAT16 : CUDNN_DATA_FLOAT)
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, alignment)
      .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, id >= Id::convolved)
      .set_sizes(CUDNN_ATTR_TENSOR_DIMENSIONS,
                 {shape.batch, shape.channels, shape.height, shape.width})
      .set_sizes(CUDNN_ATTR_TENSOR_STRIDES, {shape.height * line, 1, line, shape.channels})
      .finalized("describing a tensor");
}

inline Descriptor convolution_descriptor(const Geometry& geometry) {
  const auto [input, weights, output, stride, padding, dilation] = geometry;
  return Descriptor(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
      .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_DATA_FLOAT)
      .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_CROSS_CORRELATION)
      .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, std::int64_t{2})
      .set_sizes(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, {stride, stride})
      .set_sizes(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, {padding.height, padding.width})
      .set_sizes(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, {padding.height, padding.width})
      .set_sizes(CUDNN_ATTR_CONVOLUTION_DILATIONS, {dilation.height, dilation.width})
      .finalized("describing a convolution");
}

inline Descriptor convolution_operation(const Problem& problem, const Descriptor& y) {
  struct Names {
    cudnnBackendDescriptorType_t kind;
    Descriptor::Name geometry, x, weights, y, alpha, beta;
  };
  static constexpr std::array<Names, 3> passes{
      {{CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
        CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
        CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
        CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
        CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA},
       {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA},
       {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA}}};
  const Names& names = passes[static_cast<std::size_t>(problem.pass)];
  return Descriptor(names.kind)
      .set(names.geometry, convolution_descriptor(problem.geometry))
      .set(names.x, tensor(Id::x, problem.geometry.input, problem.type))
      .set(names.weights, tensor(Id::weights, problem.geometry.weights, problem.type))
      .set(names.y, y)
      .set(names.alpha, 1.0F)
      .set(names.beta, problem.accumulate ? 1.0F : 0.0F)
      .finalized("describing " + problem.name());
}

/// `to = from + added`, or without `added`, `to = relu(from)`.
inline Descriptor pointwise_operation(const Descriptor& from, const Descriptor* added,
                                      const Descriptor& to) {
  Descriptor operation(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
  operation.set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR,
                Descriptor(CUDNN_BACKEND_POINTWISE_DESCRIPTOR)
                    .set(CUDNN_ATTR_POINTWISE_MODE,
                         added != nullptr ? CUDNN_POINTWISE_ADD : CUDNN_POINTWISE_RELU_FWD)
                    .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_DATA_FLOAT)
                    .finalized("describing a pointwise function"));
  if (added != nullptr) operation.set(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, *added);
  return operation.set(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, from)
      .set(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, to)
      .finalized("describing a convolution's tail");
}

/// In the order that cuDNN's fused engines know: convolution, residual, bias, activation.
inline std::vector<Descriptor> operations_of(const Problem& problem) {
  const Shape output = problem.geometry.output;
  constexpr Index most_elements = 0x7FFFFFFF;
  require(max_of(problem.geometry.input.count(), output.count()) <= most_elements, problem.name(),
          " is too large for cuDNN's fast engines; lower `batch_size` or the size of the images");

  const Descriptor y = tensor(Id::y, output, problem.type);
  if (!problem.bias) return {convolution_operation(problem, y)};
  const auto between = [&](Id id) { return tensor(id, output, ElementType::float32); };
  Descriptor value = between(Id::convolved);
  std::vector<Descriptor> operations{convolution_operation(problem, value)};
  const auto add = [&](const Descriptor& added, const Descriptor& sum) {
    operations.push_back(pointwise_operation(value, &added, sum));
    value = sum;
  };
  if (problem.residual) add(tensor(Id::residual, output, problem.type), between(Id::added));
  add(tensor(Id::bias, {.channels = output.channels}, problem.type),
      problem.relu ? between(Id::biased) : y);
  if (problem.relu) operations.push_back(pointwise_operation(value, nullptr, y));
  return operations;
}

}  // namespace encoding::detail::cudnn
