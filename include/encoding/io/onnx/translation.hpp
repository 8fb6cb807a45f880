#pragma once

#include <algorithm>
#include <cstddef>
#include <deque>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <typeinfo>
#include <utility>
#include <vector>

#include "encoding/io/onnx/aligned_passes.hpp"
#include "encoding/io/onnx/graph.hpp"
#include "encoding/io/onnx/known_lengths.hpp"
#include "encoding/nn/state.hpp"
#include "encoding/ops/onnx/nodes.hpp"

namespace encoding::detail::onnx {

/// The tensor `logits` of a graph.
struct Output {
  OnnxValue value;
  std::vector<DeclaredAxis> axes;
};

/// Two expressions that fit a length in all passes so far. The graph uses the first.
struct Ambiguity {
  SizeExpression chosen;
  SizeExpression other;
  std::string layer;
};

/// Gives each record of the trial passes the graph to write its nodes in, and carries the sizes
/// from record to record. Every expression is checked against every pass, and what differs between
/// the passes for no known reason is refused. Passes of one shape give nodes for that shape alone.
class Translation final : public OnnxBuilder {
 public:
  /// The model and the traces must outlive the graph.
  Translation(Graph& graph, OnnxValue images, const Traceable& model,
              const std::deque<Trace>& traces)
      : graph_(&graph),
        model_(&model),
        passes_(model, traces),
        known_(passes_.shapes(0)),
        maps_(passes_.values().size()),
        is_fixed_(passes_.seen(0, 0).shape == passes_.seen(0, 1).shape) {
    OnnxShape input = constant_shape(passes_.seen(0).shape);
    for (const Axis axis : {Axis::batch, Axis::height, Axis::width}) {
      if (!is_fixed_) input = input.with(axis, length_of(SizeExpression::side(axis)));
    }
    define(0, images, input);
    const std::vector<bool> needed = passes_.needed();
    for (const Step& step : passes_.steps()) {
      if (needed[step.result]) translate(step);
    }
    make_output();
  }

  [[nodiscard]] const Output& output() const { return output_; }
  [[nodiscard]] const std::vector<Ambiguity>& ambiguities() const { return ambiguities_; }

  OnnxShape shape(OnnxValue operand) override { return maps_[value_behind(operand)].shape; }

  OnnxShape result_shape() override {
    if (!result_) refuse("a record's result_shape() asks for the shape that it is to give");
    return *result_;
  }

  OnnxValue lengths(ListView<OnnxLength> list) override {
    std::vector<Index> numbers;
    for (const OnnxLength length : list) {
      if (length.is_constant()) numbers.push_back(length.number_);
    }
    if (numbers.size() == list.size()) return integers(numbers);
    std::vector<OnnxValue> parts;
    for (const OnnxLength length : list) parts.push_back(nodes_of(expression_of(length)));
    return parts.size() == 1 ? parts[0] : join(*this, parts);
  }

  Index number(OnnxLength length) override {
    if (!length.is_constant()) {
      fail(text("an operation needs a fixed length, such as a count of channels, but gets ",
                expression_of(length).text(), "; give `input_size`"));
    }
    return length.number_;
  }

  OnnxLength explain(const SeenLengths& numbers, ListView<OnnxLength> guesses) override {
    std::vector<SizeExpression> fitting;
    for (const OnnxLength guess : guesses) {
      if (!KnownLengths::is_constant(numbers) && known_.evaluate(expression_of(guess)) == numbers) {
        fitting.push_back(expression_of(guess));
      }
    }
    for (SizeExpression& other : known_.explanations(numbers)) fitting.push_back(std::move(other));
    if (const std::optional<OnnxLength> length = choose(fitting)) return *length;
    fail(text("an operation is given a length of ", numbers[0], " for images of ",
              passes_.seen(0).shape.size(),
              ", which is neither fixed nor a simple function of an earlier map's size; pass a "
              "map's side, or give `input_size`"));
  }

  std::optional<OnnxLength> follow_result(Axis axis) override {
    return choose(known_.explanations(seen_sides(step_->result, axis)));
  }

  OnnxLength default_side(Axis axis) override {
    const SeenLengths wanted = seen_sides(step_->result, axis);
    std::vector<OnnxLength> own;
    for (const Index operand : step_->operands) {
      if (operand != Trace::absent && seen_sides(operand, axis) == wanted) {
        own.push_back(maps_[operand].shape[axis]);
      }
    }
    // An earlier expression is a plainer one, and a constant may be a side that is broadcast.
    std::ranges::sort(own, {}, [](OnnxLength a) { return std::pair(a.is_constant(), a.number_); });
    std::vector<SizeExpression> fitting;
    for (const OnnxLength length : own) fitting.push_back(expression_of(length));
    if (!fitting.empty() && KnownLengths::is_constant(wanted)) fitting.emplace_back(wanted[0]);
    if (const std::optional<OnnxLength> side =
            own.empty() ? follow_result(axis) : choose(fitting)) {
      return *side;
    }
    fail("the size of an operation's result is not explained; give its record a result_shape()");
  }

  OnnxValue flat(OnnxValue operand) override {
    if (!operand) return {};
    const Index value = value_behind(operand);
    if (passes_.values()[value].is_result) return reshaped(*this, operand, {-1});
    return stored(value, {passes_.seen(value).shape.count()});
  }

  std::optional<std::vector<float>> values(OnnxValue operand) override {
    if (!operand) return std::vector<float>();
    const Index value = value_behind(operand);
    if (passes_.values()[value].is_result) return std::nullopt;
    return content_of(*model_, passes_.seen(value));
  }

  [[nodiscard]] bool has_channels_last(OnnxValue operand) const override {
    const Graph::Transpose* transpose = graph_->transpose_behind(operand);
    return transpose != nullptr && transpose->order == std::vector<Index>{0, 3, 1, 2};
  }

  [[nodiscard]] bool has_input_size() const override { return is_fixed_; }
  [[noreturn]] void refuse(const char* cause) const override { fail(cause); }

 private:
  using Step = AlignedPasses::Step;

  struct Map {
    OnnxValue value;
    OnnxShape shape;
  };

  [[noreturn]] void fail(const std::string& cause) const { refuse_at(layer(), cause); }
  [[nodiscard]] std::string layer() const { return step_ != nullptr ? step_->layer : ""; }

  OnnxValue add_node(const char* type, std::span<const OnnxValue> inputs,
                     std::span<const OnnxAttribute> attributes) override {
    // Files for one size keep each form's own nodes, which were chosen for OpenCV.
    if (!is_fixed_ && std::string_view(type) == "Transpose" && inputs.size() == 1 &&
        attributes.size() == 1) {
      const std::span<const Index> order = attributes[0].integers;
      return graph_->transposed(inputs[0], {order.begin(), order.end()});
    }
    return graph_->add_node(type, inputs, attributes);
  }
  OnnxValue add_constant(DataType type, ListView<Index> sides,
                         std::span<const std::byte> bytes) override {
    return graph_->add_constant(type, sides, bytes);
  }

  // Lengths.

  static OnnxShape constant_shape(const Shape& shape) {
    return {shape.batch, shape.height, shape.width, shape.channels};
  }

  OnnxLength length_of(const SizeExpression& expression) {
    if (const std::optional<Index> constant = expression.constant()) return *constant;
    OnnxLength length(std::ranges::find(expressions_, expression) - expressions_.begin());
    if (length.number_ == std::ssize(expressions_)) expressions_.push_back(expression);
    length.graph_ = this;
    return length;
  }

  [[nodiscard]] SizeExpression expression_of(OnnxLength length) const {
    return length.is_constant() ? SizeExpression(length.number_) : expressions_[length.number_];
  }

  OnnxLength combine(char operation, OnnxLength a, OnnxLength b) override {
    const SizeExpression x = expression_of(a);
    const SizeExpression y = expression_of(b);
    if (operation == '+') return length_of(x + y);
    if (operation == '-') return length_of(x - y);
    return length_of(operation == '*' ? x * y : x / y);
  }

  /// A list of one int64. ONNX's Div rounds towards zero, but no dividend here is negative.
  OnnxValue nodes_of(const SizeExpression& length) {
    if (const std::optional<Index> constant = length.constant()) return integers({*constant});
    if (const KnownLengths::Side* side = known_.find(length)) {
      const Graph::Transpose* transpose = graph_->transpose_behind(side->map);
      const Index own = onnx_axis(side->axis);
      const Index axis = transpose != nullptr ? transpose->order[own] : own;
      return sides(*this, transpose != nullptr ? transpose->source : side->map, axis, axis + 1);
    }
    OnnxValue sum;
    for (const auto& [product, coefficient] : length.terms()) {
      OnnxValue term = coefficient == 1 && !product.empty() ? OnnxValue() : integers({coefficient});
      for (const SizeExpression::Factor& factor : product) {
        const OnnxValue next =
            factor.dividend
                ? (*this)("Div", {nodes_of(*factor.dividend), nodes_of(*factor.divisor)})
                : nodes_of(SizeExpression::side(factor.side));
        term = term ? (*this)("Mul", {term, next}) : next;
      }
      sum = sum ? (*this)("Add", {sum, term}) : term;
    }
    return sum;
  }

  [[nodiscard]] SeenLengths seen_sides(Index value, Axis axis) const {
    SeenLengths seen;
    for (const Shape& own : passes_.shapes(value)) seen.push_back(side_of(own, axis));
    return seen;
  }

  /// Takes the first, and notes the others for a further pass to rule out.
  std::optional<OnnxLength> choose(const std::vector<SizeExpression>& fitting) {
    if (fitting.empty()) return std::nullopt;
    for (const SizeExpression& other : fitting) {
      const auto is_noted = [&](const Ambiguity& earlier) {
        return earlier.chosen == fitting[0] && earlier.other == other;
      };
      if (other == fitting[0] || std::ranges::any_of(ambiguities_, is_noted)) continue;
      ambiguities_.push_back({fitting[0], other, layer()});
    }
    return length_of(fitting[0]);
  }

  std::span<const void* const> records(const std::type_info& type) override {
    fields_.clear();
    for (const AnyRecord* record : step_->records) {
      if (record != nullptr && *record->type != type) fail("a record follows another's field");
      fields_.push_back(record != nullptr ? record->fields : nullptr);
    }
    return fields_;
  }

  // Tensors.

  static std::vector<float> content_of(const Traceable& model, const Trace::Value& own) {
    if (own.parameter == Trace::absent) return to_channels_first(own.content, own.shape);
    return to_channels_first(model.download(model.parameters[own.parameter].parameter.value()),
                             own.shape);
  }

  OnnxValue stored(Index value, std::vector<Index> sides) {
    const Trace::Value& own = passes_.seen(value);
    return graph_->weights({own.parameter == Trace::absent ? text("/tensor_", value)
                                                           : model_->parameters[own.parameter].name,
                            std::move(sides),
                            [model = model_, &own] { return content_of(*model, own); }});
  }

  void define(Index value, OnnxValue in_graph, const OnnxShape& own) {
    maps_[value] = {in_graph, own};
    values_behind_.emplace(in_graph.number, value);
    for (const Axis axis : all_axes) known_.add(expression_of(own[axis]), in_graph, axis);
  }

  [[nodiscard]] Index value_behind(OnnxValue operand) const {
    const auto found = values_behind_.find(operand.number);
    if (found == values_behind_.end()) fail("a record asks about a tensor that is no operand");
    return found->second;
  }

  OnnxValue in_graph(Index value) {
    if (value == Trace::absent) return {};
    if (maps_[value].value) return maps_[value].value;
    const Shape own = passes_.seen(value).shape;
    if (passes_.is_unknown(value)) {
      fail(text("a tensor with ", own.channels,
                " channels comes from an operation that has no ONNX form, such as a kernel of your "
                "own; give it one with tape.report, or compose it from the library's operations"));
    }
    define(value, stored(value, {own.batch, own.channels, own.height, own.width}),
           constant_shape(own));
    return maps_[value].value;
  }

  /// The result's shape by the record's rule, checked against the passes.
  OnnxShape shape_by(const AnyRecord& record, std::span<const OnnxValue> operands) {
    const std::optional<OnnxShape> rule = record.result_shape(*this, operands);
    OnnxShape result;
    for (const Axis axis : all_axes) {
      result = result.with(axis, rule ? (*rule)[axis] : default_side(axis));
      const SizeExpression side = expression_of(result[axis]);
      if (known_.evaluate(side) != seen_sides(step_->result, axis)) {
        fail(text("a record's result_shape() gives a side of ", side.text(),
                  ", which the result does not always have: the rule is wrong, or the operation's "
                  "options change with the images"));
      }
    }
    return result;
  }

  /// The graph adds equal nodes once, so records that agree give the same tensor.
  void translate(const Step& step) {
    step_ = &step;
    graph_->set_scope(step.layer);
    std::vector<OnnxValue> operands;
    for (const Index operand : step.operands) operands.push_back(in_graph(operand));
    result_.reset();
    OnnxValue result;
    for (const AnyRecord* record : step.records) {
      if (record == nullptr) continue;
      if (!result_) result_ = shape_by(*record, operands);
      const OnnxValue own = record->to_onnx(*this, operands);
      if (!own) fail("a record's to_onnx() returns no tensor");
      if (result && own != result) fail("an operation's options change with the images");
      result = own;
    }
    define(step.result, result, result_shape());
  }

  /// A classifier's output, N x C x 1 x 1, becomes N x C.
  void make_output() {
    const OnnxValue map = in_graph(passes_.output());
    const OnnxShape own = maps_[passes_.output()].shape;
    const auto declared = [&](Axis axis, const char* name) {
      if (own[axis].is_constant()) return DeclaredAxis{number(own[axis]), ""};
      return DeclaredAxis{0, own[axis] == maps_[0].shape[axis] ? name : ""};
    };
    output_.axes = {declared(Axis::batch, "batch"), declared(Axis::channels, ""),
                    declared(Axis::height, "height"), declared(Axis::width, "width")};
    const bool is_row = own.height == 1 && own.width == 1;
    if (is_row) output_.axes.resize(2);
    output_.value = graph_->named("logits", is_row ? "Flatten" : "Identity", {map});
  }

  Graph* graph_;
  const Traceable* model_;
  AlignedPasses passes_;
  KnownLengths known_;
  std::vector<Map> maps_;  // for each value of the passes
  bool is_fixed_;
  std::map<Index, Index> values_behind_;
  std::vector<SizeExpression> expressions_;
  std::vector<Ambiguity> ambiguities_;
  const Step* step_ = nullptr;
  std::optional<OnnxShape> result_;
  std::vector<const void*> fields_;
  Output output_;
};

}  // namespace encoding::detail::onnx
