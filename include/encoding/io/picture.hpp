#pragma once

// Pictures at the depth of their files: 8 bits, or anything deeper as floats.

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <utility>

#include "encoding/io/image.hpp"

namespace encoding {

/// 16-bit, signed or floating-point pixels, in their file's own units. NaN stands for no data.
using FloatImage = Raster<float>;

/// An `Image` or a `FloatImage`.
template <class T>
concept ImageOfAnyDepth = std::same_as<T, Image> || std::same_as<T, FloatImage>;

/// A picture of either depth. One of its two images is empty.
struct Picture {
  Image image{};
  FloatImage deep_image{};
  Image no_data{};  ///< 1 at each pixel that has no data; empty if all have.
};

namespace detail {

inline constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();

/// A `Picture` or a `Sample`.
template <class T>
concept HoldsImage = requires(T holder) {
  holder.image;
  holder.deep_image;
};

template <HoldsImage T>
bool is_deep(const T& holder) {
  return !holder.deep_image.values.empty();
}

/// Calls `use` with the one of the two images that has the pixels.
template <HoldsImage T, class Use>
decltype(auto) with_image(T& holder, const Use& use) {
  return is_deep(holder) ? use(holder.deep_image) : use(holder.image);
}

template <HoldsImage T>
Size size_of_image(const T& holder) {
  return is_deep(holder) ? holder.deep_image.size : holder.image.size;
}
template <HoldsImage T>
Index channels_of_image(const T& holder) {
  return is_deep(holder) ? holder.deep_image.channels : holder.image.channels;
}

/// Gives `to` the image of `from` as `change` returns it, at the same depth. The two may be one.
template <HoldsImage To, HoldsImage From, class Change>
void set_image(To& to, From& from, const Change& change) {
  if (is_deep(from)) {
    to.deep_image = change(from.deep_image);
  } else {
    to.image = change(from.image);
  }
}

/// 1 at each pixel for whose channels `lacks_data` holds; empty if it holds for none.
template <class Value, class Test>
Image flag_pixels(const Raster<Value>& raster, const Test& lacks_data) {
  Image flags;
  for (Index i = 0; i < raster.size.area(); ++i) {
    if (!lacks_data(raster.at(0, i))) continue;
    if (flags.values.empty()) flags = Image(raster.size);
    flags.values[i] = 1;
  }
  return flags;
}

/// The picture whose pixels have no data where any band is NaN or infinite.
inline Picture picture_of(FloatImage image) {
  Image no_data = flag_pixels(image, [&](const float* pixel) {
    return !std::all_of(pixel, pixel + image.channels, [](float v) { return std::isfinite(v); });
  });
  for (Index i = 0; i < std::ssize(no_data.values); ++i) {
    if (no_data.values[i] != 0) std::fill_n(image.at(0, i), image.channels, not_a_number);
  }
  return {.deep_image = std::move(image), .no_data = std::move(no_data)};
}

inline Picture cut_picture(const Picture& picture, const PixelBox& box) {
  Picture part;
  set_image(part, picture, [&](const auto& image) { return box.cut(image); });
  if (!picture.no_data.values.empty()) part.no_data = box.cut(picture.no_data);
  return part;
}

}  // namespace detail
}  // namespace encoding
