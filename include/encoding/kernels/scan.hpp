#pragma once

#include <cstdint>

#include "encoding/core/portable.hpp"

namespace encoding::detail {

/// Writes a predicate's answers as the marks of a selection, so that one instance of the back end's
/// algorithm serves all predicates.
template <class Predicate>
struct MarkIndices {
  Predicate holds{};
  std::uint8_t* marks{};

  ENCODING_KERNEL void operator()(Index i) const { marks[i] = holds(i) ? 1 : 0; }
};

}  // namespace encoding::detail
