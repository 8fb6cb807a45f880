#pragma once

// What the check learns of the pictures themselves, whatever their labels are.

#include <algorithm>
#include <array>
#include <functional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "encoding/core/words.hpp"
#include "encoding/data/digest.hpp"
#include "encoding/io/picture.hpp"

namespace encoding {

/// The pictures with the shortest, the median and the longest long side.
struct SizeRange {
  Size smallest{};
  Size median{};
  Size largest{};
};

namespace detail {

inline SizeRange size_range(std::vector<Size> sizes) {
  if (sizes.empty()) return {};
  std::ranges::sort(sizes, {}, [](Size size) {
    return std::array{max_of(size.height, size.width), min_of(size.height, size.width), size.width};
  });
  return {sizes.front(), sizes[sizes.size() / 2], sizes.back()};
}

/// A hash that is equal for equal pixels, however the files store them.
template <ImageOfAnyDepth Pixels>
Index pixel_hash(const Pixels& image) {
  const std::string_view bytes(reinterpret_cast<const char*>(image.values.data()),
                               image.values.size() * sizeof(image.values[0]));
  return Digest()
      .add(image.size.width, static_cast<Index>(std::hash<std::string_view>()(bytes)))
      .value();
}

/// The pictures of a split, each with its `pixel_hash`, or its path's hash if it was not read.
struct HashedSplit {
  std::string name;
  std::vector<std::pair<Index, std::string>> pictures{};
};

/// A notice that names the pictures of one split that the other has too, if there are any.
inline std::vector<std::string> shared_picture_notices(const HashedSplit& one,
                                                       const HashedSplit& other) {
  if (one.name == other.name) return {};
  const std::unordered_map<Index, std::string_view> known(one.pictures.begin(), one.pictures.end());
  std::vector<std::string> shared;
  for (const auto& [hash, file] : other.pictures) {
    const auto twin = known.find(hash);
    if (twin == known.end()) continue;
    shared.push_back(twin->second == file ? file : text(file, " = ", twin->second));
  }
  if (shared.empty()) return {};
  return {text(one.name, " and ", other.name, " share ", counted(std::ssize(shared), "image"),
               ", which flatters the scores: ", listed(shared, 5))};
}

}  // namespace detail
}  // namespace encoding
