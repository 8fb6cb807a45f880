#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "encoding/data/sources/coco_file.hpp"
#include "encoding/data/sources/labelme_shapes.hpp"
#include "encoding/io/mask_file.hpp"
#include "encoding/io/text/json_stream.hpp"

// The JSON file that LabelMe saves beside each image.
namespace encoding::detail {

inline std::string from_base64(std::string_view code) {
  constexpr std::string_view digits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string bytes;
  std::size_t pending = 0;
  int bits = 0;
  for (const char letter : code) {
    const std::size_t digit = digits.find(letter);
    if (digit == std::string_view::npos) continue;
    pending = pending << 6 | digit;
    bits += 6;
    if (bits < 8) continue;
    bits -= 8;
    bytes += static_cast<char>(pending >> bits);
  }
  return bytes;
}

class LabelMeParser {
 public:
  void enter(const JsonPath& path) {
    if (path.empty() || path[0] != "shapes") return;
    has_shapes_ = true;
    if (path.size() == 2) shapes_.emplace_back();
  }
  void leave(const JsonPath& /*path*/) {}
  void scalar(const JsonPath& path, std::string_view value) {
    if (path.size() == 1 && path[0] == "imageHeight") size_.height = parse_extent(value);
    if (path.size() == 1 && path[0] == "imageWidth") size_.width = parse_extent(value);
    if (path.size() < 3 || path[0] != "shapes") return;
    Outline& shape = shapes_.back();
    if (path[2] == "label") shape.label = clean_name(value);
    if (path[2] == "shape_type") shape.type = value;
    if (path[2] == "mask") shape.png = from_base64(value);
    if (path[2] != "points") return;
    shape.points.push_back(parse_coordinate(value));
    require(std::abs(shape.points.back()) <= max_coordinate / 8, "shape ", shapes_.size(), " has '",
            value.substr(0, 40), "' among its points");
  }

  [[nodiscard]] LabelMeFile finish() const {
    require(has_shapes_, "it has no \"shapes\" list, so it is no LabelMe file");
    if (size_ != Size{}) require_sane_size(size_);
    LabelMeFile file{size_};
    for (const Outline& outline : shapes_) {
      const std::optional<Kind> kind = kind_of(outline);
      if (!kind) {
        ++file.empty_shapes;
        continue;
      }
      LabelMeShape shape{outline.label, *kind, outline.points};
      if (kind == Kind::bitmap) shape.bitmap = bitmap(outline);
      require(!shape.label.empty(), "a ", printable(outline.type), " has no label");
      require(kind != Kind::circle || shape.radius() <= max_radius, "a circle of '", shape.label,
              "' has a radius over the limit of ", Index{max_radius}, " pixels");
      file.shapes.push_back(std::move(shape));
    }
    return file;
  }

 private:
  using Kind = LabelMeShape::Kind;
  static constexpr int max_radius = 1'000'000;

  struct Outline {
    std::string label;
    std::string type = "polygon";
    std::vector<double> points;
    std::string png;
  };

  /// None for a shape that draws nothing. Other tools that write these files give rectangles four
  /// corners and have further types, which are all polygons.
  static std::optional<Kind> kind_of(const Outline& shape) {
    const std::size_t points = shape.points.size() / 2;
    if (shape.type == "mask") return Kind::bitmap;
    if (shape.type == "rectangle" && points == 2) return Kind::rectangle;
    if (shape.type == "circle" && points == 2) return Kind::circle;
    if (shape.type == "point" && points == 1) return Kind::point;
    if (shape.type.starts_with("line") && points >= 2) return Kind::line;
    if (shape.type.starts_with("point") || points < 3) return std::nullopt;
    return Kind::polygon;
  }

  /// A PNG whose top left corner is the first point.
  [[nodiscard]] Region bitmap(const Outline& shape) const {
    require(shape.points.size() >= 2, "a mask shape has no points");
    require(size_ != Size{}, "it has no imageHeight and imageWidth; save it again with LabelMe");
    const StoredMask patch = decode_mask(shape.png);
    const auto left = static_cast<Index>(shape.points[0]);
    const auto top = static_cast<Index>(shape.points[1]);
    Region region{.is_polygon = false};
    Index end = 0;
    for (Index x = max_of<Index>(left, 0); x < min_of(size_.width, left + patch.codes.size.width);
         ++x) {
      for (Index y = max_of<Index>(top, 0); y < min_of(size_.height, top + patch.codes.size.height);
           ++y) {
        if (patch.legend[*patch.codes.at(y - top, x - left)].value == 0) continue;
        const Index pixel = x * size_.height + y;
        if (pixel > end || end == 0) {
          region.numbers.insert(region.numbers.end(), {static_cast<std::int32_t>(pixel - end), 0});
        }
        ++region.numbers.back();
        end = pixel + 1;
      }
    }
    return region;
  }

  Size size_;
  std::vector<Outline> shapes_;
  bool has_shapes_ = false;
};

inline LabelMeFile read_labelme_file(const std::filesystem::path& path) {
  LabelMeParser parser;
  stream_json(path, parser);
  return naming_file(path, [&] { return parser.finish(); });
}

}  // namespace encoding::detail
