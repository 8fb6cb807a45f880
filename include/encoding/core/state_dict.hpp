#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "encoding/core/portable.hpp"

namespace encoding {

/// A tensor as files hold it: on the host, in fp32, under PyTorch's name, shape and order (OIHW).
struct NamedArray {
  std::string name{};
  std::vector<Index> shape{};
  std::vector<float> values{};
};

/// The tensors of a model or a file, in order.
using StateDict = std::vector<NamedArray>;

/// A tensor that is brought to the host whenever its values are asked for, so that saving a model
/// takes memory for only one.
struct LazyArray {
  std::string name{};
  std::vector<Index> shape{};
  std::function<std::vector<float>()> values{};
};
/// The tensors of a model, each downloaded only when its values are asked for.
using LazyStateDict = std::vector<LazyArray>;

/// Downloads every tensor of a lazy state dict.
inline StateDict fetch_all(const LazyStateDict& lazy) {
  StateDict state;
  for (const LazyArray& array : lazy) state.push_back({array.name, array.shape, array.values()});
  return state;
}

/// The entry of that name, or null.
inline const NamedArray* find_array(const StateDict& state, std::string_view name) {
  const auto found = std::ranges::find(state, name, &NamedArray::name);
  return found == state.end() ? nullptr : &*found;
}

}  // namespace encoding
