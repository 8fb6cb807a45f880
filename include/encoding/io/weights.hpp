#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "encoding/core/error.hpp"
#include "encoding/core/state_dict.hpp"
#include "encoding/core/words.hpp"

namespace encoding {

/// The text that a weights file holds beside its tensors.
using Metadata = std::map<std::string, std::string, std::less<>>;

/// The content of a weights file.
struct Weights {
  StateDict state{};
  Metadata metadata{};
};

namespace detail {

inline constexpr std::size_t most_dimensions = 64;

/// PyTorch's batch norms count their batches in a 64-bit tensor of this name.
inline constexpr std::string_view batch_counter = "num_batches_tracked";

inline bool has_leaf(std::string_view name, std::string_view leaf) {
  return name.substr(name.rfind('.') + 1) == leaf;
}

inline bool is_counter(const NamedArray& array) {
  if (!has_leaf(array.name, batch_counter) || array.values.size() != 1) return false;
  const float count = array.values.front();
  return !std::signbit(count) && count < 0x1p62F && count == std::floor(count);
}

/// The sizes, as in "64,3,7,7".
inline std::string joined(std::span<const Index> shape) {
  std::string sizes;
  for (const Index size : shape)
    sizes.append(sizes.empty() ? "" : ",").append(std::to_string(size));
  return sizes;
}

/// The number of values in a tensor, or -1 for a shape that none can have.
inline Index count_of(std::span<const Index> shape) {
  constexpr Index most = Index{1} << 56;  // So that a count of bytes cannot overflow either.
  Index count = 1;
  for (const Index size : shape) {
    if (size < 0 || __builtin_mul_overflow(count, size, &count) || count > most) return -1;
  }
  return shape.size() > most_dimensions ? -1 : count;
}

inline void require_filled(const NamedArray& array) {
  require(count_of(array.shape) == std::ssize(array.values), "cannot save ", array.name, ": ",
          array.values.size(), " values do not make the shape [", joined(array.shape), ']');
}

}  // namespace detail
}  // namespace encoding
