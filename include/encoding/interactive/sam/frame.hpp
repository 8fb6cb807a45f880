#pragma once

// From a picture to SAM's square input, and from its logits back to the picture.

#include <array>
#include <concepts>
#include <span>
#include <vector>

#include "encoding/data/batch.hpp"
#include "encoding/data/resample.hpp"
#include "encoding/interactive/click.hpp"
#include "encoding/interactive/sam/spec.hpp"
#include "encoding/kernels/resize.hpp"

namespace encoding::detail {

/// The picture's longer side fills the input, and zeros pad the other.
class SamFrame {
 public:
  SamFrame(const SamSpec& spec, Size picture)
      : side_(spec.input_side()), logits_side_(spec.logits_side()), picture_(picture) {
    require_sane_size(picture);
    const Index longer = max_of(picture.height, picture.width);
    const auto scaled = [&](Index own) {
      return max_of<Index>((2 * own * side_ + longer) / (2 * longer), 1);
    };
    seen_ = {scaled(picture.height), scaled(picture.width)};
  }

  [[nodiscard]] Size picture() const { return picture_; }

  [[nodiscard]] Image resized(const Image& picture) const {
    require(picture.channels == 3, "SAM: the image has ", picture.channels,
            " channels, but must be RGB");
    return resize(picture, seen_);
  }

  /// The encoder's input, from what `resized` gave.
  [[nodiscard]] std::vector<float> pixels(const Image& resized) const {
    const std::vector<float> values = normalize(resized, Normalization{});
    const Index row = 3 * seen_.width;
    std::vector<float> square(3 * side_ * side_);
    for (Index y = 0; y < seen_.height; ++y)
      std::copy_n(values.begin() + y * row, row, square.begin() + 3 * y * side_);
    return square;
  }

  [[nodiscard]] Click seen(Click click) const {
    click.x *= static_cast<double>(seen_.width) / static_cast<double>(picture_.width);
    click.y *= static_cast<double>(seen_.height) / static_cast<double>(picture_.height);
    return click;
  }

  /// `convert` of each pixel's logit. It equals SAM's two bilinear resizings, first to the input
  /// and then to the picture, but stores neither result.
  template <class Value, std::invocable<float> Convert>
  [[nodiscard]] Raster<Value> enlarged(std::span<const float> logits,
                                       const Convert& convert) const {
    const std::vector<FourTaps> columns = taps(seen_.width, picture_.width);
    const std::vector<FourTaps> rows = taps(seen_.height, picture_.height);
    const Index width = picture_.width;
    Raster<float> wide({rows.back().places.back() + 1, width});
    for (Index y = 0; y < wide.size.height; ++y) {
      for (Index x = 0; x < width; ++x)
        *wide.at(y, x) = columns[x].sum(logits.data() + y * logits_side_, 1);
    }
    Raster<Value> result(picture_);
    for (Index y = 0; y < picture_.height; ++y) {
      const FourTaps own = rows[y];
      const float* const from = wide.at(0);
      Value* const to = result.at(y);
      for (Index x = 0; x < width; ++x) to[x] = convert(own.sum(from + x, width));
    }
    return result;
  }

 private:
  struct FourTaps {
    std::array<Index, 4> places;
    std::array<float, 4> weights;

    [[nodiscard]] float sum(const float* values, Index step) const {
      return weights[0] * values[places[0] * step] + weights[1] * values[places[1] * step] +
             weights[2] * values[places[2] * step] + weights[3] * values[places[3] * step];
    }
  };

  [[nodiscard]] std::vector<FourTaps> taps(Index seen, Index own) const {
    const LinearAxis to_input = LinearAxis::between(logits_side_, side_, false);
    const LinearAxis to_picture = LinearAxis::between(seen, own, false);
    std::vector<FourTaps> all;
    for (Index i = 0; i < own; ++i) {
      const auto [before, after, share] = to_picture.blend(i);
      const Blend first = to_input.blend(before);
      const Blend second = to_input.blend(after);
      all.push_back({{first.low, first.high, second.low, second.high},
                     {(1 - share) * (1 - first.fraction), (1 - share) * first.fraction,
                      share * (1 - second.fraction), share * second.fraction}});
    }
    return all;
  }

  Index side_;
  Index logits_side_;
  Size picture_;
  Size seen_;
};

}  // namespace encoding::detail
