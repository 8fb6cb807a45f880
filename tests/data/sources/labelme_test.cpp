#include <doctest/doctest.h>

#include <string>
#include <vector>

#include "support/data_root.hpp"

using namespace encoding;
using namespace encoding::testing;
using detail::Names;

namespace {

/// A shape on 14x7 pixels, row by row.
std::string picture_of(const std::string& type, const std::string& points) {
  const DataRoot root;
  root.image("a.png", {7, 14});
  root.write("a.json", R"({"shapes": [{"label": "a", "shape_type": ")" + type + R"(", "points": )" +
                           points + "}]}");
  std::string picture;
  for (const std::uint16_t label : root.targets()) picture += label == 1 ? '#' : '.';
  return picture;
}

}  // namespace

// The pictures are those of LabelMe 6.3 with Pillow 13. compare_data.py tries many more shapes.
TEST_CASE("LabelMe: each kind of shape has the pixels that LabelMe gives it") {
  CHECK(picture_of("polygon", "[[0.9, 0.2], [13, 2], [2, 3], [11, 6.7], [-3, 5]]") ==
        "#............."
        "#######......."
        "##############"
        "###..........."
        "######........"
        "#########....."
        ".........###..");
  CHECK(picture_of("rectangle", "[[9.9, 4.9], [2, -3]]") ==
        "..########...."
        "..########...."
        "..########...."
        "..########...."
        "..########...."
        ".............."
        "..............");
  CHECK(picture_of("circle", "[[6.5, 3.2], [9, 5]]") ==
        ".....###......"
        "....#####....."
        "...#######...."
        "...#######...."
        "...#######...."
        "....#####....."
        ".....###......");
  CHECK(picture_of("point", "[[3, 0]]") ==
        "#########....."
        "#########....."
        "#########....."
        "########......"
        "#######......."
        ".#####........"
        "..............");
  CHECK(picture_of("line", "[[1, -4], [12, 1]]") ==
        "##############"
        "#############."
        ".############."
        "...#########.."
        "......######.."
        "........###..."
        "..........#...");
  CHECK(picture_of("linestrip", "[[-3, 9], [4, 9], [18, 0]]") ==
        "..........####"
        ".........#####"
        ".......#######"
        "......########"
        "....##########"
        "##############"
        "##############");
}

TEST_CASE("LabelMe: shapes are drawn in order, with classes from all splits") {
  DataRoot root;
  const auto add = [&](const std::string& name, const std::string& shapes) {
    root.image(name + ".jpg", {2, 4});
    root.write(name + ".json", R"({"version": "5.4.1", "flags": {}, "shapes": [)" + shapes +
                                   R"(], "imageData": null, "imageHeight": 2, "imageWidth": 4})");
  };
  add("train/a", R"({"label": "weed", "points": [[0, 0], [2, 0], [2, 2], [0, 2]]},
      {"label": "__ignore__", "points": [[4, 0], [2, 0]], "shape_type": "rectangle"},
      {"label": "weed", "points": [[0, 0], [4, 0]]})");
  // The patch is a white pixel beside a black one.
  add("val/a", R"({"label": "crop", "points": [[0, 0], [1, 1]], "shape_type": "rectangle"},
      {"label": "weed", "points": [[2, 1], [3, 1]], "shape_type": "mask", "mask":
      "iVBORw0KGgoAAAANSUhEUgAAAAIAAAABAQAAAADcWUInAAAACklEQVR4nGNoAAAAggCBd81ytgAAAABJRU5ErkJggg=="})");
  CHECK(root.open().info().class_names == Names{"background", "crop", "weed"});
  CHECK(root.targets() == Targets{2, 2, ignored, ignored, 2, 2, 2, 0});
  check_mentions(root.notices(), {"1 shape"});
  CHECK(root.targets(0, "val") == Targets{1, 1, 0, 0, 1, 1, 2, 0});
  root.write("train/a.json", R"({"imageData": ")" + std::string(5000, 'A') + R"(", "shapes": [
      {"label": "weed", "points": [[0, 0], [2, 0], [2, 2], [0, 2]]}]})");
  CHECK(root.targets() == Targets{2, 2, 2, 0, 2, 2, 2, 0});
  root.write("labels.txt", "__ignore__\n_background_\nweed\n");
  root.check_refused({"val/a.json", "'crop'"}, {"val"});
  root.write("train/a.json", R"({"shapes": [)");
  root.check_refused({"train/a.json", "byte 12"});
}

TEST_CASE("LabelMe: earlier weights keep the drawing that they were trained with") {
  DataRoot root;
  root.image("a.jpg", {2, 4});
  root.write("a.json",
             R"({"shapes": [{"label": "lane", "points": [[0, 0], [3, 0]], "shape_type": "line"},
      {"label": "crop", "points": [[1, 1], [1, 1.9]], "shape_type": "circle"}]})");
  root.options.recorded = DataRecord{.rules = 2};
  for (const WeightsUse use : {WeightsUse::resume, WeightsUse::score}) {
    root.options.weights_use = use;
    CHECK(root.open().info().class_names == Names{"background", "crop"});
    CHECK(root.targets() == Targets{1, 1, 0, 0, 1, 1, 0, 0});
  }
  root.options.weights_use = WeightsUse::fine_tune;
  CHECK(root.open().info().class_names == Names{"background", "crop", "lane"});
}

TEST_CASE("LabelMe: each exported mask is numbered by the names beside it") {
  DataRoot root;
  const auto add = [&](const std::string& picture, const std::string& mask,
                       const std::string& names) {
    root.image(picture, {1, 3});
    const auto file =
        root.write(mask, png_file(pixels({1, 3}, {0, 1, 2}), {.palette = voc_palette()}));
    put(file.parent_path() / "label_names.txt", names);
  };
  const std::string first = "_background_\napple\npea\n";
  const std::string second = "_background_\r\n__ignore__\r\npea\r\n";
  const std::string third = "_background_\npea\nplum\n";
  SUBCASE("as exported") {
    for (const auto& [name, names] :
         {std::pair{"a_json/", first}, {"b_json/", second}, {"c_json/", third}}) {
      add(name + std::string("img.png"), name + std::string("label.png"), names);
      root.image(name + std::string("label_viz.png"), {1, 3});
    }
    CHECK(root.names() == Names{"a_json", "b_json", "c_json"});
  }
  SUBCASE("sorted into images and masks") {
    for (const auto& [name, names] :
         {std::pair{"a/x.png", first}, {"b/x.png", second}, {"c/x.png", third}})
      add(std::string("images/") + name, std::string("masks/") + name, names);
  }
  CHECK(root.open().info().class_names == Names{"background", "apple", "pea", "plum"});
  CHECK(root.targets(0) == Targets{0, 1, 2});
  CHECK(root.targets(1) == Targets{0, ignored, 2});
  CHECK(root.targets(2) == Targets{0, 2, 3});
  CHECK(root.notices().empty());
  root.write("classes.txt", "background\nplum\npea\napple\n");
  CHECK(root.targets(2) == Targets{0, 2, 1});
  root.write("classes.txt", "background\napple\npea\n");
  root.check_refused({"label_names.txt", "'plum'"});
}
