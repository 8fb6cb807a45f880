#pragma once

// Which of a file's bands become an image's channels.

#include <algorithm>
#include <numeric>
#include <vector>

#include "encoding/core/words.hpp"
#include "encoding/io/images/image_options.hpp"
#include "encoding/io/picture.hpp"

namespace encoding::detail {

struct StoredBands {
  Index count = 3;
  bool has_alpha = false;  ///< as the last of them
  bool are_colors = true;  ///< The first three are red, green and blue.

  /// Those of any format but TIFF, which says what its bands are.
  static StoredBands of_photograph(Index count) { return {count, count % 2 == 0, count >= 3}; }

  [[nodiscard]] Index without_alpha() const { return count - Index{has_alpha}; }
};

struct BandChoice {
  static constexpr Index opaque = -1;

  std::vector<Index> sources{};  ///< For each channel, its band from 0, or `opaque`.
  bool makes_grey = false;       ///< The three channels are then mixed into one.

  BandChoice(const StoredBands& stored, const ImageOptions& options) {
    for (const Index band : options.bands) {
      require(band >= 1 && band <= stored.count, "it has ", counted(stored.count, "band"),
              ", counted from 1, but `bands` has ", band);
      sources.push_back(band - 1);
    }
    if (!sources.empty()) return;
    const Index wanted = channels_wanted(stored, options);
    require(wanted <= stored.count || wanted == 3 || wanted == 4, "it has ", stored.count,
            " channels, but ", wanted, " are wanted; see `channels`");
    makes_grey = wanted == 1 && stored.are_colors;
    sources.resize(makes_grey ? 3 : wanted);
    std::iota(sources.begin(), sources.end(), 0);
    if (wanted <= stored.count) return;
    if (stored.count < 3) std::fill_n(sources.begin(), 3, 0);
    if (wanted == 4) sources.back() = stored.count == 2 ? 1 : opaque;
  }

  template <class Value>
  [[nodiscard]] Raster<Value> taken_from(Raster<Value> stored, Value white) const {
    Index next = 0;
    if (std::ranges::all_of(sources, [&](Index band) { return band == next++; }) &&
        next == stored.channels) {
      return stored;
    }
    Raster<Value> taken(stored.size, std::ssize(sources));
    Value* to = taken.values.data();
    for (Index i = 0; i < stored.size.area(); ++i) {
      const Value* const from = stored.at(0, i);
      for (const Index band : sources) *to++ = band == opaque ? white : from[band];
    }
    return taken;
  }

 private:
  static Index channels_wanted(const StoredBands& stored, const ImageOptions& options) {
    if (options.channels != 0) return options.channels;
    if (options.depth == Depth::full && stored.without_alpha() > 1) return stored.without_alpha();
    require(stored.count <= 4, "it has ", stored.count,
            " channels; pass `channels = ", stored.count,
            "` to use all, or `channels = 3` for the first three");
    return 3;
  }
};

inline Image luma(const Image& rgb) {
  Image grey(rgb.size);
  for (Index i = 0; i < rgb.size.area(); ++i) {
    grey.values[i] = static_cast<std::uint8_t>(grey_of(rgb.at(0, i), 3));
  }
  return grey;
}

inline FloatImage luma(const FloatImage& rgb) {
  FloatImage grey(rgb.size);
  for (Index i = 0; i < rgb.size.area(); ++i) {
    const float* const pixel = rgb.at(0, i);
    grey.values[i] = 0.299F * pixel[0] + 0.587F * pixel[1] + 0.114F * pixel[2];
  }
  return grey;
}

}  // namespace encoding::detail
