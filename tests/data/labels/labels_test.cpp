#include <doctest/doctest.h>

#include <string>
#include <vector>

#include "support/data_root.hpp"

using namespace encoding;
using namespace encoding::testing;

TEST_CASE("labels: one stray pixel in the last mask stops the run, or the load if unchecked") {
  for (const std::string split : {"train", "val"}) {
    DataRoot root(5);
    root.add_row("train/a", {0, 1, 4, 255});
    root.add_row("val/a", {0, 1, 4, 255});
    root.add_row(split + "/z", {0, 7, 4, 3});
    root.check_refused({split + "/z.png", "7 (1 pixel)", "0-4", "`ignore_index"}, {"train", "val"});
    root.options.skip_bad = true;
    root.check_refused({"z.png"}, {"train", "val"});
    root.options.skip_bad = root.options.check = false;
    const SegmentationData data = root.open(split);
    CHECK(data.load(0).mask.values == Targets{0, 1, 4, ignored});
    check_mentions(refusal([&] { return data.load(1); }), {"z.png", "7", "0-4", "`ignore_index"});
  }
}

TEST_CASE("labels: masks that count from 1 are never shifted unasked") {
  DataRoot root(5);
  root.add_row("train/a", {1, 2, 3, 4, 5});
  root.check_refused(
      {"a.png", "0 never occurs", "classes.txt", "`label_map", "`ignore_index = 5`"});
  root.options.ignore_index = 5;
  CHECK(root.targets() == Targets{1, 2, 3, 4, ignored});
  root.options.ignore_index.reset();
  root.options.reduce_zero_label = true;
  root.add_row("train/b", {0, 1, 255, 5});
  CHECK(root.targets(1) == Targets{ignored, 0, ignored, 4});
}

TEST_CASE("labels: black and white masks of two classes") {
  DataRoot root(2);
  root.add_row("train/a", {0, 0});
  root.add_row("train/b", {0, 255});
  root.add_row("val/a", {0, 0});
  for (const bool check : {true, false}) {
    root.options.check = check;
    CHECK(root.targets(1) == Targets{0, 1});
    check_mentions(root.notices(), {"255 is read as class 1"});
    CHECK(root.open("val").info().label_reading == root.open().info().label_reading);
  }
  SUBCASE("a given ignore index wins") {
    root.options.ignore_index = 255;
    CHECK(root.targets(1) == Targets{0, ignored});
  }
  SUBCASE("a mask with 1 and 255 in any split makes 255 the ignore value in all") {
    root.add_row("val/b", {0, 1, 255});
    CHECK(root.targets(1) == Targets{0, ignored});
  }
  SUBCASE("some masks with 1 and others with 255 are refused") {
    root.add_row("val/b", {0, 1});
    root.check_refused({"train/b.png", "val/b.png", "'255 1'", "`ignore_index = 255`"});
  }
  SUBCASE("three classes need a map") {
    root.write("classes.txt", "a\nb\nc\n");
    root.check_refused({"only 0 and 255", "`label_map"});
    root.options.label_map = root.write("map.txt", "255 c\n");
    CHECK(root.targets(1) == Targets{0, 2});
  }
  SUBCASE("one class is too few") {
    root.write("classes.txt", "crack\n");
    root.check_refused({"classes.txt", "crack", "background"});
  }
}

TEST_CASE("labels: every way to store ids gives the same targets") {
  const Mask ids = pixels({9, 11}, {0, 1, 1, 0, 1, 0, 0});
  const auto spread = [&](Index channels, int alpha) {
    Mask wide(ids.size, channels);
    for (Index i = 0; i < std::ssize(wide.values); ++i) {
      wide.values[i] =
          channels % 2 == 0 && i % channels == channels - 1 ? alpha : ids.values[i / channels];
    }
    return wide;
  };
  DataRoot root(3);
  for (const int bits : {1, 2, 4, 8, 16}) {
    const std::string name = "train/" + std::to_string(bits);
    root.add(name, ids, {.bits = bits, .chunks = png_chunk("gAMA", big_endian(20000))});
    root.add(name + "interlaced", ids, {.bits = bits, .interlaced = true});
    if (bits < 16) root.add(name + "palette", ids, {.bits = bits, .palette = voc_palette(2)});
  }
  root.add("train/clear", ids,
           {.palette = voc_palette(), .chunks = png_chunk("tRNS", big_endian(0, 1))});
  for (const Index channels : {2, 3, 4})
    root.add(detail::text("train/c", channels), spread(channels, 255));
  root.add("train/deep", spread(4, 65535), {.bits = 16});
  const SegmentationData data = root.open();
  REQUIRE(data.size() == 19);
  for (Index i = 0; i < data.size(); ++i) CHECK_MESSAGE(data.load(i).mask == ids, data.name(i));
}

TEST_CASE("labels: a mask drawn in its alpha channel is refused, a clear background is 0") {
  DataRoot root(2);
  root.add("train/a", pixels({1, 2}, {0, 0, 1, 255}, 2));
  CHECK(root.targets() == Targets{0, 1});
  root.add("train/a", pixels({1, 2}, {0, 0, 0, 255}, 2));
  root.check_refused({"a.png", "transparency"});
}

TEST_CASE("labels: colour masks need a map") {
  DataRoot root(3);
  root.add("train/a", pixels({1, 4}, {0, 0, 0, 250, 0, 0, 0, 128, 9, 255, 255, 255}, 3));
  root.check_refused({"a.png", "250,0,0", "0,128,9", "`label_map"});
  SUBCASE("from the flag, in which white is no exception") {
    root.options.label_map = root.write("map.txt", "0,0,0 0\n250,0,0 c2\n0, 128, 9\t1\n");
    root.check_refused({"255,255,255"});
    root.write("map.txt", "0,0,0 0\n250,0,0 c2\n0, 128, 9\t1\n255 255 255 ignore # border");
    CHECK(root.targets() == Targets{0, 2, 1, ignored});
  }
  SUBCASE("from CVAT's file, which also names the classes") {
    std::filesystem::remove(root.options.root / "classes.txt");
    root.write("labelmap.txt",
               "# label:color_rgb:parts:actions\r\nbackground:0,0,0::\r\n"
               "a:b:0,128,9::\r\nweed:250,0,0::\r\nsnow:255,255,255::\r\n");
    CHECK(root.targets() == Targets{0, 2, 1, 3});
    CHECK(root.open().info().class_names[1] == "a:b");
    root.add_row("train/a", {3, 0, 1});
    CHECK(root.targets() == Targets{3, 0, 1});
  }
}

TEST_CASE("labels: palettes that give one colour two indices") {
  const Color red{255, 0, 0};
  const Color blue{0, 0, 255};
  DataRoot root(3);
  root.add_row("train/a", {0, 1}, {.palette = {{}, red, blue}});
  root.add_row("train/b", {0, 2}, {.palette = {{}, blue, red}});
  root.check_refused({"a.png", "b.png", "255,0,0", "index 1", "index 2", "`label_map"});
  root.options.label_map = root.write("map.txt", "0,0,0 0\n255,0,0 1\n");
  CHECK(root.targets(1) == Targets{0, 1});
  root.write("map.txt", "0 0\n1 1\n2 2\n");
  CHECK(root.targets(1) == Targets{0, 2});
}

TEST_CASE("labels: JPEG and smoothed masks are refused with their cause") {
  DataRoot root(2);
  root.add_row("train/a", {0, 255});
  root.add_row("train/b", {0, 0, 0, 64, 191, 255, 255, 255});
  root.check_refused({"b.png", "smoothed", "64 (", "191 (", "lossless"});
  std::filesystem::remove(root.options.root / "masks/train/b.png");
  root.image("images/train/b.png", {8, 24});
  root.write("masks/train/b.jpg", jpeg_file(pixels({1, 3}, {0, 3, 255})));
  root.check_refused({"b.jpg", "JPEG", "3 (64 pixels)", "lossless"});
}

TEST_CASE("labels: one wholly ignored mask is fine, a whole split is not") {
  DataRoot root(3);
  root.options.ignore_index = 9;
  root.add_row("train/a", {9, 9});
  root.add_row("train/b", {9, 1});
  root.add_row("val/a", {9, 9});
  CHECK(root.targets() == Targets{ignored, ignored});
  root.check_refused({"val", "every pixel", "`ignore_index"}, {"train", "val"});
}

TEST_CASE("labels: past 255 classes, 255 is a class") {
  DataRoot root(300);
  root.add_row("train/a", {0, 255, 299, 65535}, {.bits = 16});
  const SegmentationData data = root.open();
  const Mask mask = data.load(0).mask;
  CHECK(mask.values == Targets{0, 255, 299, ignored});
  const Mask prediction = pixels({1, 2}, {3, 255});
  write_png(root.scratch / "out.png", prediction, data.info().palette);
  CHECK(content_of(root.scratch / "out.png").substr(24, 2) == big_endian(16 << 8, 2));
  CHECK(read_mask(root.scratch / "out.png") == prediction);
}

TEST_CASE("labels: the class limit") {
  check_mentions(refusal([] { detail::parse_class_list(std::vector<TextLine>(65536, {1, "a"})); }),
                 {"65536", "65535"});
  CHECK(detail::parse_class_list(std::vector<TextLine>(65535, {1, "a"})).size() == 65535);
}

TEST_CASE("labels: a map keeps what it does not mention, but merges nothing unasked") {
  DataRoot root(3);
  root.add_row("train/a", {0, 1, 2, 11, 255});
  root.options.label_map = root.write("map.txt", "11 ignore\n");
  CHECK(root.targets() == Targets{0, 1, 2, ignored, ignored});
  root.write("map.txt", "11 2\n");
  root.check_refused({"holds 2 (", "`label_map"});
  root.write("map.txt", "11 -> 2\n2: 2\n");
  CHECK(root.targets() == Targets{0, 1, 2, 2, ignored});
  root.write("map.txt", "value;class;\n\"11\";\"c2\";\n;;\n2;2;\n");
  CHECK(root.targets() == Targets{0, 1, 2, 2, ignored});
  for (const std::string line :
       {"11 3", "11", "x 1", "70000 1", "1,2 1", "300,0,0 1", "2 1", "-1 0"}) {
    root.write("map.txt", "2 2\n\n" + line);
    root.check_refused({"map.txt", "line 3", line});
  }
}

TEST_CASE("labels: the reading that weights record is used where no flag gives one") {
  DataRoot root(3);
  root.add_row("train/a", {0, 1, 2, 11});
  root.options.label_map = root.write("map.txt", "0 1\n1 0\n11 ignore\n");
  root.options.recorded_reading = root.open().info().label_reading;
  root.options.label_map.clear();
  CHECK(root.targets() == Targets{1, 0, 2, ignored});
  root.options.ignore_index = 11;
  CHECK(root.targets() == Targets{0, 1, 2, ignored});
  root.options.recorded_classes = {"x", "y", "z"};
  CHECK(root.open().info().class_names[0] == "c0");
  std::filesystem::remove(root.options.root / "classes.txt");
  CHECK(root.open().info().class_names[0] == "x");
}
