#pragma once

// The two files of a YOLO export: data.yaml, and the text file of polygons for each image.

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "encoding/data/labels/regions.hpp"
#include "encoding/data/sources/folders.hpp"
#include "encoding/io/text/table.hpp"
#include "encoding/io/text/yaml.hpp"

namespace encoding::detail {

/// What data.yaml says.
struct YoloDescription {
  Names names{};       ///< By class number. Empty if the file describes no data set.
  std::string base{};  ///< Where the set was on the machine that wrote the file.
  std::map<std::string, Names> places{};  ///< For each split, its folders or lists of images.
  bool has_keypoints = false;
};

/// `names` is a list, or maps numbers to names. With `nc` alone, Ultralytics calls them class_0,
/// ...
inline Names yolo_class_names(const std::vector<YamlItem>& items,
                              const std::vector<YamlItem>& count) {
  const Index stated = count.empty() ? std::ssize(items) : parse_whole(count[0].value).value_or(-1);
  require(stated >= 0 && stated < max_classes, "nc is ",
          count.empty() ? text(stated) : printable(count[0].value),
          ", but should be a number of classes below the limit of ", max_classes);
  require(items.empty() || stated == std::ssize(items), "nc is ", stated, ", but names has ",
          items.size(), "; correct one of them");
  Names names(stated);
  for (Index i = 0; i < stated; ++i) {
    const YamlItem item = items.empty() ? YamlItem{"", text("class_", i)} : items[i];
    const Index number = item.key.empty() ? i : parse_whole(item.key).value_or(-1);
    require(number >= 0 && number < stated && names[number].empty() && !item.value.empty(),
            "names has '", printable(item.key), ": ", printable(item.value),
            "', but should give one name to each number from 0 to ", stated - 1);
    names[number] = item.value;
  }
  return names;
}

inline YoloDescription parse_yolo_description(std::string_view bytes) {
  YamlSettings settings = parse_yaml_settings(bytes);
  YoloDescription description{.names = yolo_class_names(settings["names"], settings["nc"]),
                              .has_keypoints = settings.contains("kpt_shape")};
  const auto as_path = [](std::string path) {
    std::ranges::replace(path, '\\', '/');
    return path;
  };
  for (const YamlItem& item : settings["path"]) description.base = as_path(item.value);
  for (const std::string name : {"train", "val", "test"}) {
    for (const std::string& key : split_names(name)) {
      for (const YamlItem& item : settings[key])
        description.places[name].push_back(as_path(item.value));
    }
  }
  return description;
}

inline YoloDescription read_yolo_description(const std::filesystem::path& path) {
  const std::string bytes = file_bytes(path);
  return naming_file(path, [&] { return parse_yolo_description(bytes); });
}

/// A line of `CLASS X Y X Y ...`, whose coordinates are shares of the image's width and height.
inline Region parse_yolo_polygon(std::string_view line, Index classes, Size size) {
  std::vector<std::string_view> words = split(line, " \t");
  std::erase(words, std::string_view());
  const Index number = words.empty() ? -1 : parse_whole(words[0]).value_or(-1);
  require(number >= 0 && number < classes, "starts with '",
          printable(line.substr(0, line.find(' '))), "', which is no class from 0 to ", classes - 1,
          "; correct it, or add the class's name");
  require(words.size() != 5,
          "is a box, which has no outline; export the set for segmentation, with polygons");
  require(words.size() >= 7 && words.size() % 2 == 1, "has ", counted(std::ssize(words), "number"),
          ", but should have a class and the X and Y of at least three points");
  Region region{.category = static_cast<int>(number)};
  for (std::size_t i = 1; i < words.size(); ++i) {
    // Tools let a corner lie a little outside the image. One that lies far outside is in pixels.
    const double share = parse_number<double>(words[i]).value_or(NAN);
    require(std::abs(share - 0.5) <= 1, "has the coordinate '", printable(words[i]),
            "'; write each as a share of the image's size, such as 0.25");
    const auto extent = static_cast<double>(i % 2 == 1 ? size.width : size.height);
    region.numbers.push_back(
        to_fifths(std::clamp(share * extent, -max_coordinate, max_coordinate)));
  }
  return region;
}

inline Drawing parse_yolo_labels(const std::vector<TextLine>& lines, Index classes, Size size) {
  Drawing drawing{size};
  for (const TextLine& line : lines) {
    try {
      drawing.regions.push_back(parse_yolo_polygon(line.text, classes, size));
    } catch (const InputError& error) {
      refuse("line ", line.number, ' ', error.what());
    }
  }
  return drawing;
}

/// The mask of a label file, with a label for each class number. As in Ultralytics, the smaller
/// object lies on top, and an image without a file shows only background.
inline Mask draw_yolo_labels(const std::filesystem::path& path, std::span<const int> labels,
                             Size size) {
  if (!is_file(path)) return Mask(size);
  const Drawing drawing = parse_lines(
      path, [&](const auto& lines) { return parse_yolo_labels(lines, std::ssize(labels), size); });
  return paint(drawing, labels, Overlap::smaller_wins);
}

}  // namespace encoding::detail
