// Labels keep their meaning: beside stray pixels, other class lists and recorded readings.

#include <doctest/doctest.h>

#include <string>
#include <vector>

#include "support/data_root.hpp"

using namespace encoding;
using namespace encoding::testing;
using detail::Names;

namespace {

/// Opens `other` as `eval` does for weights that were trained on `trained`.
void score_with_weights_of(const DataRoot& trained, DataRoot& other) {
  const DatasetInfo info = trained.open().info();
  other.options.recorded = info.record;
  other.options.recorded_reading = info.label_reading;
  other.options.recorded_classes = info.class_names;
}

Mask with_stray(Mask mask, std::uint16_t value) {
  mask.values[5] = value;
  return mask;
}

}  // namespace

TEST_CASE("meaning: a stray pixel is refused, and changes nothing in the other masks") {
  const Mask black_and_white = pixels({16, 16}, {0, 255});
  SUBCASE("black and white") {
    DataRoot root(2);
    root.add("train/a", black_and_white);
    root.add("train/b", with_stray(black_and_white, 1));
    root.check_refused({"1 problem", "b.png holds 1 (1 pixel)", "`ignore_index = 255`"});
    root.options.ignore_index = 255;
    CHECK(root.targets()[1] == ignored);
  }
  SUBCASE("black and white, with three classes") {
    DataRoot root(3);
    root.add("train/a", with_stray(black_and_white, 1));
    root.check_refused({"only 0 and 255", "but for a few pixels"});
  }
  SUBCASE("a stray 255 among 0 and 1 is unlabelled") {
    DataRoot root(2);
    root.add("train/a", pixels({16, 16}, {0, 1}));
    root.add("train/b", with_stray(Mask({16, 16}), 255));
    CHECK(root.targets()[1] == 1);
    CHECK(root.targets(1)[5] == ignored);
  }
  SUBCASE("colours, which the palette numbers in another order") {
    DataRoot root;
    root.write("labelmap.txt", "background:0,0,0::\ncrack:255,0,0::\nrust:0,255,0::\n");
    const PngStyle style{.palette = {{0, 255, 0}, {255, 0, 0}, {1, 2, 3}}};
    root.add("train/a", pixels({16, 16}, {0, 1}), style);
    CHECK(root.targets()[0] == 2);
    root.add("train/b", with_stray(pixels({16, 16}, {0, 1}), 2), style);
    root.check_refused({"1 problem", "b.png", "1,2,3"});
  }
  SUBCASE("scribbles are no strays") {
    DataRoot root(2);
    root.add("train/a", with_stray(Mask({16, 16}, 1, 255), 1));
    root.add_row("train/b", {0, 1, 0, 255});
    CHECK(root.targets(1) == Targets{0, 1, 0, ignored});
  }
}

TEST_CASE("meaning: a set's classes take the weights' numbers by name") {
  DataRoot trained;
  trained.write("classes.txt", "background\ncrack\nrust\n");
  trained.add_row("train/a", {0, 1, 2});
  DataRoot other;
  other.add_row("train/a", {0, 1, 1, 255});
  score_with_weights_of(trained, other);
  other.write("classes.txt", "Rust\n_background_\ncrack\n");
  CHECK(other.targets() == Targets{2, 0, 0, ignored});
  CHECK(other.open().info().class_names == Names{"background", "crack", "rust"});
  CHECK(check_dataset(other.options).splits[0].pixels_per_class == std::vector<Index>{2, 0, 1});
  other.write("classes.txt", "background\nrust\n");
  other.add_row("train/a", {0, 1});
  CHECK(other.targets() == Targets{0, 2});
  other.write("classes.txt", "background\nrust\nunused\n");
  CHECK(other.targets() == Targets{0, 2});
  other.write("classes.txt", "background\ndent\nrust\n");
  other.check_refused({"dent", "background, crack, rust", "`classes"});
}

TEST_CASE("meaning: names that only number the classes do not match a longer list") {
  DataRoot trained(5);
  trained.add_row("train/a", {0, 4});
  DataRoot other(3);
  other.add_row("train/a", {0, 2});
  score_with_weights_of(trained, other);
  CHECK(other.open().class_count() == 3);
}

TEST_CASE("meaning: each of Roboflow's splits is read by its own class list") {
  const DataRoot root;
  for (const std::string split : {"train", "valid"}) {
    root.image(split + "/a.jpg", {1, 3});
    root.write(split + "/a_mask.png", png_file(pixels({1, 3}, {0, 1, 2})));
  }
  root.write("train/_classes.csv", "Pixel Value, Class\n0, background\n1, door\n2, wall\n");
  root.write("valid/_classes.csv", "Pixel Value, Class\n0, background\n1, wall\n2, door\n");
  CHECK(root.targets() == Targets{0, 1, 2});
  CHECK(root.targets(0, "val") == Targets{0, 2, 1});
}

TEST_CASE(
    "meaning: a recorded reading serves its own set, and is refused for one it does not fit") {
  DataRoot trained(3);
  trained.add_row("train/a", {0, 1, 2, 3});
  trained.add_row("val/a", {0, 1, 2});
  trained.options.reduce_zero_label = true;
  DataRoot other(3);
  score_with_weights_of(trained, other);
  other.add_row("train/a", {0, 1, 2, 3});
  other.add_row("val/a", {0, 1, 2});
  CHECK(other.targets(0, "val") == Targets{ignored, 0, 1});
  other.add_row("train/a", {0, 1, 2});
  other.check_refused({"look numbered from 0", "`ignore_index = 255`"}, {"val"});
  other.add_row("train/a", {0, 1, 4});
  other.check_refused({"holds 4", "the weights read their masks as"});
  other.options.ignore_index = 255;
  CHECK(other.targets(0, "val") == Targets{0, 1, 2});
}

TEST_CASE("meaning: each set of two classes says for itself what 255 is") {
  DataRoot ones(2);
  ones.add_row("train/a", {0, 1, 255});
  DataRoot white(2);
  white.add_row("train/a", {0, 255});
  score_with_weights_of(ones, white);
  CHECK(white.targets() == Targets{0, 1});
  score_with_weights_of(white, ones);
  CHECK(ones.targets() == Targets{0, 1, ignored});
}

TEST_CASE("meaning: the background is found by its name") {
  DataRoot root;
  root.image("a.jpg", {1, 4});
  root.write("a.json", R"({"shapes": [{"label": "weed", "points": [[0, 0], [2, 1]],
      "shape_type": "rectangle"}], "imageHeight": 1, "imageWidth": 4})");
  root.write("classes.txt", "weed\ncrop\nBackground\n");
  CHECK(root.open().info().class_names == Names{"weed", "crop", "Background"});
  CHECK(root.targets() == Targets{0, 0, 0, 2});
  root.options.recorded = DataRecord{.rules = 1};
  root.options.weights_use = WeightsUse::resume;
  CHECK(root.targets() == Targets{1, 1, 0, 0});
}
