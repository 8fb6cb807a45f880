// Masks of two classes: without a class list, and with soft edges.

#include <doctest/doctest.h>

#include <chrono>
#include <string>
#include <thread>
#include <vector>

#include "support/data_root.hpp"

using namespace encoding;
using namespace encoding::testing;
using detail::Names;

TEST_CASE("binary: two classes need no list, and more do") {
  const DataRoot root;
  for (const int object : {1, 255}) {
    root.add_row("train/a", {0, object});
    CHECK(root.open().info().class_names == Names{"background", "object"});
    CHECK(root.targets() == Targets{0, 1});
    check_mentions(root.notices(), {"classes.txt", "background and object"});
  }
  root.add_row("train/a", {0, 1, 2});
  root.check_refused({"holds 2", "classes.txt is missing"});
  root.add("train/a", pixels({1, 2}, {0, 0, 0, 200, 0, 0}, 3));
  root.check_refused({"200,0,0", "classes.txt is missing"});
}

TEST_CASE("binary: soft edges are refused with the threshold's name, and read with it") {
  DataRoot root(2);
  root.add_row("train/a", {0, 0, 1, 127, 128, 254, 255, 255});
  root.check_refused({"a.png", "`mask_threshold = 128`"});
  root.options.mask_threshold = 128;
  CHECK(root.targets() == Targets{0, 0, 0, 0, 1, 1, 1, 1});
  CHECK(check_dataset(root.options).splits[0].pixels_per_class == std::vector<Index>{4, 4});
  SUBCASE("but for the ignored value") {
    root.options.ignore_index = 128;
    CHECK(root.targets() == Targets{0, 0, 0, 0, ignored, 1, 1, 1});
    root.options.ignore_index = 255;
    root.check_refused({"drop `ignore_index`"});
  }
  SUBCASE("colours go by their brightest channel, in a palette too") {
    root.add("train/a", pixels({1, 2}, {127, 127, 100, 0, 0, 200}, 3));
    root.add_row("train/b", {0, 1}, {.palette = {{255, 255, 255}, {9, 9, 9}}});
    CHECK(root.targets() == Targets{0, 1});
    CHECK(root.targets(1) == Targets{1, 0});
  }
  SUBCASE("16 bits") {
    root.add_row("train/a", {0, 255, 32767, 32768}, {.bits = 16});
    root.options.mask_threshold = 32768;
    CHECK(root.targets() == Targets{0, 0, 0, 1});
  }
  SUBCASE("more classes need a map") {
    root.write("classes.txt", "a\nb\nc\n");
    root.check_refused({"there are 3", "`label_map"});
    root.options.label_map = root.write("map.txt", "0 c\n255 a\n");
    CHECK(root.targets() == Targets{2, 2, 2, 2, 0, 0, 0, 0});
  }
  SUBCASE("0 would make all one class") {
    root.options.mask_threshold = 0;
    root.check_refused({"`mask_threshold` is 0"});
  }
}

TEST_CASE("binary: JPEG masks need the threshold, whatever the cache has seen") {
  DataRoot root;
  root.image("images/a.png", {8, 16});
  root.write("masks/a.jpg", jpeg_file(pixels({1, 2}, {3, 250})));
  std::this_thread::sleep_for(std::chrono::milliseconds(30));  // Fresher files are not cached.
  for (int pass = 0; pass < 2; ++pass) {
    root.options.mask_threshold.reset();
    root.check_refused({"a.jpg is a JPEG", "`mask_threshold = 128`"});
    root.options.mask_threshold = 128;
    CHECK(root.targets()[7] == 0);
    CHECK(root.targets()[8] == 1);
  }
}

TEST_CASE("binary: weights keep their threshold, and it is refused for masks of 0 and 1") {
  DataRoot root(2);
  root.add_row("train/a", {0, 90, 100, 255});
  root.options.mask_threshold = 100;
  const DatasetInfo trained = root.open().info();
  CHECK(trained.label_reading == "classes=2 0=0 255=1 threshold=100");
  root.options.mask_threshold.reset();
  root.options.recorded = trained.record;
  root.options.recorded_reading = trained.label_reading;
  root.options.recorded_classes = trained.class_names;
  CHECK(root.targets() == Targets{0, 0, 1, 1});
  root.image("images/val/a.png", {8, 8});
  root.write("masks/val/a.jpg", jpeg_file(pixels({1, 1}, {110})));
  CHECK(root.targets(0, "val") == Targets(64, 1));
  std::filesystem::remove_all(root.options.root / "images/val");
  root.add_row("train/a", {0, 255});
  CHECK(root.targets() == Targets{0, 1});
  root.add_row("train/a", {0, 1});
  root.check_refused({"threshold=100", "look numbered from 0"});
}
