#pragma once

#include <optional>
#include <string>

#include "encoding/nn/concepts.hpp"
#include "encoding/ops/conv_transpose.hpp"

namespace encoding {

/// The defaults double a map's height and width.
struct ConvTranspose2dOptions {
  Index in = 0;
  Index out = 0;
  Index kernel = 2;
  Index stride = 2;
  Index padding = 0;
  Index output_padding = 0;  ///< further rows and columns at the end; less than the stride
  Index dilation = 1;
  Index groups = 1;
  bool bias = false;
  std::optional<Init> init{};  ///< of the weights; by default PyTorch's
};

/// A transposed convolution, with the tensors and the results of PyTorch's `ConvTranspose2d`.
///
///     ConvTranspose2d up({.in = 128, .out = 64});
class ConvTranspose2d {
 public:
  explicit ConvTranspose2d(const ConvTranspose2dOptions& options)
      : geometry_{options.stride, options.padding, options.dilation, options.groups,
                  options.output_padding} {
    detail::require(
        options.groups > 0 && options.in % options.groups == 0 && options.out % options.groups == 0,
        "ConvTranspose2d: ", options.in, " inputs and ", options.out,
        " outputs do not divide into ", options.groups, " groups");
    const Index group_outputs = options.out / options.groups;
    const Init standard = Init::fan_in(group_outputs * options.kernel * options.kernel);
    weight_ = Parameter({options.in, group_outputs, options.kernel, options.kernel}, Role::weight,
                        options.init.value_or(standard));
    if (options.bias) bias_ = Parameter({options.out}, Role::bias, standard);
  }

  template <Backend B>
  Variable operator()(Tape<B>& tape, const Variable& x) const {
    return detail::as_layer(tape, *this,
                            [&] { return conv_transpose2d(tape, x, weight_, bias_, geometry_); });
  }

  [[nodiscard]] std::string description() const {
    const Shape& shape = weight_.shape();
    return detail::text("ConvTranspose2d ", shape.height, 'x', shape.width, ", ", shape.batch,
                        " to ", shape.channels * geometry_.groups, ", stride ", geometry_.stride);
  }
  void visit(const Visitor& visitor) {
    visitor("weight", weight_);
    visitor("bias", bias_);
  }

 private:
  ConvTransposeOptions geometry_;
  Parameter weight_;
  Parameter bias_;
};

}  // namespace encoding
