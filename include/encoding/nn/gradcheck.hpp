#pragma once

// Checks the gradients of an operation, a module or a loss against finite differences.

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "encoding/nn/gradient_checker.hpp"
#include "encoding/nn/initialize.hpp"
#include "encoding/nn/layer_call.hpp"

namespace encoding {

struct GradcheckOptions {
  /// Parameters that the function uses, to check beside a module's own. Frozen ones are left out.
  Parameters parameters{};
  /// The mode of the passes; by default, training. Running statistics stay as they are.
  TapeOptions pass{};
  /// The error that is allowed, as a share of the element's gradient, or of a tenth of its tensor's
  /// typical one if that is more.
  double tolerance = 0.01;
  /// A tensor with more elements is moved in so many groups. Each costs two passes or more.
  Index probes = 128;
  std::uint64_t seed = 1;
};

namespace detail {

template <Backend B>
using FunctionOfInputs = std::function<Variable(Tape<B>&, const std::vector<Variable>&)>;

/// Runs the backward pass from `output`, with that gradient of it.
template <Backend B>
Gradients gradients_from(Tape<B>& tape, const Variable& output, std::span<const float> gradient) {
  Context<B>& context = tape.context();
  const Tensor start = context.upload(output.shape(), gradient, output.type());
  // The tape refuses a pass that reaches nothing, but here that means gradients of 0, to be judged.
  const Variable anchor = tape.watch(context.zeros({}));
  return tape.gradients(tape.record(
      context.zeros({}), [&, slot = tape.slot(output)](Tape<B>& pass, const Tensor& one) {
        pass.give(anchor.slot(), one);
        pass.give(slot, start);
      }));
}

template <Backend B>
GradientCheck run_gradcheck(Context<B>& context, const FunctionOfInputs<B>& function,
                            std::span<const Tensor> inputs, const GradcheckOptions& options) {
  using Values = CheckedFunction::Values;
  require(context.backend().precision() == Precision::fp32,
          "gradcheck needs a context with `precision = Precision::fp32`");
  require(options.tolerance > 0 && options.tolerance < 1 && options.probes > 0,
          "gradcheck: the tolerance is ", options.tolerance, " and the probes are ", options.probes,
          "; give a tolerance between 0 and 1, and at least one probe");
  GradientCheck check;
  std::vector<Tensor> tensors;
  for (const Tensor& input : inputs) {
    require(input && input.type() == ElementType::float32, "gradcheck: input ", tensors.size(),
            " is no fp32 tensor; let the function capture what has no gradient");
    check.tensors.push_back({text("input ", tensors.size()), input.shape()});
    tensors.push_back(context.clone(input, input.type()));
  }
  for (const auto& [name, parameter] : options.parameters) {
    if (!parameter.trainable()) continue;
    check.tensors.push_back({name, parameter.shape()});
    tensors.push_back(parameter.value());
  }
  require(!tensors.empty(), "gradcheck: there is nothing to check; give inputs or parameters");

  TapeOptions mode = without_effects(options.pass);
  mode.gradients = mode.parameter_gradients = true;  // Every pass takes the path that trains.
  const auto run = [&](Tape<B>& tape, std::vector<Variable>& watched) {
    for (std::size_t i = 0; i < inputs.size(); ++i) watched.push_back(tape.watch(tensors[i]));
    Variable output = function(tape, watched);
    require(static_cast<bool>(output), "gradcheck: the function returned an empty variable");
    return output;
  };
  const auto set = [&](std::size_t i, const Values& values) { context.upload(tensors[i], values); };
  const auto output = [&] {
    Tape tape(context, mode);
    std::vector<Variable> watched;
    return context.download(run(tape, watched).value());
  };
  const auto gradients = [&](const Values& weights) {
    Tape tape(context, mode);
    std::vector<Variable> watched;
    const Gradients found = gradients_from(tape, run(tape, watched), weights);
    std::vector<Values> all;
    for (std::size_t i = 0; i < tensors.size(); ++i) {
      const Tensor own = i < inputs.size() ? tape.gradient_of(watched[i]) : found.of(tensors[i]);
      require(!own || own.shape() == tensors[i].shape(), "gradcheck: ", check.tensors[i].name, ' ',
              tensors[i].shape(), " got a gradient of shape ", own.shape());
      all.push_back(own ? context.download(own) : Values(tensors[i].shape().count()));
    }
    return all;
  };

  std::vector<Values> values(tensors.size());
  for (std::size_t i = 0; i < tensors.size(); ++i) values[i] = context.download(tensors[i]);
  try {
    GradientChecker checker({set, output, gradients}, values, options.tolerance,
                            RandomKey(options.seed).fork("gradcheck"));
    for (std::size_t i = 0; i < tensors.size(); ++i) {
      checker.check(i, options.probes, check.tensors[i]);
    }
  } catch (...) {
    for (std::size_t i = 0; i < tensors.size(); ++i) set(i, values[i]);
    throw;
  }
  return check;
}

template <std::size_t>
using InputAt = const Variable&;

template <class F, class B, std::size_t... I>
constexpr bool takes_inputs(std::index_sequence<I...> /*positions*/) {
  return std::invocable<F&, Tape<B>&, InputAt<I>...>;
}

}  // namespace detail

/// Checks the gradients of `function(tape, inputs...)` for every element of the inputs, and of the
/// parameters if the function is a module. The output may have any shape. It allows for fp32's
/// rounding and for kinks, and leaves all values as they were. Keep the tensors small.
///
///     const GradientCheck check = gradcheck(context, block, {x});
///     if (!check) std::cout << check << '\n';
template <Backend B, class F, std::size_t N>
  requires(detail::takes_inputs<F, B>(std::make_index_sequence<N>()))
[[nodiscard]] GradientCheck gradcheck(Context<B>& context, F&& function,
                                      const Tensor (&inputs)[N],  // NOLINT(*-avoid-c-arrays)
                                      const GradcheckOptions& options = {}) {
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): a module adds its parameters
  GradcheckOptions with_own = options;
  if constexpr (Visitable<std::remove_cvref_t<F>>) {
    const auto add = [&](const std::string& name, Parameter& parameter) {
      with_own.parameters.push_back({name, parameter});
    };
    detail::layer_ref(function).visit(&function, Visitor(add));
  }
  const auto call = [&](Tape<B>& tape, const std::vector<Variable>& x) {
    return [&]<std::size_t... I>(std::index_sequence<I...> /*positions*/) {
      return detail::variable_of_result(function(tape, x[I]...));
    }(std::make_index_sequence<N>());
  };
  return detail::run_gradcheck<B>(context, call, inputs, with_own);
}

/// The same for `function(tape)`, such as a network's loss, and the options' parameters alone.
template <Backend B, std::invocable<Tape<B>&> F>
[[nodiscard]] GradientCheck gradcheck(Context<B>& context, F function,
                                      const GradcheckOptions& options) {
  const auto call = [&](Tape<B>& tape, const std::vector<Variable>& /*inputs*/) {
    return detail::variable_of_result(function(tape));
  };
  return detail::run_gradcheck<B>(context, call, {}, options);
}

}  // namespace encoding
