#pragma once

#include <concepts>
#include <optional>

#include "encoding/nn/concepts.hpp"
#include "encoding/ops/batch_norm.hpp"

namespace encoding {

struct BatchNormOptions {
  float epsilon = 1e-5F;
  float momentum = 0.1F;
};

/// A norm that, in some passes, is a fixed affine map which a convolution can absorb. In those,
/// `foldable_state(tape)` gives it as a batch norm's running statistics; in others, nothing.
template <class N>
concept FoldingNorm = Norm<N> && requires(const N& norm, const detail::AnyTape& tape) {
  { norm.foldable_state(tape) } -> std::same_as<std::optional<BatchNormState>>;
};

namespace detail {

/// The batch norm that a layer comes to in this pass; nothing for any other layer. A class derived
/// from a batch norm may do more in its call operator, so each names itself as its `ExactNorm`.
template <Backend B, class N>
std::optional<NormInPass> norm_in_pass(const Tape<B>& tape, const N& norm) {
  if constexpr (requires { requires std::same_as<typename N::ExactNorm, N>; }) {
    return norm.in_pass(tape);
  } else {
    return std::nullopt;
  }
}

/// Whether layers may share kernels in this pass: it trains, and no export or summary needs to see
/// each of them.
template <Backend B>
bool may_join_layers(const Tape<B>& tape) {
  return tape.options().gradients && tape.observer() == nullptr &&
         tape.context().meter() == nullptr;
}

}  // namespace detail

/// Batch norm that trains on the given statistics, and evaluates with the running ones.
template <Statistics InTraining>
class BasicBatchNorm {
 public:
  using ExactNorm = BasicBatchNorm;

  ENCODING_OUT_OF_LINE explicit BasicBatchNorm(Index channels, const BatchNormOptions& options = {})
      : options_(options),
        weight_({channels}, Role::norm, Init::constant(1)),
        bias_({channels}, Role::norm, Init::constant(0)),
        running_mean_({channels}, Role::statistic, Init::constant(0)),
        running_variance_({channels}, Role::statistic, Init::constant(1)) {
    weight_.freeze(InTraining == Statistics::running);
    bias_.freeze(InTraining == Statistics::running);
  }
  ENCODING_COPIES_OUT_OF_LINE(BasicBatchNorm);

  template <Backend B, ActivationFunction A = Activation>
  Variable operator()(Tape<B>& tape, const Variable& x,
                      const EpilogueWith<A>& epilogue = {}) const {
    return detail::as_layer(tape, *this, [&] {
      return batch_norm(tape, x, state_for(tape), statistics(tape), epilogue);
    });
  }

  /// For the layers that apply this norm in their own kernels. It may change as `detail` does.
  template <Backend B>
  [[nodiscard]] std::optional<detail::NormInPass> in_pass(const Tape<B>& tape) const {
    return detail::NormInPass{state_for(tape), statistics(tape)};
  }

  /// The state, if this pass uses running statistics and wants no gradient of them.
  template <Backend B>
  [[nodiscard]] std::optional<BatchNormState> foldable_state(const Tape<B>& tape) const {
    if (statistics(tape) != Statistics::running) return std::nullopt;
    BatchNormState own = state();
    if (tape.tracks(own.weight, own.bias)) return std::nullopt;
    return own;
  }

  [[nodiscard]] static const char* description() {
    if (InTraining == Statistics::running) return "FrozenBatchNorm";
    return InTraining == Statistics::all_ranks ? "SyncBatchNorm" : "BatchNorm";
  }
  void visit(const Visitor& visitor) {
    visitor("weight", weight_);
    visitor("bias", bias_);
    visitor("running_mean", running_mean_);
    visitor("running_var", running_variance_);
  }

 private:
  /// A norm whose weight is frozen keeps its running statistics too.
  template <Backend B>
  [[nodiscard]] Statistics statistics(const Tape<B>& tape) const {
    if (!tape.training() || !weight_.trainable()) return Statistics::running;
    const bool alone = InTraining == Statistics::all_ranks && !tape.options().sync_norms;
    return alone ? Statistics::this_rank : InTraining;
  }
  template <Backend B>
  [[nodiscard]] BatchNormState state_for(const Tape<B>& tape) const {
    BatchNormState own = state();
    own.momentum = tape.options().norm_momentum.value_or(own.momentum);
    return own;
  }
  [[nodiscard]] ENCODING_OUT_OF_LINE BatchNormState state() const {
    return {
        weight_,          bias_, running_mean_.value(), running_variance_.value(), options_.epsilon,
        options_.momentum};
  }

  BatchNormOptions options_;
  Parameter weight_;
  Parameter bias_;
  Parameter running_mean_;
  Parameter running_variance_;
};

/// Batch norm, with the statistics of this rank's batch.
using BatchNorm = BasicBatchNorm<Statistics::this_rank>;
/// Synchronised batch norm, with the statistics of all ranks' batches together.
using SyncBatchNorm = BasicBatchNorm<Statistics::all_ranks>;
/// Batch norm that always uses its running statistics, and trains neither weight nor bias.
using FrozenBatchNorm = BasicBatchNorm<Statistics::running>;

}  // namespace encoding
