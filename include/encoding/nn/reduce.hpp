#pragma once

#include <cstdint>

#include "encoding/nn/concepts.hpp"
#include "encoding/ops/pool.hpp"
#include "encoding/ops/reshape.hpp"

namespace encoding {

/// A dimension of an NHWC map.
enum class Dimension : std::uint8_t { height, width, channels };

/// The mean along a dimension, which stays with the length 1. It is meant for small tensors.
struct MeanOver {
  Dimension dimension = Dimension::channels;

  template <Backend B>
  Variable operator()(Tape<B>& tape, const Variable& x) const {
    const auto [batch, height, width, channels] = x.shape();
    const auto mean = [&](Shape rows, Shape result) {
      return reshape(tape, global_avg_pool2d(tape, reshape(tape, x, rows)), result);
    };
    if (dimension == Dimension::height) {
      return mean({batch, 1, height, width * channels}, {batch, 1, width, channels});
    }
    if (dimension == Dimension::width) {
      return mean({batch * height, 1, width, channels}, {batch, height, 1, channels});
    }
    return mean({batch * height * width, 1, channels, 1}, {batch, height, width, 1});
  }
  static void visit(const Visitor& /*visitor*/) {}
};

/// Sums a map over one of its dimensions, as `MeanOver` averages it.
struct SumOver {
  Dimension dimension = Dimension::channels;

  template <Backend B>
  Variable operator()(Tape<B>& tape, const Variable& x) const {
    const Variable mean = MeanOver{dimension}(tape, x);
    const Index length = x.shape().count() / max_of<Index>(mean.shape().count(), 1);
    return scale(tape, mean, static_cast<float>(length));
  }
  static void visit(const Visitor& /*visitor*/) {}
};

}  // namespace encoding
