#pragma once

// The nodes and constants of an ONNX graph, which is all that the functions of an expression need
// for their ONNX forms.

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <vector>

#include "encoding/core/portable.hpp"

namespace encoding {
namespace detail {

/// A parameter that takes a list in braces or a vector, and copies neither.
template <class T>
struct ListView : std::span<const T> {
  ListView() = default;
  // NOLINTBEGIN(*-explicit-constructor)
  ListView(std::initializer_list<T> list) : std::span<const T>(list.begin(), list.size()) {}
  ListView(const std::vector<T>& list) : std::span<const T>(list) {}
  ListView(std::span<const T> list) : std::span<const T>(list) {}
  // NOLINTEND(*-explicit-constructor)
};

namespace onnx {
enum class DataType : std::uint8_t { float32 = 1, uint8 = 2, int32 = 6, int64 = 7, float64 = 11 };
}  // namespace onnx
}  // namespace detail

/// A tensor of an ONNX graph. Operands and results are N x C x H x W there. It converts to false
/// for an absent operand, and `{}` leaves out an optional input of a node.
struct OnnxValue {
  Index number = 0;

  explicit operator bool() const { return number != 0; }
  friend bool operator==(OnnxValue, OnnxValue) = default;
};

/// An attribute of a node, written in the call that adds it: `{"axis", 1}`, `{"alpha", 0.1F}`,
/// `{"mode", "linear"}` or `{"perm", {0, 2, 3, 1}}`.
struct OnnxAttribute {
  /// The numbers are those of onnx.proto.
  enum class Kind : std::uint8_t { real = 1, integer = 2, word = 3, integers = 7 };

  OnnxAttribute(const char* key, std::floating_point auto value)
      : name(key), kind(Kind::real), real(static_cast<float>(value)) {}
  OnnxAttribute(const char* key, std::integral auto value)
      : name(key), kind(Kind::integer), integer(static_cast<Index>(value)) {}
  OnnxAttribute(const char* key, const char* value) : name(key), kind(Kind::word), word(value) {}
  OnnxAttribute(const char* key, std::initializer_list<Index> values)
      : name(key), kind(Kind::integers), integers(values.begin(), values.size()) {}
  OnnxAttribute(const char* key, std::span<const Index> values)
      : name(key), kind(Kind::integers), integers(values) {}

  const char* name;
  Kind kind;
  float real = 0;
  Index integer = 0;
  const char* word = nullptr;
  std::span<const Index> integers;
};

/// Adds nodes and constants to an ONNX graph of opset 17. Equal ones are added once.
class OnnxNodes {
 public:
  OnnxNodes() = default;
  OnnxNodes(const OnnxNodes&) = delete;
  OnnxNodes& operator=(const OnnxNodes&) = delete;
  virtual ~OnnxNodes() = default;

  /// Adds a node, and gives its first output: `graph("Softmax", {x}, {{"axis", 1}})`.
  OnnxValue operator()(const char* type, detail::ListView<OnnxValue> inputs,
                       detail::ListView<OnnxAttribute> attributes = {}) {
    return add_node(type, inputs, attributes);
  }

  /// A float with no axes.
  OnnxValue real(float value) {
    return add_constant(DataType::float32, {}, std::as_bytes(std::span(&value, 1)));
  }
  /// An int64 with no axes.
  OnnxValue integer(Index value) {
    return add_constant(DataType::int64, {}, std::as_bytes(std::span(&value, 1)));
  }
  /// A list of int64.
  OnnxValue integers(detail::ListView<Index> values) {
    return add_constant(DataType::int64, {std::ssize(values)}, std::as_bytes(values));
  }
  /// A tensor of floats with these sides.
  OnnxValue reals(detail::ListView<Index> sides, detail::ListView<float> values) {
    return add_constant(DataType::float32, sides, std::as_bytes(values));
  }
  /// A list of float64.
  OnnxValue doubles(detail::ListView<double> values) {
    return add_constant(DataType::float64, {std::ssize(values)}, std::as_bytes(values));
  }

 protected:
  using DataType = detail::onnx::DataType;

  virtual OnnxValue add_node(const char* type, std::span<const OnnxValue> inputs,
                             std::span<const OnnxAttribute> attributes) = 0;
  virtual OnnxValue add_constant(DataType type, detail::ListView<Index> sides,
                                 std::span<const std::byte> bytes) = 0;
};

}  // namespace encoding
