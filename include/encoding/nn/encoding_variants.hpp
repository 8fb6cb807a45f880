#pragma once

// Two relatives of the Encoding layer, with its shapes.

#include <vector>

#include "encoding/nn/concepts.hpp"
#include "encoding/ops/encode_by_products.hpp"

namespace encoding {

/// An Encoding layer whose scales are not learned: each training pass draws them from [-1, 0), and
/// inference uses -0.5.
class EncodingDrop {
 public:
  EncodingDrop(Index channels, Index codewords)
      : codewords_({codewords, channels}, Role::weight, Init::fan_in(codewords * channels)),
        unused_scale_({codewords}, Role::statistic, Init::constant(-0.5F)) {}

  template <Backend B>
  Variable operator()(Tape<B>& tape, const Variable& x) const {
    std::vector<float> scales(unused_scale_.shape().count(), -0.5F);
    if (tape.drops()) {
      const TapeOptions& pass = tape.options();
      const RandomKey key =
          RandomKey(pass.seed).fork("scales").fork(pass.step).fork(tape.next_random_stream());
      for (Index k = 0; float& value : scales) value = key.uniform(k++) - 1;
    }
    return encode(tape, x, codewords_, tape.context().upload(unused_scale_.shape(), scales));
  }

  void visit(const Visitor& visitor) {
    visitor("codewords", codewords_);
    visitor("scale", unused_scale_);
  }

 private:
  Parameter codewords_;
  Parameter unused_scale_;  // PyTorch-Encoding's files have it.
};

/// An Encoding layer that assigns pixels by their products with the codewords. Neither is
/// normalised, as in PyTorch-Encoding.
class EncodingCosine {
 public:
  EncodingCosine(Index channels, Index codewords)
      : codewords_({codewords, channels}, Role::weight, Init::fan_in(codewords * channels)) {}

  template <Backend B>
  Variable operator()(Tape<B>& tape, const Variable& x) const {
    return encode_by_products(tape, x, codewords_);
  }
  void visit(const Visitor& visitor) { visitor("codewords", codewords_); }

 private:
  Parameter codewords_;
};

}  // namespace encoding
