#pragma once

#include "encoding/core/activation.hpp"
#include "encoding/core/stages.hpp"

namespace encoding::detail {

/// Copies a tensor. It also converts between element types, and adds where the sink accumulates.
struct Copy {
  Source from;
  Sink to;
  float factor = 1;

  [[nodiscard]] int streams() const { return to.accumulate ? 3 : 2; }
  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    to.store(at, from.load(at) * factor);
  }
};

/// Copies a tensor, and leaves zeros in its place.
struct Drain {
  Sink from;
  Sink to;

  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    to.store(at, from.source().load(at));
    from.store(at, Pack<W>(0));
  }
};

/// Where an optimiser writes: the weights, and the bf16 copy of them if one is kept.
struct WeightSinks {
  Sink wide;
  Sink narrow;  // optional

  [[nodiscard]] ENCODING_KERNEL Source source() const { return wide.source(); }
  template <int W>
  ENCODING_KERNEL void store(Site<W> at, Pack<W> values) const {
    wide.store(at, values);
    if (narrow) narrow.store(at, values);
  }
};

struct Fill {
  Sink to;
  float value;

  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    to.store(at, Pack<W>(value));
  }
};

struct AddActivate {
  Source x;
  Source residual;  // optional
  Sink y;
  Activation activation;

  [[nodiscard]] int streams() const { return residual ? 3 : 2; }
  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    Pack<W> value = x.load(at);
    if (residual) value += residual.load(at);
    y.store(at, activation(value));
  }
};

template <ActivationFunction A>
struct ActivateInPlace {
  Sink y;
  A activation;

  [[nodiscard]] static int streams() { return 2; }
  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    y.store(at, activation(y.source().load(at)));
  }
};

struct ActivationBackward {
  Source y;
  Source dy;
  Sink dx;
  Activation activation;

  [[nodiscard]] static int streams() { return 3; }
  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    dx.store(at, activation.backward(y.load(at), dy.load(at)));
  }
};

struct Sum {
  Source x;
  float factor = 1;

  [[nodiscard]] static int streams() { return 1; }
  [[nodiscard]] ENCODING_KERNEL Inputs<1> inputs() const { return {{x}}; }
  template <int W>
  [[nodiscard]] ENCODING_KERNEL Terms<W, 1> apply(Site<W> /*at*/, NoConstants /*none*/,
                                                  const Terms<W, 1>& in) const {
    return {{in.values[0] * factor}};
  }
  template <int W>
  ENCODING_KERNEL Terms<W, 1> operator()(Site<W> at) const {
    return run_stages(*this, at);
  }
};

/// Hands a channel's finished sum to a sink of one row.
struct StoreSum {
  const float* sums;
  Sink to;

  ENCODING_KERNEL void operator()(Index channel) const { to.store<1>(0, channel, sums[channel]); }
};

/// Gives every pixel its image's one row.
struct Spread {
  Source per_image;
  Sink to;
  float factor = 1;

  [[nodiscard]] int streams() const { return to.accumulate ? 2 : 1; }
  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    to.store(at, per_image.load(at, at.image) * factor);
  }
};

}  // namespace encoding::detail
