#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "encoding/io/onnx/extents.hpp"
#include "encoding/io/onnx/fixed_operations.hpp"
#include "encoding/io/onnx/operations.hpp"
#include "encoding/io/onnx/trace.hpp"
#include "encoding/nn/state.hpp"

namespace encoding::detail::onnx {

/// The tensor `logits` of a graph.
struct Output {
  Name name;
  std::vector<Axis> axes;
};

/// Makes nodes of two traces, the second with more images of a larger size. What differs between
/// them must be explained by the images' shape; anything else is refused, and never frozen. Two
/// traces of one shape give nodes for that shape alone.
class Translation {
 public:
  /// The model and the first trace must outlive the graph.
  Translation(Graph& graph, Name images, const Traceable& model, const Trace& first,
              const Trace& second)
      : graph_(graph),
        images_(std::move(images)),
        model_(&model),
        first_(&first),
        second_(&second),
        maps_(first.values().size()) {
    check_same_operations();
    const Index input = first.steps().front().result;
    is_fixed_ = first.values()[input].shape == second.values()[input].shape;
    const std::vector<bool> needed = needed_values();
    for (std::size_t i = 0; i < first.steps().size(); ++i) {
      const Step& step = first.steps()[i];
      const Step& twin = second.steps()[i];
      if (i > 0 && !needed[step.result]) continue;
      enter(step);
      if (step.settings != twin.settings || step.numbers != twin.numbers) {
        fail("an operation's options change with the images");
      }
      const Map& result = maps_[step.result] = translate(step);
      for (const Index axis : {2, 3}) {
        extents_.add({result.extents[axis - 2], lengths(step.result, axis), result.name, axis});
      }
    }
    output_ = make_output();
  }

  [[nodiscard]] const Output& output() const { return output_; }

 private:
  using Step = Trace::Step;

  struct Map {
    Name name;
    std::array<Extent, 2> extents;  // its height and width
  };
  struct Length {
    Name name;
    Extent extent;
  };

  [[noreturn]] void fail(const std::string& cause) const {
    refuse("cannot export to ONNX: ",
           layer_.empty() ? "before the first named layer" : "at or after the layer " + layer_,
           ", ", cause);
  }

  /// Names the layer by the step's first parameter, if it has one.
  void enter(const Step& step) {
    for (const Index operand : step.operands) {
      if (operand == Trace::absent || value(operand).parameter == Trace::absent) continue;
      const std::string& name = model_->parameters[value(operand).parameter].name;
      layer_ = name.substr(0, name.rfind('.'));
      graph_.set_scope(layer_);
      return;
    }
  }

  void check_same_operations() {
    const std::vector<Step>& steps = first_->steps();
    const std::vector<Step>& twins = second_->steps();
    bool same = true;
    for (std::size_t i = 0; same && i < steps.size() && i < twins.size(); ++i) {
      enter(steps[i]);
      same = steps[i].kind == twins[i].kind && steps[i].operands == twins[i].operands &&
             steps[i].result == twins[i].result;
    }
    if (!same || steps.size() != twins.size() || first_->output() != second_->output()) {
      fail("the model chooses its operations by the images");
    }
    if (first_->output() == Trace::absent) fail("the model returns no tensor");
    layer_.clear();
    graph_.set_scope("");
  }

  [[nodiscard]] std::vector<bool> needed_values() const {
    std::vector<bool> needed(first_->values().size());
    needed[first_->output()] = true;
    // Any earlier step may feed an unknown operation, and the refusal names the last layer.
    bool all = value(first_->output()).step == Trace::absent;
    for (std::size_t i = first_->steps().size(); i-- > 0;) {
      const Step& step = first_->steps()[i];
      if (!all && !needed[step.result]) continue;
      needed[step.result] = true;
      for (const Index operand : step.operands) {
        if (operand == Trace::absent) continue;
        needed[operand] = true;
        all = all || is_unknown(operand);
      }
    }
    return needed;
  }

  [[nodiscard]] const Trace::Value& value(Index number) const { return first_->values()[number]; }

  /// Whether it depends on the images, and no reported operation gave it.
  [[nodiscard]] bool is_unknown(Index number) const {
    const Trace::Value& twin = second_->values()[number];
    return twin.step == Trace::absent &&
           (twin.shape != value(number).shape || twin.content != value(number).content);
  }

  /// The axes are counted in ONNX's order.
  [[nodiscard]] Lengths lengths(Index number, Index axis) const {
    const auto along = [&](const Trace& trace) {
      const Shape shape = trace.values()[number].shape;
      return std::array{shape.batch, shape.channels, shape.height, shape.width}[axis];
    };
    return {along(*first_), along(*second_)};
  }

  [[nodiscard]] Index channels(Index number) const {
    const auto [first, second] = lengths(number, 1);
    if (first != second) fail("a map's count of channels changes with the images' size");
    return first;
  }

  /// The graph's name for a traced tensor, with four axes or, `as_vector`, with one.
  Name tensor(Index number, bool as_vector = false) {
    if (number == Trace::absent) return "";
    const Trace::Value& own = value(number);
    const Shape shape = own.shape;
    if (own.step != Trace::absent) {
      return as_vector ? reshaped(graph_, maps_[number].name, {-1}) : maps_[number].name;
    }
    if (is_unknown(number)) {
      fail(text("a tensor with ", shape.channels,
                " channels comes from an operation that has no ONNX form, such as a kernel of your "
                "own; compose that step from the library's operations"));
    }
    LazyArray array{text("/tensor_", number),
                    {shape.batch, shape.channels, shape.height, shape.width},
                    [&own] { return to_channels_first(own.content, own.shape); }};
    if (as_vector) array.shape = {shape.count()};
    if (own.parameter != Trace::absent) {
      const NamedParameter& entry = model_->parameters[own.parameter];
      array.name = entry.name;
      array.values = [model = model_, &entry, shape] {
        return to_channels_first(model->download(entry.parameter.value()), shape);
      };
    }
    return graph_.weights(std::move(array));
  }

  /// A length that an operation was given, if it is a constant or the side of an earlier map.
  std::optional<Length> explain(const Lengths& wanted, Index axis) {
    const std::vector<Extents::ObservedExtent> found = extents_.with(wanted, axis);
    const bool varies = wanted[0] != wanted[1];
    if (found.size() > (varies ? 1 : 0)) {
      fail(text("the traced sizes do not tell which map a length of ", wanted[0],
                " belongs to; trace at other or larger ones"));
    }
    if (!varies) return Length{graph_.integers({wanted[0]}), {}};
    if (found.empty()) return std::nullopt;
    return Length{sides(graph_, found[0].tensor, found[0].axis, found[0].axis + 1),
                  found[0].extent};
  }

  Length resized_length(const Step& step, Index axis) {
    const Lengths wanted = lengths(step.result, axis);
    if (std::optional<Length> known = explain(wanted, axis)) return *known;
    const Lengths own = lengths(step.operands[0], axis);
    const Index factor = wanted[0] / own[0];
    if (wanted != Lengths{factor * own[0], factor * own[1]}) {
      fail(
          "a resize goes to a size that is not fixed, that of an earlier map, or a multiple of its "
          "input's");
    }
    const Name side = sides(graph_, tensor(step.operands[0]), axis, axis + 1);
    return {graph_("Mul", {side, graph_.integer(factor)}), extents_.new_origin()};
  }

  Map resize_map(const Step& step, const Map& x) {
    const Length height = resized_length(step, 2);
    const Length width = resized_length(step, 3);
    const std::array<Extent, 2> extents{height.extent, width.extent};
    const auto stays = [&](Index axis) {
      return extents[axis - 2] == x.extents[axis - 2] &&
             lengths(step.result, axis) == lengths(step.operands[0], axis);
    };
    if (stays(2) && stays(3)) return x;
    const Name target = join(graph_, {sides(graph_, x.name, 0, 2), height.name, width.name});
    if (step.kind == Operator::resize_nearest)
      return {nearest_nodes(graph_, x.name, target), extents};
    return {resize_nodes(graph_, x.name, target, step.settings[0] != 0), extents};
  }

  /// The elements keep their order with the channels last.
  Map reshape_map(const Step& step, const Map& x) {
    const Index images = first_->steps().front().result;
    std::vector<Name> target;
    Map result;
    int unexplained = 0;
    for (const Index axis : {0, 2, 3, 1}) {
      const Lengths wanted = lengths(step.result, axis);
      std::optional<Length> length;
      if (axis == 0 && wanted == lengths(images, 0)) {
        length = {sides(graph_, maps_[images].name, 0, 1), {}};
      } else if (axis >= 2) {
        length = explain(wanted, axis);
      } else if (wanted[0] == wanted[1]) {
        length = {graph_.integers({wanted[0]}), {}};
      }
      if (!length) {
        if (++unexplained > 1) fail("a reshape computes two of its sides from the images' size");
        length = {graph_.integers({-1}), extents_.new_origin()};
      }
      target.push_back(length->name);
      if (axis >= 2) result.extents[axis - 2] = length->extent;
    }
    const Name rows = permuted(graph_, x.name, {0, 2, 3, 1});
    result.name = permuted(graph_, graph_("Reshape", {rows, join(graph_, target)}), {0, 3, 1, 2});
    return result;
  }

  [[nodiscard]] Convolution convolution_of(const Step& step) const {
    const std::vector<Index>& settings = step.settings;
    return describe_convolution(value(step.operands[0]).shape, value(step.operands[1]).shape,
                                {settings[0], settings[1], settings[2], settings[3]});
  }

  static Map windowed(Name name, const Map& x, Index span, Index stride, Index padding) {
    return {
        std::move(name),
        {x.extents[0].windows(span, stride, padding), x.extents[1].windows(span, stride, padding)}};
  }

  Map conv_map(const Step& step, const Map& x) {
    const Convolution conv = convolution_of(step);
    std::vector<Name> operands{x.name, tensor(step.operands[1])};
    if (step.operands[2] != Trace::absent) operands.push_back(tensor(step.operands[2], true));
    return windowed(conv_nodes(graph_, operands, conv), x, conv.span(), conv.stride,
                    2 * conv.padding);
  }

  /// An extent that grows from another, and so is not of the form that `Extent` can follow.
  Extent larger(Extent of) { return of.is_fixed() ? of : extents_.new_origin(); }

  Map conv_transpose_map(const Step& step, const Map& x) {
    const std::vector<Index>& settings = step.settings;
    std::vector<Name> operands{x.name, tensor(step.operands[1])};
    if (step.operands[2] != Trace::absent) operands.push_back(tensor(step.operands[2], true));
    const Index kernel = value(step.operands[1]).shape.height;
    return {conv_transpose_nodes(graph_, operands, kernel,
                                 {settings[0], settings[1], settings[2], settings[3], settings[4]}),
            {larger(x.extents[0]), larger(x.extents[1])}};
  }

  Name rectified(const Step& step, const Name& y) {
    const Index source = value(step.operands[0]).step;
    if (source == Trace::absent || first_->steps()[source].kind != Operator::conv2d) {
      fail("rectify does not follow its convolution directly");
    }
    const Step& conv = first_->steps()[source];
    if (is_fixed_) {
      return fixed_rectify_nodes(graph_, y, value(conv.operands[0]).shape.size(),
                                 value(step.result).shape.size(), convolution_of(conv),
                                 step.settings[0]);
    }
    return rectify_nodes(graph_, y, tensor(conv.operands[0]), convolution_of(conv),
                         step.settings[0]);
  }

  Map pool_map(const Step& step, const Map& x) {
    const std::vector<Index>& settings = step.settings;
    const PoolOptions pool{settings[0], settings[1], settings[2], settings[3] != 0,
                           settings[4] != 0};
    return windowed(pool_nodes(graph_, x.name, pool, step.kind == Operator::avg_pool2d, is_fixed_),
                    x, pool.kernel, pool.stride, pool.padding + end_padding(pool));
  }

  /// A tensor's values in ONNX's order, unless they depend on the images. An absent one has none.
  [[nodiscard]] std::optional<std::vector<float>> constant(Index number) const {
    if (number == Trace::absent) return std::vector<float>();
    const Trace::Value& own = value(number);
    if (own.step != Trace::absent || is_unknown(number)) return std::nullopt;
    if (own.parameter == Trace::absent) return to_channels_first(own.content, own.shape);
    return to_channels_first(model_->download(model_->parameters[own.parameter].parameter.value()),
                             own.shape);
  }

  FixedStep fixed_step(const Step& step) {
    std::vector<Shape> shapes;
    for (const Index operand : step.operands) {
      shapes.push_back(operand == Trace::absent ? Shape{0, 0, 0, 0} : value(operand).shape);
    }
    return {step.kind,
            step.settings,
            value(step.result).shape,
            std::move(shapes),
            [this, &step](std::size_t i) { return tensor(step.operands[i]); },
            [this, &step](std::size_t i) { return constant(step.operands[i]); }};
  }

  Name group_normalized(const Step& step, const Name& x) {
    const Name weight = tensor(step.operands[2]);
    const Name bias = tensor(step.operands[3]);
    const Index groups = step.settings[0];
    const float epsilon = step.numbers[1];
    return is_fixed_ ? fixed_group_norm_nodes(graph_, x, value(step.result).shape, weight, bias,
                                              groups, epsilon)
                     : group_norm_nodes(graph_, x, weight, bias, groups, epsilon);
  }

  Map translate(const Step& step) {
    const std::vector<Index>& in = step.operands;
    const std::vector<Index>& settings = step.settings;
    if (step.kind == Operator::input) {
      return is_fixed_ ? Map{images_, {}}
                       : Map{images_, {extents_.new_origin(), extents_.new_origin()}};
    }
    if (is_fixed_) {
      if (std::optional<Name> name = fixed_size_nodes(graph_, fixed_step(step))) return {*name, {}};
    }
    const Map x{tensor(in[0]), maps_[in[0]].extents};
    const auto same_size = [&](const Name& name) { return Map{name, x.extents}; };
    const auto fixed_size = [](const Name& name) { return Map{name, {}}; };
    const auto finished = [&](const Name& name) {
      return same_size(epilogue_nodes(graph_, name, tensor(in[1]), step.numbers[0]));
    };
    switch (step.kind) {
      case Operator::input:
        break;
      case Operator::conv2d:
        return conv_map(step, x);
      case Operator::conv_transpose2d:
        return conv_transpose_map(step, x);
      case Operator::rectify:
        return same_size(rectified(step, x.name));
      case Operator::batch_norm:
        if (settings[0] == 0) fail("a batch norm takes its statistics from the batch");
        return finished(graph_("BatchNormalization",
                               {x.name, tensor(in[2], true), tensor(in[3], true),
                                tensor(in[4], true), tensor(in[5], true)},
                               {Attribute::real("epsilon", step.numbers[1])}));
      case Operator::group_norm:
        return finished(group_normalized(step, x.name));
      case Operator::epilogue:
        return finished(x.name);
      case Operator::scale:
        return same_size(graph_("Mul", {x.name, graph_.real(step.numbers[0])}));
      case Operator::scale_shift:
        return same_size(scale_shift_nodes(graph_, x.name, tensor(in[1])));
      case Operator::excite:
        return same_size(excite_nodes(graph_, x.name, tensor(in[1])));
      case Operator::unit_length:
        return same_size(unit_length_nodes(graph_, x.name));
      case Operator::concatenate: {
        std::vector<Name> parts;
        for (const Index part : in) parts.push_back(tensor(part));
        return same_size(join(graph_, parts, 1));
      }
      case Operator::reshape:
        return reshape_map(step, x);
      case Operator::transpose: {
        const Lengths widths = lengths(step.result, 3);
        return {permuted(graph_, x.name, {0, 3, 2, 1}),
                {x.extents[0], widths[0] == widths[1] ? Extent{} : extents_.new_origin()}};
      }
      case Operator::pixel_shuffle: {
        return {
            graph_("DepthToSpace", {x.name},
                   {Attribute::integer("blocksize", settings[0]), Attribute::word("mode", "CRD")}),
            {larger(x.extents[0]), larger(x.extents[1])}};
      }
      case Operator::resize:
      case Operator::resize_nearest:
        return resize_map(step, x);
      case Operator::max_pool2d:
      case Operator::avg_pool2d:
        return pool_map(step, x);
      case Operator::global_avg_pool2d:
        return fixed_size(graph_("GlobalAveragePool", {x.name}));
      case Operator::adaptive_avg_pool2d:
        return fixed_size(adaptive_pool_nodes(graph_, x.name, {settings[0], settings[1]}));
      case Operator::split_mean:
        return fixed_size(sum_of_splits(graph_, graph_("GlobalAveragePool", {x.name}), settings[0],
                                        channels(step.result)));
      case Operator::split_mix:
        return same_size(split_mix_nodes(graph_, x.name, tensor(in[1]), settings[0], settings[1],
                                         channels(step.result)));
      case Operator::attend: {
        const Name keys = tensor(in[1]);
        return same_size(
            attend_nodes(graph_, x.name, keys, tensor(in[2]),
                         {settings[0], settings[1], channels(in[1]), channels(in[2])}));
      }
      case Operator::encode: {
        const Name codewords = tensor(in[1]);
        return fixed_size(encode_nodes(graph_, x.name, codewords, tensor(in[2])));
      }
      case Operator::gram_matrix:
        return fixed_size(gram_nodes(graph_, x.name));
      case Operator::times_matrix: {
        const Name product =
            graph_("MatMul", {flattened(graph_, tensor(in[1])), flattened(graph_, x.name)});
        return same_size(unflattened(graph_, product, channels(step.result), x.name));
      }
    }
    fail("an operation is of an unknown kind");
  }

  /// A classifier's output, N x C x 1 x 1, becomes N x C.
  Output make_output() {
    const Index output = first_->output();
    const Index images = first_->steps().front().result;
    const Map map{tensor(output), maps_[output].extents};
    std::vector<Axis> axes(4);
    for (Index axis = 0; axis < 4; ++axis) {
      const Lengths own = lengths(output, axis);
      if (own[0] == own[1] && (axis < 2 || map.extents[axis - 2].is_fixed()))
        axes[axis].length = own[0];
    }
    if (!is_fixed_) {
      if (lengths(output, 0) == lengths(images, 0)) axes[0].name = "batch";
      if (map.extents[0] == maps_[images].extents[0]) axes[2].name = "height";
      if (map.extents[1] == maps_[images].extents[1]) axes[3].name = "width";
    }
    const bool is_row = axes[2].length == 1 && axes[3].length == 1;
    if (is_row) axes.resize(2);
    return {graph_(is_row ? "Flatten" : "Identity", {map.name}, {}, "logits"), std::move(axes)};
  }

  Graph& graph_;
  Name images_;
  const Traceable* model_;
  const Trace* first_;
  const Trace* second_;
  std::vector<Map> maps_;  // for each value that a step gives
  Extents extents_;
  bool is_fixed_ = false;  // whether the nodes are for one image of the traced size
  std::string layer_;
  Output output_;
};

}  // namespace encoding::detail::onnx
