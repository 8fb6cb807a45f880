#pragma once

// Fine-tuning on a data set that lists the weights' own classes in another order.

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "encoding/models/infer_spec.hpp"

namespace encoding {
namespace detail {

/// The names of a built-in network's layers that have one row for each class begin with these.
inline std::vector<std::string_view> class_layers(const StateDict& state) {
  std::vector<std::string_view> layers{"fc.", "head.6.", "auxlayer.conv5.4.", "auxlayer.conv_seg.",
                                       "head.encmodule.selayer."};
  for (const HeadSignature& head : head_signatures) {
    if (!has_prefix(state, head.prefix)) continue;
    layers.push_back(head.classifier.substr(0, head.classifier.rfind('.') + 1));
    break;
  }
  return layers;
}

}  // namespace detail

/// If a built-in network was trained on the classes `own`, and `wanted` has the same names in
/// another order, the rows of its last layers move with their names. Else nothing changes.
inline void match_classes(StateDict& state, const std::vector<std::string>& own,
                          const std::vector<std::string>& wanted) {
  if (own == wanted || !std::ranges::is_permutation(own, wanted)) return;
  const std::vector<std::string_view> layers = detail::class_layers(state);
  for (NamedArray& array : state) {
    const auto is_in = [&](std::string_view layer) { return array.name.starts_with(layer); };
    if (std::ranges::none_of(layers, is_in) || array.shape.empty() ||
        array.shape.front() != std::ssize(own)) {
      continue;
    }
    const Index width = std::ssize(array.values) / std::ssize(own);
    std::vector<float> rows;
    for (const std::string& name : wanted) {
      const auto row = array.values.begin() + (std::ranges::find(own, name) - own.begin()) * width;
      rows.insert(rows.end(), row, row + width);
    }
    array.values = std::move(rows);
  }
}

}  // namespace encoding
