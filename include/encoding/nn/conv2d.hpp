#pragma once

#include <optional>
#include <string>

#include "encoding/autograd/per_owner.hpp"
#include "encoding/nn/concepts.hpp"
#include "encoding/ops/convolution.hpp"
#include "encoding/ops/depthwise.hpp"
#include "encoding/ops/folded_convolution.hpp"
#include "encoding/ops/rectify.hpp"

namespace encoding {

struct Conv2dOptions {
  Index in = 0;
  Index out = 0;
  Index kernel = 1;
  Index stride = 1;
  Index dilation = 1;
  Index groups = 1;
  /// By default, what keeps the size at stride 1; but 0 if the kernel equals the stride, so that
  /// the input is cut into patches.
  std::optional<Index> padding{};
  bool bias = false;
  std::optional<Init> init{};  ///< of the weights; by default `Init::fan_in`
  Rectify rectify = Rectify::none;
};

/// A convolution. In a pass without gradients it absorbs the batch norm and the epilogue after it.
///
///     Conv2d conv({.in = 64, .out = 128, .kernel = 3, .dilation = 2});
class Conv2d {
 public:
  ENCODING_OUT_OF_LINE explicit Conv2d(const Conv2dOptions& options)
      : geometry_{options.stride, options.padding.value_or(default_padding(options)),
                  options.dilation, options.groups},
        rectify_(options.rectify),
        is_depthwise_(options.kernel <= detail::largest_depthwise_kernel && options.groups > 1 &&
                      options.groups == options.in && options.groups == options.out) {
    detail::require(
        options.groups > 0 && options.in % options.groups == 0 && options.out % options.groups == 0,
        "Conv2d: ", options.in, " inputs and ", options.out, " outputs do not divide into ",
        options.groups, " groups");
    const Index group_inputs = options.in / options.groups;
    const Init standard = Init::fan_in(group_inputs * options.kernel * options.kernel);
    weight_ = Parameter({options.out, group_inputs, options.kernel, options.kernel}, Role::weight,
                        options.init.value_or(standard));
    if (options.bias) bias_ = Parameter({options.out}, Role::bias, standard);
  }
  ENCODING_COPIES_OUT_OF_LINE(Conv2d);

  template <Backend B, ActivationFunction A = Activation>
  Variable operator()(Tape<B>& tape, const Variable& x, const EpilogueWith<A>& epilogue = {}) {
    if (can_fold(tape, x, epilogue)) return folded(tape, x, std::nullopt, epilogue);
    folded_.of(tape.context().cache_owner()) = {};
    return detail::as_layer(tape, *this, [&] {
      const Variable y = is_depthwise_ ? depthwise_conv2d(tape, x, weight_, geometry_, bias_)
                                       : conv2d(tape, x, weight_, bias_, geometry_);
      const Convolution convolution =
          detail::describe_convolution(x.shape(), weight_.shape(), geometry_);
      return apply_epilogue(tape, rectify(tape, y, convolution, rectify_), epilogue);
    });
  }

  /// Whether `folded` may stand for this layer: it is a plain one, and the pass needs no gradient.
  template <Backend B, ActivationFunction A = Activation>
  [[nodiscard]] bool can_fold(const Tape<B>& tape, const Variable& x,
                              const EpilogueWith<A>& epilogue) const {
    return rectify_ == Rectify::none && (!is_depthwise_ || geometry_.dilation == 1) &&
           tape.observer() == nullptr && !detail::reads_layer_outputs(tape) &&
           !tape.tracks(x, epilogue.residual, Variable(weight_), Variable(bias_));
  }
  /// This layer, a norm with running statistics and the epilogue, as one convolution.
  template <Backend B, ActivationFunction A = Activation>
  Variable folded(Tape<B>& tape, const Variable& x, const std::optional<BatchNormState>& norm,
                  const EpilogueWith<A>& epilogue) {
    return detail::as_layer(tape, *this, [&]() -> Variable {
      detail::FoldedConvolution& own = folded_.of(tape.context().cache_owner());
      return own(tape.context(), x.value(), weight_.value(), bias_.value(), norm, geometry_,
                 epilogue);
    });
  }

  /// For the layers that run this one in a way of their own, in a pass that trains its weights.
  /// Nothing if it is more than a `conv2d`. It may change as `detail` does.
  template <Backend B>
  [[nodiscard]] std::optional<detail::PlainConvolution> in_training(Tape<B>& tape) {
    if (rectify_ != Rectify::none || is_depthwise_ || !tape.options().gradients ||
        !tape.options().parameter_gradients || !weight_.trainable()) {
      return std::nullopt;
    }
    folded_.of(tape.context().cache_owner()) = {};
    return detail::PlainConvolution{weight_, bias_, geometry_};
  }

  [[nodiscard]] Index out_channels() const { return weight_.shape().batch; }
  [[nodiscard]] std::string description() const {
    const Shape& shape = weight_.shape();
    std::string all = detail::text("Conv2d ", shape.height, 'x', shape.width, ", ",
                                   shape.channels * geometry_.groups, " to ", shape.batch);
    if (geometry_.stride > 1) all += detail::text(", stride ", geometry_.stride);
    if (geometry_.dilation > 1) all += detail::text(", dilation ", geometry_.dilation);
    if (geometry_.groups > 1) all += detail::text(", groups ", geometry_.groups);
    return all;
  }

  void visit(const Visitor& visitor) {
    visitor("weight", weight_);
    visitor("bias", bias_);
  }

 private:
  static Index default_padding(const Conv2dOptions& options) {
    return options.kernel == options.stride ? 0 : options.dilation * (options.kernel - 1) / 2;
  }

  ConvolutionOptions geometry_;
  Rectify rectify_;
  bool is_depthwise_;
  Parameter weight_;
  Parameter bias_;
  detail::PerOwner<detail::FoldedConvolution> folded_;
};

}  // namespace encoding
