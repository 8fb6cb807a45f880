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

/// Runs `body()` as the work of a module: errors name the module, and a summary learns its output
/// and its arithmetic.
template <Backend B, Visitable M, std::invocable Body>
auto as_layer(Tape<B>& tape, const M& module, const Body& body) {
  Meter* const meter = tape.context().meter();
  const LayerId id{&module, &name_of_type<M>};
  if (meter != nullptr) meter->enter(id);
  try {
    auto result = body();
    if (meter != nullptr) {
      if (const auto shape = shape_of_result(result)) meter->note_output(id, *shape);
      meter->leave();
    }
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

/// Tells a summary the output of a layer that ran inside its neighbour's kernel.
template <Backend B, Visitable M>
void note_fused(Tape<B>& tape, const M& module, const Variable& output) {
  Meter* const meter = tape.context().meter();
  if (meter != nullptr) meter->note_output({&module, &name_of_type<M>}, output.shape());
}

}  // namespace encoding::detail
