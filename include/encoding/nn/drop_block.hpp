#pragma once

#include <optional>

#include "encoding/nn/batch_norm.hpp"
#include "encoding/ops/drop_block.hpp"

namespace encoding {

/// Drops squares of each channel; see `drop_block`.
struct DropBlock {
  DropBlockOptions options{};

  template <Backend B>
  Variable operator()(Tape<B>& tape, const Variable& x) const {
    return drop_block(tape, x, options);
  }
  static void visit(const Visitor& /*visitor*/) {}
};

/// A norm with DropBlock between it and its epilogue, where ResNeSt has it. In a pass that drops
/// nothing it is just the norm, with the same names and the same fusions.
template <Norm N>
class WithDropBlock {
 public:
  using ExactNorm = WithDropBlock;

  explicit WithDropBlock(Index channels, const DropBlockOptions& options = {})
      : norm_(channels), options_(options) {}

  template <Backend B>
  Variable operator()(Tape<B>& tape, const Variable& x, const Epilogue& epilogue = {}) {
    if (!detail::drops_blocks(tape, options_)) return run_module(tape, norm_, x, epilogue);
    return apply_epilogue(tape, drop_block(tape, norm_(tape, x), options_), epilogue);
  }

  template <Backend B>
    requires FoldingNorm<N>
  [[nodiscard]] std::optional<BatchNormState> foldable_state(const Tape<B>& tape) const {
    if (detail::drops_blocks(tape, options_)) return std::nullopt;
    return norm_.foldable_state(tape);
  }

  template <Backend B>
  [[nodiscard]] std::optional<detail::NormInPass> in_pass(const Tape<B>& tape) const {
    if (detail::drops_blocks(tape, options_)) return std::nullopt;
    return detail::norm_in_pass(tape, norm_);
  }

  void visit(const Visitor& visitor) { visitor.pass_to(norm_); }

 private:
  N norm_;
  DropBlockOptions options_;
};

}  // namespace encoding
