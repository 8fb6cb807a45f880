#pragma once

// Operations report typed records to an observer, from which the ONNX export builds its graph.

#include <concepts>
#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <typeinfo>
#include <utility>

#include "encoding/autograd/onnx_builder.hpp"
#include "encoding/autograd/variable.hpp"

namespace encoding {
namespace detail {

template <class>
using OnnxValueFor = OnnxValue;

/// A record whose functions take all operands as one list.
template <class Record>
concept TakesOperandList =
    requires(const Record& record, OnnxBuilder& graph, std::span<const OnnxValue> operands) {
      { record.to_onnx(graph, operands) } -> std::same_as<OnnxValue>;
    };

}  // namespace detail

/// An operation's options with its ONNX form: `to_onnx` takes the graph and an `OnnxValue` for each
/// operand, or one `std::span<const OnnxValue>`. See `Tape::report`.
template <class Record, class... Operands>
concept OnnxRecord =
    std::copy_constructible<Record> &&
    (detail::TakesOperandList<Record> ||
     requires(const Record& record, OnnxBuilder& graph, detail::OnnxValueFor<Operands>... values) {
       { record.to_onnx(graph, values...) } -> std::same_as<OnnxValue>;
     });

namespace detail {

/// Points at a tensor, which may be absent.
struct Argument {
  Argument(const Tensor& value) : tensor(&value) {}            // NOLINT(*-explicit-constructor)
  Argument(const Variable& value) : tensor(&value.value()) {}  // NOLINT(*-explicit-constructor)

  const Tensor* tensor;
};

/// A record without its type.
class AnyRecord {
 public:
  using Operands = std::span<const OnnxValue>;

  AnyRecord(const std::type_info& own, const void* own_fields, bool may_skip)
      : type(&own), fields(own_fields), is_skippable(may_skip) {}
  AnyRecord(const AnyRecord&) = delete;
  AnyRecord& operator=(const AnyRecord&) = delete;
  virtual ~AnyRecord() = default;

  virtual OnnxValue to_onnx(OnnxBuilder& graph, Operands operands) const = 0;
  /// Nothing if the record has no rule.
  virtual std::optional<OnnxShape> result_shape(OnnxBuilder& graph, Operands operands) const = 0;

  const std::type_info* type;
  const void* fields;
  bool is_skippable;
};

template <class Record, class Positions = std::index_sequence<>>
class TypedRecord;

template <class Record, std::size_t... I>
class TypedRecord<Record, std::index_sequence<I...>> final : public AnyRecord {
 public:
  explicit TypedRecord(const Record& record)
      : AnyRecord(typeid(Record), &record_, skippable()), record_(record) {}

  ENCODING_COLD OnnxValue to_onnx(OnnxBuilder& graph,
                                  [[maybe_unused]] Operands operands) const override {
    if constexpr (TakesOperandList<Record>) {
      return record_.to_onnx(graph, operands);
    } else {
      return record_.to_onnx(graph, operands[I]...);
    }
  }

  ENCODING_COLD std::optional<OnnxShape> result_shape(
      [[maybe_unused]] OnnxBuilder& graph, [[maybe_unused]] Operands operands) const override {
    if constexpr (!has_rule) {
      return std::nullopt;
    } else if constexpr (TakesOperandList<Record>) {
      return record_.result_shape(graph, operands);
    } else {
      return record_.result_shape(graph, operands[I]...);
    }
  }

 private:
  // By the name alone, so that a rule with the wrong parameters is an error and not ignored.
  static constexpr bool has_rule = requires { &Record::result_shape; };

  static constexpr bool skippable() {
    if constexpr (requires { Record::is_skippable; }) {
      return Record::is_skippable;
    } else {
      return false;
    }
  }

  Record record_;
};

/// Is told of each operation of a pass. While there is one, no convolution absorbs other layers,
/// and each operation runs whatever the sizes are.
class Observer {
 public:
  Observer() = default;
  Observer(const Observer&) = delete;
  Observer& operator=(const Observer&) = delete;
  virtual ~Observer() = default;

  /// The images come first, with no record.
  virtual void see(std::unique_ptr<const AnyRecord> record, const Tensor& result,
                   ListView<Argument> operands) = 0;

  /// `Count` is that of the operands, unless the record takes them as a list.
  template <std::size_t Count, class Record>
  ENCODING_COLD void see_record(const Record& record, const Tensor& result,
                                ListView<Argument> operands) {
    using Typed = TypedRecord<Record, std::make_index_sequence<Count>>;
    // NOLINTNEXTLINE(modernize-make-unique): it would compile a `unique_ptr` for each record.
    see(std::unique_ptr<const AnyRecord>(new Typed(record)), result, operands);
  }
};

}  // namespace detail
}  // namespace encoding
