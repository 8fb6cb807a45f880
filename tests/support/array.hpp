#pragma once

// Host tensors in double precision, for plain references.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <vector>

#include "encoding/core/random.hpp"
#include "encoding/core/shape.hpp"

namespace encoding::testing {

struct Array {
  Shape shape;
  std::vector<double> values = std::vector<double>(static_cast<std::size_t>(shape.count()));

  double& operator[](Index i) { return values[static_cast<std::size_t>(i)]; }
  double operator[](Index i) const { return values[static_cast<std::size_t>(i)]; }
  double& operator()(Index n, Index y, Index x, Index c) {
    return (*this)[shape.row(n, y, x) * shape.channels + c];
  }
  double operator()(Index n, Index y, Index x, Index c) const {
    return (*this)[shape.row(n, y, x) * shape.channels + c];
  }
  [[nodiscard]] std::vector<float> floats() const { return {values.begin(), values.end()}; }
};
using Arrays = std::vector<Array>;

/// Calls `visit(n, y, x, c)` for each element.
template <class F>
void for_elements(Shape shape, F visit) {
  for (Index n = 0; n < shape.batch; ++n) {
    for (Index y = 0; y < shape.height; ++y) {
      for (Index x = 0; x < shape.width; ++x) {
        for (Index c = 0; c < shape.channels; ++c) visit(n, y, x, c);
      }
    }
  }
}

/// The array whose elements are `element(n, y, x, c)`.
template <class F>
Array tabulate(Shape shape, F element) {
  Array array{shape};
  Index i = 0;
  for_elements(shape,
               [&](Index n, Index y, Index x, Index c) { array[i++] = element(n, y, x, c); });
  return array;
}

/// Normal values that fp32 holds exactly.
inline Array random_array(Shape shape, std::uint64_t seed, float mean = 0, float deviation = 1) {
  Array array{shape};
  const RandomKey key(seed);
  for (Index i = 0; i < shape.count(); ++i) array[i] = mean + deviation * key.normal(i);
  return array;
}

/// a + factor * b
inline Array plus(Array a, const Array& b, double factor = 1) {
  for (Index i = 0; i < a.shape.count(); ++i) a[i] += factor * b[i];
  return a;
}

inline double dot(const Array& a, const Array& b) {
  double sum = 0;
  for (Index i = 0; i < a.shape.count(); ++i) sum += a[i] * b[i];
  return sum;
}

/// Images [first, first + count).
inline Array images_of(const Array& batch, Index first, Index count) {
  const Shape shape{count, batch.shape.height, batch.shape.width, batch.shape.channels};
  return tabulate(shape,
                  [&](Index n, Index y, Index x, Index c) { return batch(first + n, y, x, c); });
}

/// The largest difference, as a share of the largest wanted value. Infinite for NaN or a misfit.
inline double largest_error(const Array& got, const Array& wanted) {
  constexpr double failure = std::numeric_limits<double>::infinity();
  if (got.shape != wanted.shape) return failure;
  double error = 0;
  double size = std::numeric_limits<double>::min();
  for (Index i = 0; i < got.shape.count(); ++i) {
    if (std::isnan(got[i] - wanted[i])) return failure;
    error = std::max(error, std::abs(got[i] - wanted[i]));
    size = std::max(size, std::abs(wanted[i]));
  }
  return error / size;
}

}  // namespace encoding::testing
