#pragma once

#include "encoding/autograd/variable.hpp"
#include "encoding/detection/anchors.hpp"

namespace encoding {

/// What a detector says of each anchor. Each map has the values of a cell's anchors in turn.
struct AnchorMaps {
  Variable classes{};     ///< a logit for each anchor
  Variable codes{};       ///< a `BoxCode` for each
  Variable directions{};  ///< two logits for each: for an angle up to 0, and above
};

namespace detail {

inline void check_anchor_maps(const char* user, const AnchorMaps& maps) {
  const Shape cells = maps.classes.shape().with_channels(Anchors::per_cell);
  require(maps.classes.shape() == cells &&
              maps.codes.shape() == cells.with_channels(7 * Anchors::per_cell) &&
              maps.directions.shape() == cells.with_channels(2 * Anchors::per_cell),
          user, ": the maps ", maps.classes.shape(), ", ", maps.codes.shape(), " and ",
          maps.directions.shape(), " must have one size, and 2, 14 and 4 channels");
}

}  // namespace detail
}  // namespace encoding
