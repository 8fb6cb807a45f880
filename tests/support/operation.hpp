#pragma once

// Checks an operation, forward and backward, against a reference in double precision.

#include <doctest/doctest.h>

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "support/array.hpp"
#include "support/backend.hpp"

namespace encoding::testing {

using Variables = std::vector<Variable>;

inline Tensor upload(TestContext& context, const Array& array,
                     ElementType type = ElementType::float32) {
  return context.upload(array.shape, array.floats(), type);
}

inline Array download(TestContext& context, const Tensor& tensor) {
  REQUIRE(static_cast<bool>(tensor));
  const std::vector<float> values = context.download(tensor);
  return {tensor.shape(), {values.begin(), values.end()}};
}

/// The values as a slice, at an odd offset, of a wider tensor whose other channels are NaN.
inline Tensor upload_slice(TestContext& context, const Array& array) {
  const Index channels = array.shape.channels;
  const Array wider =
      tabulate(array.shape.with_channels(channels + 5), [&](Index n, Index y, Index x, Index c) {
        return c >= 3 && c < 3 + channels ? array(n, y, x, c - 3) : std::nan("");
      });
  return upload(context, wider).channels(3, channels);
}

/// Runs the backward pass with the given gradient flowing into each variable.
inline Gradients backpropagate(TestTape& tape,
                               const std::vector<std::pair<Variable, Tensor>>& seeds) {
  return tape.gradients(tape.record(tape.context().zeros({}), [&](TestTape& pass, const Tensor&) {
    for (const auto& [variable, gradient] : seeds) pass.give(pass.slot(variable), gradient);
  }));
}

struct OperationCheck {
  Arrays inputs;
  std::function<Variable(TestTape&, const Variables&)> operation;
  std::function<Array(const Arrays&)> reference;
  std::size_t maps = 1;  ///< so many first inputs are feature maps; the others are dense fp32
  bool bfloat16 = true;  ///< whether to try maps in bf16 too
  double tolerance = 1e-5;
};

/// Gradients are compared with central differences along a few random directions. The mean square
/// of the gaps estimates the squared error over all elements, so one wrong element shows.
class OperationChecker {
 public:
  enum class Layout : std::uint8_t { dense, slices_used_twice, bfloat16 };

  OperationChecker(TestContext& context, const OperationCheck& check, ElementType type)
      : context_(&context), check_(&check), inputs_(check.inputs) {
    for (std::size_t i = 0; i < check.maps; ++i) {
      inputs_[i] = download(context, upload(context, inputs_[i], type));
    }
    output_ = check.reference(inputs_);
    upstream_ = download(context, upload(context, random_array(output_.shape, 901), type));
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      for (std::size_t d = 0; d < directions; ++d) slopes_.push_back(slope(i, direction(i, d)));
    }
  }

  void run(Layout layout) const {
    INFO("layout (dense, slices used twice, bf16): ", static_cast<int>(layout));
    const bool twice = layout == Layout::slices_used_twice;
    const double tolerance = layout == Layout::bfloat16 ? 1e-2 : check_->tolerance;
    TestTape tape(*context_);
    Variables variables;
    std::vector<std::pair<Variable, Tensor>> seeds;
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      const Layout own = i < check_->maps ? layout : Layout::dense;
      variables.push_back(tape.watch(place(inputs_[i], own)));
      if (twice) seeds.emplace_back(variables[i], place(other_use(i), own));
    }
    const Variable result = check_->operation(tape, variables);
    CHECK(largest_error(download(*context_, result.value()), output_) <= tolerance);

    const bool is_scalar = output_.shape.count() == 1;
    seeds.emplace_back(result, place(upstream_, is_scalar ? Layout::dense : layout));
    backpropagate(tape, seeds);
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      INFO("gradient of input ", i);
      const Array whole = download(*context_, tape.gradient_of(variables[i]));
      const Array own = twice ? plus(whole, other_use(i), -1) : whole;
      double squares = 0;
      for (std::size_t d = 0; d < directions; ++d) {
        squares += std::pow(dot(own, direction(i, d)) - slopes_[i * directions + d], 2);
      }
      CHECK(std::sqrt(squares / directions) <= tolerance * std::sqrt(dot(whole, whole)));
      CHECK(largest_error(download(*context_, variables[i].value()), inputs_[i]) == 0);
    }
  }

 private:
  static constexpr std::size_t directions = 3;

  [[nodiscard]] Array direction(std::size_t input, std::size_t number) const {
    return random_array(inputs_[input].shape, 1000 + input * directions + number);
  }
  [[nodiscard]] Array other_use(std::size_t input) const {
    return random_array(inputs_[input].shape, 2000 + input, 0, 0.01F);
  }
  [[nodiscard]] double slope(std::size_t input, const Array& along) const {
    constexpr double step = 1e-7;
    const auto moved = [&](double distance) {
      Arrays inputs = inputs_;
      inputs[input] = plus(inputs[input], along, distance);
      return check_->reference(inputs);
    };
    return dot(plus(moved(step), moved(-step), -1), upstream_) / (2 * step);
  }
  [[nodiscard]] Tensor place(const Array& array, Layout layout) const {
    if (layout == Layout::slices_used_twice) return upload_slice(*context_, array);
    return upload(*context_, array,
                  layout == Layout::bfloat16 ? ElementType::bfloat16 : ElementType::float32);
  }

  TestContext* context_;
  const OperationCheck* check_;
  Arrays inputs_;
  Array output_;
  Array upstream_;
  std::vector<double> slopes_;
};

/// Checks the result and every input's gradient: on dense tensors; on strided slices, with inputs
/// that already have a gradient from another use; and in bf16.
inline void check_operation(const OperationCheck& check) {
  using Layout = OperationChecker::Layout;
  TestContext context;
  const OperationChecker exact(context, check, ElementType::float32);
  exact.run(Layout::dense);
  exact.run(Layout::slices_used_twice);
  if (check.bfloat16) OperationChecker(context, check, ElementType::bfloat16).run(Layout::bfloat16);
}

}  // namespace encoding::testing
