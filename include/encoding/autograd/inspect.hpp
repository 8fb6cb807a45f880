#pragma once

// Printing a tensor of any back end.

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <iomanip>
#include <limits>
#include <ostream>
#include <sstream>
#include <string>
#include <vector>

#include "encoding/autograd/tape.hpp"

namespace encoding {

/// A tensor's values on the host, with their statistics. It prints as a few lines.
struct TensorInfo {
  Shape shape{0, 0, 0, 0};
  ElementType type = ElementType::float32;
  std::vector<double> values{};  ///< In NHWC order.
  Index nans = 0;
  Index infinities = 0;
  /// These four are of the finite values, and NaN if there are none.
  double min = std::numeric_limits<double>::quiet_NaN();
  double max = std::numeric_limits<double>::quiet_NaN();
  double mean = std::numeric_limits<double>::quiet_NaN();
  double deviation = std::numeric_limits<double>::quiet_NaN();  ///< With no Bessel correction.

  [[nodiscard]] bool is_finite() const { return nans == 0 && infinities == 0; }
  /// One value. Throws InputError for a position outside the shape.
  [[nodiscard]] double at(Index image, Index y, Index x, Index channel) const {
    detail::require(min_of(min_of(image, y), min_of(x, channel)) >= 0 && image < shape.batch &&
                        y < shape.height && x < shape.width && channel < shape.channels,
                    "the position [", image, ", ", y, ", ", x, ", ", channel,
                    "] is outside a tensor of shape ", shape);
    return values[shape.row(image, y, x) * shape.channels + channel];
  }
};

namespace detail {

inline void compute_statistics(TensorInfo& info) {
  double sum = 0;
  for (const double value : info.values) {
    info.nans += std::isnan(value) ? 1 : 0;
    info.infinities += std::isinf(value) ? 1 : 0;
    if (!std::isfinite(value)) continue;
    info.min = std::fmin(info.min, value);
    info.max = std::fmax(info.max, value);
    sum += value;
  }
  const auto finite = static_cast<double>(std::ssize(info.values) - info.nans - info.infinities);
  if (finite == 0) return;
  info.mean = sum / finite;
  double squares = 0;
  for (const double value : info.values) {
    if (std::isfinite(value)) squares += (value - info.mean) * (value - info.mean);
  }
  info.deviation = std::sqrt(squares / finite);
}

/// The positions to print along an axis, with -1 for those that are left out.
inline std::vector<Index> shown_positions(Index count) {
  if (count > 8) return {0, 1, 2, -1, count - 3, count - 2, count - 1};
  std::vector<Index> all;
  for (Index i = 0; i < count; ++i) all.push_back(i);
  return all;
}

/// A line for each pixel; with one channel, a line for each row of pixels.
inline void print_values(std::ostream& stream, const TensorInfo& info) {
  const Shape& shape = info.shape;
  const bool is_plane = shape.channels == 1;
  const Index columns = is_plane ? shape.width : shape.channels;
  const std::size_t label_width = text(shape.batch, shape.height, shape.width).size() + 9;
  for (const Index line : shown_positions(shape.count() / columns)) {
    if (line < 0) {
      stream << "\n  ...";
      continue;
    }
    const Index pixel = line * columns / shape.channels;
    std::string label =
        text('[', pixel / shape.size().area(), ", ", pixel / shape.width % shape.height, ", ",
             is_plane ? ":, 0]" : text(pixel % shape.width, ", :]"));
    label.resize(label_width, ' ');
    stream << "\n  " << label;
    for (const Index column : shown_positions(columns)) {
      if (column < 0) {
        stream << "  ...";
      } else {
        stream << ' ' << std::setw(10) << info.values[line * columns + column];
      }
    }
  }
}

}  // namespace detail

/// The type and the shape, the statistics, and the first and last values along each direction.
inline std::ostream& operator<<(std::ostream& stream, const TensorInfo& info) {
  if (info.values.empty()) return stream << "empty tensor " << info.shape;
  const bool is_integer = info.type == ElementType::int32;
  const char* const float_name = info.type == ElementType::float32 ? "float32" : "bfloat16";
  std::ostringstream lines;  // The caller's stream keeps its own precision.
  lines << std::setprecision(is_integer ? 10 : 4) << (is_integer ? "int32" : float_name) << ' '
        << info.shape << "\n  min " << info.min << ", max " << info.max << std::setprecision(4)
        << ", mean " << info.mean << ", std " << info.deviation << "; " << info.nans << " NaN, "
        << info.infinities << " infinite" << std::setprecision(is_integer ? 10 : 4);
  detail::print_values(lines, info);
  return stream << lines.str();
}

/// Brings a tensor, a variable or a parameter to the host, to print it or to look into it. It waits
/// for the back end's queued work.
///
///     std::cout << inspect(context, x) << '\n';
template <Backend B>
TensorInfo inspect(Context<B>& context, const Variable& x) {
  TensorInfo info{.shape = x.shape(), .type = x.type()};
  if (!x || x.shape().count() == 0) return info;
  if (x.type() == ElementType::int32) {
    // No kernel copies integers, so a slice comes down with the gaps between its rows.
    const Index stride = x.value().stride();
    const Shape& shape = x.shape();
    std::vector<std::int32_t> span((shape.rows() - 1) * stride + shape.channels);
    context.backend().download(span.data(), x.value().data<void>(),
                               span.size() * sizeof(std::int32_t));
    for (Index i = 0; i < shape.count(); ++i) {
      info.values.push_back(span[i / shape.channels * stride + i % shape.channels]);
    }
  } else {
    const std::vector<float> values = context.download(x.value());
    info.values.assign(values.begin(), values.end());
  }
  detail::compute_statistics(info);
  return info;
}

/// The same inside a module or a loss, which has a tape at hand.
template <Backend B>
TensorInfo inspect(const Tape<B>& tape, const Variable& x) {
  return inspect(tape.context(), x);
}

}  // namespace encoding
