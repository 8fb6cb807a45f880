#pragma once

// From a photograph to a classifier's input, for training and for evaluation.

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "encoding/data/classification/rand_augment.hpp"
#include "encoding/data/geometric.hpp"

namespace encoding {

/// How an image is resized and cropped for a classifier.
struct Framing {
  enum class Style : std::uint8_t {
    resize,  ///< the short side becomes `base`; then Inception's random crop, or the centre
    eca,     ///< EfficientNet's crops, which have no use for `base`
    shift    ///< the centre as in `resize`, which training moves by up to an eighth of its side
  };

  Style style = Style::resize;
  Index crop = 224;
  Index base = 256;
  Filter filter = Filter::bilinear;

  friend bool operator==(const Framing&, const Framing&) = default;
};

/// Throws an InputError unless the sizes are in range, and the crop fits in the base.
inline void validate(const Framing& framing) {
  constexpr Index most = 16'384;
  detail::require(framing.crop > 0 && framing.crop <= most, "`crop` is ", framing.crop,
                  ", but must be 1 to ", most);
  detail::require(framing.base >= framing.crop && framing.base <= 2 * most, "`base` is ",
                  framing.base, ", but must be from the `crop` of ", framing.crop, " to ",
                  2 * most);
}

/// The evaluation crop, in words.
inline std::string describe(const Framing& framing) {
  const char* const filter = framing.filter == Filter::bicubic ? "bicubic" : "bilinear";
  if (framing.style == Framing::Style::eca) {
    return detail::text("ECA centre crop ", framing.crop, ", ", filter);
  }
  return detail::text("short side ", framing.base, ", centre crop ", framing.crop, ", ", filter);
}

/// The crop that is evaluated.
inline Image central_view(const Image& image, const Framing& framing) {
  if (framing.style != Framing::Style::eca) {
    return detail::center_square(image, framing.base, framing.crop, framing.filter);
  }
  return detail::square_of(image, detail::eca_center_window(image.size, framing.crop), framing.crop,
                           framing.filter);
}

/// A square crop, and what is added to its red, green and blue on the scale 0 to 1.
struct LitImage {
  Image image{};
  std::array<float, 3> lighting{};
};

/// The random changes of training, in the order of the members.
struct ClassAugmentation {
  std::optional<RandAugment> rand_augment{};
  Framing framing{};
  double flip = 0.5;      ///< the chance of a mirror image
  double jitter = 0.4;    ///< see `color_jitter`
  double lighting = 0.1;  ///< see `lighting_noise`

  LitImage operator()(Image image, Random& random) const {
    if (rand_augment) (*rand_augment)(image, random);
    LitImage result{crop(image, random)};
    if (random.chance(flip)) detail::mirror(result.image);
    if (jitter > 0) color_jitter(result.image, jitter, random);
    if (image.channels >= 3) result.lighting = lighting_noise(lighting, random);
    return result;
  }

 private:
  [[nodiscard]] Image crop(const Image& image, Random& random) const {
    const Index side = framing.crop;
    if (framing.style == Framing::Style::eca) {
      return detail::square_of(image, detail::eca_random_window(image.size, side, random), side,
                               framing.filter);
    }
    if (framing.style == Framing::Style::shift) {
      const Index dx = random.integer(-side / 8, side / 8);
      return detail::shifted_image(central_view(image, framing), dx,
                                   random.integer(-side / 8, side / 8));
    }
    const Size scaled = detail::with_short_side(image.size, framing.base);
    return resize(
        resize(image, scaled, detail::random_resized_window(scaled, random), framing.filter),
        {side, side}, framing.filter);
  }
};

}  // namespace encoding
