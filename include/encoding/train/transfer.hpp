#pragma once

// Starting a segmentation network from weights that were made for another task.

#include <algorithm>
#include <cstddef>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "encoding/core/words.hpp"
#include "encoding/models/recognition/tensor_names.hpp"
#include "encoding/nn/state.hpp"

namespace encoding {

/// Which of a model's tensors some weights provide.
struct WeightMatch {
  Parameters loaded{};                 ///< for `load_state_dict`
  std::vector<std::string> fresh{};    ///< the model's others
  std::vector<std::string> skipped{};  ///< the weights' others
};

namespace detail {

/// The layers that an EfficientNet or a ConvNeXt has only as part of a classifier.
inline bool is_only_for_classifier(std::string_view name) {
  return name.starts_with("pretrained.conv_head.") || name.starts_with("pretrained.bn2.") ||
         name.starts_with("pretrained.head.norm.");
}

/// A backbone's own ImageNet classifier, which segmentation has no use for.
inline bool is_image_classifier(std::string_view name) {
  return name.starts_with("pretrained.fc.") || name.starts_with("pretrained.classifier.") ||
         is_only_for_classifier(name);
}

}  // namespace detail

/// Matches by name and shape. All names that begin with `required` must match in both directions,
/// since the first blocks of a deeper network fit too; if not, it throws an InputError.
inline WeightMatch match_weights(const Parameters& parameters, const StateDict& state,
                                 std::string_view required = detail::backbone_prefix) {
  using detail::dimensions_text;
  WeightMatch match;
  std::vector<std::string> misfits;
  std::set<std::string_view> wanted;
  for (const NamedParameter& entry : parameters) {
    const NamedArray* const given = find_array(state, entry.name);
    const bool may_be_fresh =
        given == nullptr && !required.empty() && detail::is_only_for_classifier(entry.name);
    if (given != nullptr && given->shape == entry.parameter.dimensions()) {
      match.loaded.push_back(entry);
    } else if (entry.name.starts_with(required) && !may_be_fresh) {
      misfits.push_back(detail::text(
          entry.name, ": the model wants ", dimensions_text(entry.parameter.dimensions()),
          ", the weights have ", given != nullptr ? dimensions_text(given->shape) : "none"));
    } else {
      match.fresh.push_back(entry.name);
      continue;
    }
    wanted.insert(entry.name);
  }
  for (const NamedArray& array : state) {
    if (wanted.contains(array.name)) continue;
    match.skipped.push_back(array.name);
    if (array.name.starts_with(required) && !detail::is_image_classifier(array.name)) {
      misfits.push_back(detail::text(array.name, ": the model has none, the weights have ",
                                     dimensions_text(array.shape)));
    }
  }
  detail::require(misfits.empty(), misfits.size(), " tensors do not fit:\n  ",
                  detail::listed(misfits, 6, "\n  "));
  return match;
}

/// Makes a backbone's first convolution, trained on `own` channels, take another number. For
/// fewer, the filters add up; more repeat them, scaled to keep the response. Says whether it did.
inline bool adapt_input_channels(StateDict& state, Index channels,
                                 std::string_view prefix = detail::backbone_prefix, Index own = 3) {
  const auto takes_own = [&](const NamedArray& array) {
    return array.name.starts_with(prefix) && array.shape.size() == 4 && array.shape[1] == own;
  };
  // A file may be sorted by name, and a depthwise or narrow layer may have as few inputs.
  auto first = std::ranges::find_if(state, [&](const NamedArray& array) {
    return takes_own(array) &&
           (array.name.ends_with("conv_stem.weight") || array.name.ends_with(".stem.0.weight"));
  });
  if (first == state.end()) first = std::ranges::find_if(state, takes_own);
  if (first == state.end() || channels == own) return false;
  const Index area = first->shape[2] * first->shape[3];
  const Index spread = max_of(channels, own);
  std::vector<float> values(first->shape[0] * channels * area);
  for (Index out = 0; out < first->shape[0]; ++out) {
    for (Index c = 0; c < spread; ++c) {
      for (Index i = 0; i < area; ++i) {
        values[(out * channels + c % channels) * area + i] +=
            first->values[(out * own + c % own) * area + i] * static_cast<float>(own) /
            static_cast<float>(spread);
      }
    }
  }
  first->shape[1] = channels;
  first->values = std::move(values);
  return true;
}

}  // namespace encoding
