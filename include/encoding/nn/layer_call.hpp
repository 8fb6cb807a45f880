#pragma once

#include <concepts>
#include <optional>

#include "encoding/autograd/tape.hpp"
#include "encoding/nn/layer_error.hpp"

namespace encoding::detail {

/// The shape that stands for a result: a variable's, the logits', or the last of the features'.
template <class Result>
std::optional<Shape> shape_of_result(const Result& result) {
  if constexpr (requires { Shape(result.shape()); }) {
    return result.shape();
  } else if constexpr (requires { result.logits; }) {
    return shape_of_result(result.logits);
  } else if constexpr (requires { result.main; }) {
    return shape_of_result(result.main);
  } else if constexpr (requires { result.back().shape(); }) {
    return result.empty() ? std::nullopt : shape_of_result(result.back());
  } else {
    return std::nullopt;
  }
}

/// The variable that stands for a result: itself, the logits before their upsampling, or the last
/// of the features. Empty for any other type.
template <class Result>
Variable variable_of_result([[maybe_unused]] const Result& result) {
  if constexpr (std::convertible_to<Result, Variable>) {
    return result;
  } else if constexpr (requires { result.coarse; }) {
    return variable_of_result(result.coarse);
  } else if constexpr (requires { result.logits; }) {
    return variable_of_result(result.logits);
  } else if constexpr (requires { result.main; }) {
    return variable_of_result(result.main);
  } else if constexpr (requires { Variable(result.back()); }) {
    Variable last;
    for (const auto& part : result) {
      if (part) last = part;
    }
    return last;
  } else {
    return {};
  }
}

/// The mode for a pass that only looks: no gradients, and running statistics stay as they are.
inline TapeOptions without_effects(TapeOptions options) {
  options.gradients = false;
  options.norm_momentum = 0;
  return options;
}

/// Gives a context a meter for as long as it lives.
template <Backend B>
class MeterScope {
 public:
  MeterScope(Context<B>& context, Meter& meter) : context_(&context), earlier_(context.meter()) {
    context.set_meter(&meter);
  }
  MeterScope(const MeterScope&) = delete;
  MeterScope& operator=(const MeterScope&) = delete;
  ~MeterScope() { context_->set_meter(earlier_); }

  [[nodiscard]] bool hides_another() const { return earlier_ != nullptr; }

 private:
  Context<B>* context_;
  Meter* earlier_;
};

/// Whether a hook needs each layer's own output in this pass, so that none may fuse or fold.
template <Backend B>
bool reads_layer_outputs(const Tape<B>& tape) {
  const Meter* const meter = tape.context().meter();
  return meter != nullptr && meter->reads_outputs();
}

/// Tells a meter, if there is one, that a layer runs, until it returns or throws.
class RunningLayer {
 public:
  RunningLayer(Meter* meter, LayerId layer) : meter_(meter) {
    if (meter_ != nullptr) meter_->enter(layer);
  }
  RunningLayer(const RunningLayer&) = delete;
  RunningLayer& operator=(const RunningLayer&) = delete;
  ~RunningLayer() {
    if (meter_ != nullptr) meter_->leave();
  }

 private:
  Meter* meter_;
};

template <class Result>
ENCODING_OUT_OF_LINE void note_result(Meter& meter, LayerId layer, const Result& result) {
  if (const auto shape = shape_of_result(result)) meter.note_output(layer, *shape);
  if (const Variable output = variable_of_result(result)) meter.note_value(layer, output);
}

/// Runs `body()` as the work of a module: errors name the module, a summary learns its arithmetic,
/// and a hook its output.
template <Backend B, Visitable M, std::invocable Body>
auto as_layer(Tape<B>& tape, const M& module, const Body& body) {
  Meter* const meter = tape.context().meter();
  const LayerId id{&module, &name_of_type<M>};
  const RunningLayer running(meter, id);
  try {
    auto result = body();
    if (meter != nullptr) note_result(*meter, id, result);
    return result;
  } catch (const InputError& error) {
    rethrow_from(layer_ref(module), error);
  }
}

/// Calls a part of a network, such as its backbone or head, by `as_layer`.
template <Backend B, Visitable M, class Input>
auto run_part(Tape<B>& tape, M& part, const Input& input) {
  return as_layer(tape, part, [&] { return part(tape, input); });
}

/// Tells a summary or a hook the output of a layer that ran inside its neighbour's kernel.
template <Backend B, Visitable M>
void note_fused(Tape<B>& tape, const M& module, const Variable& output) {
  Meter* const meter = tape.context().meter();
  if (meter != nullptr) note_result(*meter, {&module, &name_of_type<M>}, output);
}

}  // namespace encoding::detail
