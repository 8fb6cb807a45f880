#pragma once

#include "encoding/nn/concepts.hpp"
#include "encoding/ops/group_norm.hpp"

namespace encoding {

/// Statistics of each image by itself, so it trains alike at any batch size and keeps none.
class GroupNorm {
 public:
  /// With as many groups as divide the channels: at most 32, of at least two channels each.
  explicit GroupNorm(Index channels) : GroupNorm(channels, {.groups = groups_for(channels)}) {}
  GroupNorm(Index channels, const GroupNormOptions& options)
      : options_(options),
        weight_({channels}, Role::norm, Init::constant(1)),
        bias_({channels}, Role::norm, Init::constant(0)) {}

  template <Backend B, ActivationFunction A = Activation>
  Variable operator()(Tape<B>& tape, const Variable& x,
                      const EpilogueWith<A>& epilogue = {}) const {
    return detail::as_layer(
        tape, *this, [&] { return group_norm(tape, x, weight_, bias_, options_, epilogue); });
  }

  void visit(const Visitor& visitor) {
    visitor("weight", weight_);
    visitor("bias", bias_);
  }

 private:
  static Index groups_for(Index channels) {
    Index groups = max_of<Index>(min_of<Index>(channels / 2, 32), 1);
    while (channels % groups != 0) --groups;
    return groups;
  }

  GroupNormOptions options_;
  Parameter weight_;
  Parameter bias_;
};

}  // namespace encoding
