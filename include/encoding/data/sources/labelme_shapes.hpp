#pragma once

// LabelMe's shapes, and the masks that they make.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "encoding/data/labels/canvas.hpp"

namespace encoding::detail {

struct LabelMeShape {
  enum class Kind : std::uint8_t { polygon, rectangle, circle, line, point, bitmap };

  std::string label{};
  Kind kind = Kind::polygon;
  std::vector<double> points{};  ///< x0, y0, x1, y1, ...
  Region bitmap{};

  [[nodiscard]] bool has_area() const { return kind != Kind::line && kind != Kind::point; }

  /// Of a circle, whose points are its centre and one on its rim.
  [[nodiscard]] double radius() const {
    const double dx = points[2] - points[0];
    const double dy = points[3] - points[1];
    return std::sqrt(unfused(dx, dx) + unfused(dy, dy));
  }
};

struct LabelMeFile {
  Size size{};  ///< Empty if the file does not give it.
  std::vector<LabelMeShape> shapes{};
  Index empty_shapes = 0;  ///< Those with too few points, which are not among `shapes`.
};

/// Draws a shape as `labelme.utils.shape_to_mask` does.
inline void draw_shape(Mask& mask, const LabelMeShape& shape, std::uint16_t label) {
  constexpr Index line_width = 10;
  constexpr double point_radius = 5;
  const auto pixel = [](double x, double y) {
    return Vertex{static_cast<Index>(x), static_cast<Index>(y)};
  };
  const std::vector<double>& p = shape.points;
  std::vector<Vertex> corners;
  for (std::size_t i = 0; i + 1 < p.size(); i += 2) corners.push_back(pixel(p[i], p[i + 1]));
  Canvas canvas(mask, label);
  const auto disc = [&](double r) {
    canvas.ellipse(pixel(p[0] - r, p[1] - r), pixel(p[0] + r, p[1] + r));
  };
  switch (shape.kind) {
    case LabelMeShape::Kind::polygon:
      return canvas.polygon(corners);
    case LabelMeShape::Kind::rectangle:
      return canvas.rectangle(corners[0], corners[1]);
    case LabelMeShape::Kind::circle:
      return disc(shape.radius());
    case LabelMeShape::Kind::point:
      return disc(point_radius);
    case LabelMeShape::Kind::bitmap:
      return paint_region(mask, shape.bitmap, label, Overlap::last_wins);
    case LabelMeShape::Kind::line:
      for (std::size_t i = 0; i + 1 < corners.size(); ++i)
        canvas.line(corners[i], corners[i + 1], line_width);
  }
}

/// Draws a shape that has an area as versions 1 and 2 of the rules did: by the COCO API's rule,
/// which leaves out the outline.
inline void draw_shape_without_outline(Mask& mask, const LabelMeShape& shape, std::uint16_t label) {
  const std::vector<double>& p = shape.points;
  Region region = shape.bitmap;
  const auto add = [&](double x, double y) {
    region.numbers.insert(region.numbers.end(), {to_fifths(x), to_fifths(y)});
  };
  if (shape.kind == LabelMeShape::Kind::rectangle) {
    for (const auto& [x, y] : {std::pair{0, 1}, {2, 1}, {2, 3}, {0, 3}}) add(p[x], p[y]);
  } else if (shape.kind == LabelMeShape::Kind::circle) {
    const double radius = std::hypot(p[2] - p[0], p[3] - p[1]);
    for (int degrees = 0; degrees < 360; ++degrees) {
      const double angle = degrees * std::numbers::pi / 180;
      add(p[0] + radius * std::cos(angle), p[1] + radius * std::sin(angle));
    }
  } else if (shape.kind == LabelMeShape::Kind::polygon) {
    for (std::size_t i = 0; i + 1 < p.size(); i += 2) add(p[i], p[i + 1]);
  }
  paint_region(mask, region, label, Overlap::last_wins);
}

/// The file's mask, with a label for each shape. Later shapes lie on top.
inline Mask draw_shapes(const LabelMeFile& file, std::span<const std::uint16_t> labels,
                        Size image_size, bool with_outlines = true) {
  Mask mask(file.size == Size{} ? image_size : file.size);
  for (std::size_t i = 0; i < file.shapes.size(); ++i)
    (with_outlines ? draw_shape : draw_shape_without_outline)(mask, file.shapes[i], labels[i]);
  return mask;
}

}  // namespace encoding::detail
