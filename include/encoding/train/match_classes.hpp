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

/// The layers that have one output for each class, in a network whose head is not in the catalog.
/// They are those of that width, unless a layer after the first takes that many inputs, which shows
/// a hidden layer of the same width.
inline std::vector<std::string> layers_as_wide_as(Index classes, const StateDict& state) {
  std::vector<std::string> layers;
  bool is_first = true;
  for (const NamedArray& array : state) {
    if (array.shape.size() < 2) continue;
    if (!std::exchange(is_first, false) && array.shape[1] == classes) return {};
    if (array.shape[0] == classes)
      layers.push_back(array.name.substr(0, array.name.rfind('.') + 1));
  }
  return layers;
}

/// The prefixes of the layers that have one output for each class.
inline std::vector<std::string> class_layers(Index classes, const StateDict& state,
                                             const ModelCatalog& catalog) {
  const HeadSignature* const head = catalog.find_head(state).second;
  std::vector<std::string> layers = layers_as_wide_as(classes, state);
  if (head != nullptr) layers = {head->classifier + '.'};
  layers.insert(layers.end(), {"fc.", "head.6.", "auxlayer.conv5.4.", "auxlayer.conv_seg.",
                               "head.encmodule.selayer."});
  return layers;
}

}  // namespace detail

/// If a network was trained on the classes `own`, and `wanted` has the same names in
/// another order, the rows of its last layers move with their names. Else nothing changes.
inline void match_classes(StateDict& state, const std::vector<std::string>& own,
                          const std::vector<std::string>& wanted,
                          const ModelCatalog& catalog = built_in_catalog()) {
  if (own == wanted || !std::ranges::is_permutation(own, wanted)) return;
  const std::vector<std::string> layers = detail::class_layers(std::ssize(own), state, catalog);
  const HeadSignature* const head = catalog.find_head(state).second;
  for (NamedArray& array : state) {
    const auto is_in = [&](std::string_view layer) { return array.name.starts_with(layer); };
    const Index outputs = head != nullptr && is_in(head->classifier) ? head->outputs_per_class : 1;
    if (std::ranges::none_of(layers, is_in) || array.shape.empty() ||
        array.shape.front() != outputs * std::ssize(own)) {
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
