#pragma once

#include <cstddef>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "encoding/nn/dropout.hpp"
#include "encoding/nn/sequential.hpp"
#include "encoding/ops/concatenate.hpp"
#include "encoding/ops/pool.hpp"
#include "encoding/ops/resize.hpp"
#include "encoding/ops/space_to_batch.hpp"

namespace encoding {

/// The image's mean through a pointwise unit, spread over the map again.
template <Norm N>
class GlobalContext {
 public:
  GlobalContext(Index in, Index out)
      : GlobalContext(conv_unit<N>({.in = in, .out = out}).named({"gap.1", "gap.2", ""})) {}
  explicit GlobalContext(ConvUnit<N> unit) : unit_(std::move(unit)) {}

  template <Backend B>
  Variable operator()(Tape<B>& tape, const Variable& x, const Epilogue& epilogue = {}) {
    const Variable mean = unit_(tape, global_avg_pool2d(tape, x));
    if (epilogue.residual || !epilogue.activation.is_identity()) {
      return apply_epilogue(tape, resize(tape, mean, x.shape().size()), epilogue);
    }
    return resize(tape, mean, x.shape().size(), {.destination = epilogue.destination});
  }

  void visit(const Visitor& visitor) { visitor("", unit_); }

 private:
  ConvUnit<N> unit_;
};

namespace detail {

/// DeepLabV3's dilations, which span the same part of the image at any output stride.
inline std::vector<Index> atrous_rates(Index output_stride) {
  require(output_stride == 14 || (output_stride > 0 && 96 % output_stride == 0),
          "ASPP: the output stride is ", output_stride, ", and must be 8, 14, 16 or 32");
  const Index rate = 96 / output_stride;
  return {rate, 2 * rate, 3 * rate};
}

}  // namespace detail

struct AsppOptions {
  Index in = 0;
  Index out = 256;
  std::vector<Index> dilations = {12, 24, 36};
  float dropout = 0.5F;             ///< after the projection
  std::string branch_prefix = "b";  ///< a branch's name is this and its number
};

/// Atrous spatial pyramid pooling: a pointwise unit, a 3x3 unit for each dilation and the global
/// context write side by side into one tensor, which a pointwise unit projects.
template <Norm N, Module Drop = Dropout2d>
class Aspp {
 public:
  explicit Aspp(const AsppOptions& options)
      : in_(options.in),
        width_(options.out),
        dilations_(options.dilations),
        branch_prefix_(options.branch_prefix),
        context_(options.in, options.out),
        project_{Conv2d({.in = (std::ssize(options.dilations) + 2) * width_, .out = width_}),
                 N(width_), Relu{}, Drop{options.dropout}} {
    branches_.push_back(conv_unit<N>({.in = options.in, .out = width_}));
    for (const Index dilation : options.dilations) {
      branches_.push_back(
          conv_unit<N>({.in = options.in, .out = width_, .kernel = 3, .dilation = dilation}));
    }
  }

  template <Backend B>
  Variable operator()(Tape<B>& tape, const Variable& x) {
    return detail::as_layer(tape, *this, [&] {
      Concatenation joined(tape, x.shape().with_channels((std::ssize(branches_) + 1) * width_),
                           x.type());
      joined.add(branches_.front()(tape, x, {.destination = joined.next(width_)}));
      add_dilated_branches(tape, x, joined);
      joined.add(run_module(tape, context_, x, {.destination = joined.next(width_)}));
      return project_(tape, joined.result());
    });
  }

  void visit(const Visitor& visitor) {
    const auto name = [this](std::size_t i) { return branch_prefix_ + std::to_string(i); };
    for (std::size_t i = 0; i < branches_.size(); ++i) visitor(name(i), branches_[i]);
    visitor(name(branches_.size()), context_);
    visitor("project", project_);
  }

 private:
  /// On a GPU in training, the branches may share one copy of the input as interleaved grids.
  template <Backend B>
  void add_dilated_branches(Tape<B>& tape, const Variable& x, Concatenation<B>& joined) {
    [[maybe_unused]] Variable grids;
    for (std::size_t i = 1; i < branches_.size(); ++i) {
      const Epilogue epilogue{.destination = joined.next(width_)};
      if constexpr (detail::HasSwitches<B>) {
        const Size size = x.shape().size();
        const Index block = detail::block_for_dilations(size, dilations_);
        const auto conv = std::get<0>(branches_[i].layers()).in_training(tape);
        if (tape.backend().switches().space_to_batch && detail::may_join_layers(tape) && conv &&
            block > 1 && x.shape().channels == in_) {
          if (!grids) grids = detail::space_to_batch(tape, x, block);
          joined.add(detail::run_fused<1>(tape, branches_[i].layers(),
                                          detail::conv2d_of_grids(tape, grids, *conv, block, size),
                                          epilogue));
          continue;
        }
      }
      joined.add(branches_[i](tape, x, epilogue));
    }
  }

  Index in_;
  Index width_;
  std::vector<Index> dilations_;
  std::string branch_prefix_;
  std::vector<ConvUnit<N>> branches_;
  GlobalContext<N> context_;
  Sequential<Conv2d, N, Relu, Drop> project_;
};

}  // namespace encoding
