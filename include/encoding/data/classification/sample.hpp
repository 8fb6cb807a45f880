#pragma once

#include <concepts>
#include <cstdint>
#include <string>

#include "encoding/io/image.hpp"

namespace encoding {

/// A photograph of any size, and its class.
struct LabelledImage {
  Image image{};
  std::int32_t label = 0;
  std::string name{};
};

/// Labelled images by position. `load` is called from several threads at once.
template <class T>
concept ClassDataset = requires(const T& data, Index index) {
  { data.size() } -> std::convertible_to<Index>;
  { data.class_count() } -> std::convertible_to<Index>;
  { data.load(index) } -> std::same_as<LabelledImage>;
};

}  // namespace encoding
