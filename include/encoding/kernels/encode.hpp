#pragma once

// What the Encoding layer does between its matrix products, for one image. x are the pixels, c the
// codewords, s their scales and a the assignments. A launch covers pixels x codewords unless
// stated.

#include "encoding/core/view.hpp"

namespace encoding::detail {

/// |x - c|^2 = |x|^2 - 2 x.c + |c|^2 in place of x.c, and s times that.
struct CodewordDistances {
  Sink distances;
  const float* pixel_squares;
  const float* codeword_squares;
  const float* scale;
  Sink scores;

  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    const Pack<W> distance =
        (at.load(codeword_squares) - distances.source().load(at) * 2) + pixel_squares[at.row];
    distances.store(at, distance);
    scores.store(at, distance * at.load(scale));
  }
};

/// Covers codewords x channels: the sum of a (x - c), from the sums of a x and of a.
struct AggregateResiduals {
  Source weighted_pixels;
  const float* assigned;
  Source codewords;
  Sink encoded;

  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    encoded.store(at, weighted_pixels.load(at) - codewords.load(at) * assigned[at.row]);
  }
};

/// g.(x - c) in place of g.x, for the output's gradient g.
struct AssignmentGradient {
  Sink gradient;
  const float* codeword_products;

  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    gradient.store(at, gradient.source().load(at) - at.load(codeword_products));
  }
};

/// From the scores' gradient: the pull u, by which x - c is multiplied in the gradient of x. It
/// sums the scales' gradient and u.
struct ScoreGradientSums {
  Source d_scores;
  Source distances;
  const float* scale;
  Sink pulls;

  template <int W>
  ENCODING_KERNEL Terms<W, 2> operator()(Site<W> at) const {
    const Pack<W> gradient = d_scores.load(at);
    const Pack<W> pull = gradient * at.load(scale) * 2;
    pulls.store(at, pull);
    return {{gradient * distances.load(at), pull}};
  }
};

/// Covers pixels x channels: the sum over the codewords of a g + u (x - c).
struct EncodedPixelGradient {
  Source through_aggregate;
  Source pulled_codewords;
  const float* half_pulls;
  Source pixels;
  Sink gradient;

  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    gradient.store(at, through_aggregate.load(at) - pulled_codewords.load(at) +
                           pixels.load(at) * (2 * half_pulls[at.row]));
  }
};

/// Covers codewords x channels: minus the sum over the pixels of a g + u (x - c).
struct CodewordGradient {
  Source d_encoded;
  const float* assigned;
  Source pulled_pixels;
  const float* pulls;
  Source codewords;
  Sink gradient;

  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    gradient.store(at, codewords.load(at) * pulls[at.row] - pulled_pixels.load(at) -
                           d_encoded.load(at) * assigned[at.row]);
  }
};

}  // namespace encoding::detail
