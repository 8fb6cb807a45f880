#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <string>
#include <utility>

#include "encoding/core/random.hpp"
#include "encoding/io/picture.hpp"

namespace encoding {

/// The target of an unlabelled pixel. Every other target is a class, counted from 0.
inline constexpr std::uint16_t ignored = 0xFFFF;

/// An image and its targets, of one size.
struct Sample {
  Image image{};
  Mask mask{};
  std::string name{};
  /// A batch pads the sample up to this size, with zeros that come after normalisation.
  Size padded_size{};
  /// The pixels of a data set that is opened with `Depth::full` and has more than 8 bits. `image`
  /// is then empty.
  FloatImage deep_image{};
  /// The pixels of a scene have a size on the ground, whatever its own. So the transforms resize it
  /// by the ratio that they would choose for a picture of this size. Empty for any other picture.
  Size scaled_as{};
};

namespace detail {

/// Cropping or padding would give any two the same size, with labels on the wrong pixels.
inline void require_aligned(const Sample& sample) {
  const Size size = size_of_image(sample);
  require(sample.mask.size == size, sample.name, ": the image is ", size, " but its mask ",
          sample.mask.size,
          "; a data set must give them one size, and a transform must resize both");
  with_image(sample, [](const auto& image) { require_whole(image, "the image"); });
  require_mask(sample.mask);
}

}  // namespace detail

/// A data set: its size, and its samples by position. `load` is called from several threads at
/// once.
template <class T>
concept Dataset = requires(const T& data, Index index) {
  { data.size() } -> std::convertible_to<Index>;
  { data.load(index) } -> std::same_as<Sample>;
};

/// Changes a sample, taking all its chance from the `Random`. Several threads call it at once.
template <class T>
concept Transform = requires(const T& transform, Sample sample, Random& random) {
  { transform(std::move(sample), random) } -> std::same_as<Sample>;
};

/// A transform chosen at run time.
using AnyTransform = std::function<Sample(Sample, Random&)>;

/// The transforms one after the other. With none, a sample stays whole.
template <Transform... Steps>
auto compose(Steps... steps) {
  return [... steps = std::move(steps)](Sample sample, [[maybe_unused]] Random& random) {
    ((sample = steps(std::move(sample), random)), ...);
    return sample;
  };
}

}  // namespace encoding
