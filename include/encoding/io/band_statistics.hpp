#pragma once

#include <cmath>
#include <limits>
#include <vector>

#include "encoding/io/picture.hpp"

namespace encoding {

/// The values of one band, without the pixels that have no data.
struct BandStatistics {
  double count = 0;
  double mean = 0;
  double squares = 0;  ///< The sum of the squared distances from the mean.
  double least = std::numeric_limits<double>::infinity();
  double most = -std::numeric_limits<double>::infinity();

  /// The standard deviation.
  [[nodiscard]] double deviation() const { return count > 0 ? std::sqrt(squares / count) : 0; }

  /// Joins the values of another picture, by Chan's formula.
  void add(const BandStatistics& other) {
    if (other.count == 0) return;
    const double gap = other.mean - mean;
    const double share = other.count / (count + other.count);
    squares += other.squares + gap * gap * count * share;
    mean += gap * share;
    count += other.count;
    least = min_of(least, other.least);
    most = max_of(most, other.most);
  }
};

namespace detail {

inline void add_bands(std::vector<BandStatistics>& all, const std::vector<BandStatistics>& more) {
  all.resize(max_of(all.size(), more.size()));
  for (std::size_t band = 0; band < more.size(); ++band) all[band].add(more[band]);
}

inline std::vector<BandStatistics> measure_bands(const FloatImage& image) {
  std::vector<BandStatistics> bands(image.channels);
  for (Index y = 0; y < image.size.height; ++y) {
    for (Index band = 0; band < image.channels; ++band) {
      // The sums are of distances from the row's first value, lest a large mean cancel the spread.
      BandStatistics row;
      double pivot = 0;
      double sum = 0;
      for (Index x = 0; x < image.size.width; ++x) {
        const double value = image.at(y, x)[band];
        if (std::isnan(value)) continue;
        if (row.count++ == 0) pivot = value;
        sum += value - pivot;
        row.squares += (value - pivot) * (value - pivot);
        row.least = min_of(row.least, value);
        row.most = max_of(row.most, value);
      }
      if (row.count == 0) continue;
      row.mean = pivot + sum / row.count;
      row.squares = max_of(row.squares - sum * sum / row.count, 0.0);
      bands[band].add(row);
    }
  }
  return bands;
}

}  // namespace detail
}  // namespace encoding
