#pragma once

#include <cstddef>
#include <cstdint>

#include "encoding/core/portable.hpp"

namespace encoding {

/// The type of a tensor's elements. Kernels compute on float32 and bfloat16; int32 holds labels,
/// classes and indices.
enum class ElementType : std::uint8_t { float32, bfloat16, int32 };

/// The bytes of one element.
ENCODING_KERNEL constexpr std::size_t size_of(ElementType type) {
  return type == ElementType::bfloat16 ? 2 : 4;
}

/// How convolutions multiply and activations are stored. Weights, sums and statistics stay fp32.
enum class Precision : std::uint8_t { fp32, tf32, bf16 };

/// The element type of feature maps.
constexpr ElementType activation_type(Precision precision) {
  return precision == Precision::bf16 ? ElementType::bfloat16 : ElementType::float32;
}

}  // namespace encoding
