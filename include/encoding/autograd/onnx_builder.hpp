#pragma once

// What an operation's ONNX form is written against. Every model compiles the forms of its
// operations, so these types are plain handles, and `io/onnx/` does the work.

#include <functional>
#include <optional>
#include <span>
#include <typeinfo>
#include <vector>

#include "encoding/core/axis.hpp"
#include "encoding/core/error.hpp"
#include "encoding/core/onnx_nodes.hpp"

namespace encoding {

class OnnxBuilder;

namespace detail::onnx {
class Translation;
}  // namespace detail::onnx

/// A side of a tensor: a number, or an expression of the images' batch, height and width.
/// Expressions are simplified, so `==` recognises equal ones. `/` rounds down.
class OnnxLength {
 public:
  OnnxLength(Index number = 1) : number_(number) {}  // NOLINT(*-explicit-constructor)

  /// Whether it is the same for all images.
  [[nodiscard]] bool is_constant() const { return graph_ == nullptr; }

  friend OnnxLength operator+(OnnxLength a, OnnxLength b) { return combine('+', a, b); }
  friend OnnxLength operator-(OnnxLength a, OnnxLength b) { return combine('-', a, b); }
  friend OnnxLength operator*(OnnxLength a, OnnxLength b) { return combine('*', a, b); }
  friend OnnxLength operator/(OnnxLength a, OnnxLength b) { return combine('/', a, b); }
  friend bool operator==(OnnxLength, OnnxLength) = default;

 private:
  friend class detail::onnx::Translation;

  static OnnxLength combine(char operation, OnnxLength a, OnnxLength b);

  OnnxBuilder* graph_ = nullptr;
  Index number_;  // the constant, or which of the graph's expressions it is
};

/// A `Shape` whose sides may follow the images.
struct OnnxShape {
  OnnxLength batch;
  OnnxLength height;
  OnnxLength width;
  OnnxLength channels;

  /// The side along an axis.
  [[nodiscard]] OnnxLength operator[](Axis axis) const {
    if (axis == Axis::batch) return batch;
    if (axis == Axis::height) return height;
    return axis == Axis::width ? width : channels;
  }
  /// This shape with another length along an axis.
  [[nodiscard]] OnnxShape with(Axis axis, OnnxLength length) const {
    return {axis == Axis::batch ? length : batch, axis == Axis::height ? length : height,
            axis == Axis::width ? length : width, axis == Axis::channels ? length : channels};
  }
  friend bool operator==(const OnnxShape&, const OnnxShape&) = default;
};

/// The position of an axis in N x C x H x W.
constexpr Index onnx_axis(Axis axis) {
  if (axis == Axis::batch) return 0;
  return axis == Axis::channels ? 1 : static_cast<Index>(axis) + 1;
}

/// The graph as a record's `to_onnx` and `result_shape` see it. See `Tape::report`.
class OnnxBuilder : public OnnxNodes {
 public:
  /// The sides of an operand.
  [[nodiscard]] virtual OnnxShape shape(OnnxValue operand) = 0;
  /// The sides of the operation's result, for `to_onnx`.
  [[nodiscard]] virtual OnnxShape result_shape() = 0;
  /// A list of int64 that the graph computes as it runs, such as the target of a Reshape.
  virtual OnnxValue lengths(detail::ListView<OnnxLength> sides) = 0;
  /// A length as a number. The export is refused if it follows the images.
  [[nodiscard]] virtual Index number(OnnxLength length) = 0;
  /// An operand's count of channels, as a number.
  [[nodiscard]] Index channels(OnnxValue operand) { return number(shape(operand).channels); }

  /// The expression for a field of the record that the caller may have computed from a map's size:
  /// `graph.follow(&CropRecord::rows)`. Any field that is read directly must be the same for all
  /// images.
  template <class Record>
  [[nodiscard]] OnnxLength follow(Index Record::* field) {
    return explain(seen<Record>(field), {});
  }
  /// What `read(record)` is in each trial pass, and 0 where the pass skipped the operation.
  template <class Record, class Read>
  [[nodiscard]] std::vector<Index> seen(const Read& read) {
    std::vector<Index> numbers;
    for (const void* record : records(typeid(Record))) {
      numbers.push_back(record != nullptr ? std::invoke(read, *static_cast<const Record*>(record))
                                          : 0);
    }
    return numbers;
  }
  /// The expression for numbers that were `seen`. The record's own `guesses` are tried too.
  [[nodiscard]] virtual OnnxLength explain(const std::vector<Index>& numbers,
                                           detail::ListView<OnnxLength> guesses) = 0;
  /// The result's side as a record without a rule gets it: an operand's along that axis if one
  /// fits, as in broadcasting, and else that of `follow_result`. The export is refused if none
  /// does.
  [[nodiscard]] virtual OnnxLength default_side(Axis axis) = 0;
  /// The expression for the side that the result was seen to have, if one explains it.
  [[nodiscard]] virtual std::optional<OnnxLength> follow_result(Axis axis) = 0;

  /// An operand with one axis, as ONNX takes a bias.
  virtual OnnxValue flat(OnnxValue operand) = 0;
  /// An operand's values in ONNX's order, unless they depend on the images. An absent one has none.
  [[nodiscard]] virtual std::optional<std::vector<float>> values(OnnxValue operand) = 0;
  /// Whether an operand is a Transpose of N x H x W x C, so that transposing it back adds no node.
  [[nodiscard]] virtual bool has_channels_last(OnnxValue operand) const = 0;
  /// Whether the file is for one `input_size`, so that all lengths are constant.
  [[nodiscard]] virtual bool has_input_size() const = 0;
  /// Throws an InputError that names the layer and this cause.
  [[noreturn]] virtual void refuse(const char* cause) const = 0;

 private:
  friend class OnnxLength;

  /// The operation's record in each trial pass; null where the pass skipped it.
  virtual std::span<const void* const> records(const std::type_info& type) = 0;
  virtual OnnxLength combine(char operation, OnnxLength a, OnnxLength b) = 0;
};

ENCODING_OUT_OF_LINE inline OnnxLength OnnxLength::combine(char operation, OnnxLength a,
                                                           OnnxLength b) {
  if (!a.is_constant()) return a.graph_->combine(operation, a, b);
  if (!b.is_constant()) return b.graph_->combine(operation, a, b);
  if (operation == '+') return a.number_ + b.number_;
  if (operation == '-') return a.number_ - b.number_;
  if (operation == '*') return a.number_ * b.number_;
  detail::require(b.number_ > 0, "a length cannot be divided by ", b.number_);
  return a.number_ / b.number_ - (a.number_ % b.number_ < 0 ? 1 : 0);
}

}  // namespace encoding
