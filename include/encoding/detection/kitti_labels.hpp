#pragma once

// KITTI's label files, and its result files, which add a score to each line.

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <iomanip>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "encoding/core/words.hpp"
#include "encoding/detection/box.hpp"
#include "encoding/io/atomic_file.hpp"
#include "encoding/io/text/list_file.hpp"

namespace encoding {

/// One line, in the camera's coordinates: x right, y down, z forward.
struct KittiObject {
  std::string type{};
  double truncation = 0;
  double occlusion = 0;
  double alpha = 0;  ///< the heading as seen from the camera
  Box2d image_box{};
  double height = 0;
  double width = 0;
  double length = 0;
  double x = 0;  ///< with y and z, the centre of the bottom
  double y = 0;
  double z = 0;
  double rotation_y = 0;
  double score = 0;

  /// Whether it is of that type, in any case.
  [[nodiscard]] bool is(std::string_view name) const {
    return detail::lower_case(type) == detail::lower_case(name);
  }
  friend bool operator==(const KittiObject&, const KittiObject&) = default;
};

namespace detail {

inline std::vector<std::string_view> kitti_fields(std::string_view line,
                                                  std::string_view separators = " \t") {
  std::vector<std::string_view> fields = split(line, separators);
  std::erase(fields, std::string_view());
  return fields;
}

inline double kitti_number(std::string_view field, const TextLine& line, std::string_view what) {
  const std::optional<double> number =
      parse_number<double>(field.substr(field.starts_with('+') ? 1 : 0));
  if (!number || !std::isfinite(*number)) {
    refuse("line ", line.number, ": ", what, " is '", printable(field),
           "', but must be a finite number");
  }
  return *number;
}

inline KittiObject parse_kitti_object(const TextLine& line, bool is_result) {
  constexpr std::array<std::string_view, 15> names{"the truncation",
                                                   "the occlusion",
                                                   "alpha",
                                                   "the left edge",
                                                   "the top edge",
                                                   "the right edge",
                                                   "the bottom edge",
                                                   "the height",
                                                   "the width",
                                                   "the length",
                                                   "x",
                                                   "y",
                                                   "z",
                                                   "rotation_y",
                                                   "the score"};
  const std::vector<std::string_view> fields = kitti_fields(line.text);
  require(fields.size() == 15 || fields.size() == 16, "line ", line.number, " has ", fields.size(),
          " fields, but a label has 15, and a result adds its score");
  std::array<double, 15> v{};
  for (std::size_t i = 1; i < fields.size(); ++i) {
    v[i - 1] = kitti_number(fields[i], line, names[i - 1]);
  }
  KittiObject object{std::string(fields[0]),
                     v[0],
                     v[1],
                     v[2],
                     {v[3], v[4], v[5], v[6]},
                     v[7],
                     v[8],
                     v[9],
                     v[10],
                     v[11],
                     v[12],
                     v[13],
                     v[14]};
  require(is_result || object.is("DontCare") || (v[7] > 0 && v[8] > 0 && v[9] > 0), "line ",
          line.number, ": the ", printable(object.type), " has height ", v[7], ", width ", v[8],
          " and length ", v[9], ", which must be above 0; mend the line or remove it");
  return object;
}

inline std::vector<KittiObject> parse_kitti_objects(const std::vector<TextLine>& lines,
                                                    bool is_result) {
  std::vector<KittiObject> objects;
  const auto has_score = [](const TextLine& line) { return kitti_fields(line.text).size() == 16; };
  const auto scored = is_result ? std::ranges::find_if(lines, has_score) : lines.end();
  for (const TextLine& line : lines) {
    objects.push_back(parse_kitti_object(line, is_result));
    if (scored != lines.end() && !has_score(line) && !objects.back().is("DontCare")) {
      refuse("line ", line.number, " has no score, but line ", scored->number,
             " has one; if the file is cut off, write it again");
    }
  }
  return objects;
}

inline std::vector<KittiObject> read_kitti_objects(const std::filesystem::path& path,
                                                   bool is_result) {
  return parse_lines(path,
                     [&](const auto& lines) { return parse_kitti_objects(lines, is_result); });
}

}  // namespace detail

/// The objects of a label file. It refuses one whose size is not positive, unless that is
/// `DontCare`.
inline std::vector<KittiObject> read_kitti_labels(const std::filesystem::path& path) {
  return detail::read_kitti_objects(path, false);
}
/// The objects of a result file. In a file with no scores all are 0, so label files can serve as
/// results.
inline std::vector<KittiObject> read_kitti_results(const std::filesystem::path& path) {
  return detail::read_kitti_objects(path, true);
}

/// The text of a result file.
inline std::string format_kitti_results(std::span<const KittiObject> objects) {
  std::string lines;
  for (const KittiObject& o : objects) {
    const Box2d& box = o.image_box;
    lines += detail::text(o.type, ' ', std::fixed, std::setprecision(4), o.truncation, ' ',
                          std::lround(o.occlusion));
    for (const double value : {o.alpha, box.left, box.top, box.right, box.bottom, o.height, o.width,
                               o.length, o.x, o.y, o.z, o.rotation_y, o.score}) {
      lines += detail::text(' ', std::fixed, std::setprecision(4), value);
    }
    lines += '\n';
  }
  return lines;
}

/// The inverse of `format_kitti_results`, whose numbers have four decimals.
inline std::vector<KittiObject> parse_kitti_results(std::string_view text) {
  return detail::parse_kitti_objects(detail::text_lines(text), true);
}

/// Writes a result file, which appears whole or not at all.
inline void write_kitti_results(const std::filesystem::path& path,
                                std::span<const KittiObject> objects) {
  write_file(path, format_kitti_results(objects));
}

}  // namespace encoding
