#include <doctest/doctest.h>

#include <algorithm>
#include <string>
#include <vector>

#include "support/data_root.hpp"

using namespace encoding;
using namespace encoding::testing;
using detail::Names;

namespace {

const std::string left_half = " 0 0 0.5 0 0.5 1 0 1\n";

/// Images of 4x1 pixels.
struct YoloRoot : DataRoot {
  void sample(const std::string& picture, const std::string& file, const std::string& lines) const {
    image(picture, {1, 4});
    write(file, lines);
  }
  /// Class 0 in train and class 1 in val, with * for the split in the folders' names.
  void splits(const std::string& images, const std::string& labels,
              const std::string& val = "val") const {
    for (const std::string& split : {std::string("train"), val}) {
      const auto in = [&](std::string folder) {
        return folder.replace(folder.find('*'), 1, split);
      };
      sample(in(images) + "/a.jpg", in(labels) + "/a.txt", (split == val ? "1" : "0") + left_half);
    }
  }
};

}  // namespace

TEST_CASE("YOLO: each tool's layout") {
  YoloRoot root;
  const std::string names = "names: [cat, 'dog']\n";
  SUBCASE("Ultralytics', from another machine") {
    root.splits("images/*", "labels/*");
    root.write("data.yaml",
               "\xEF\xBB\xBFpath: C:\\sets\\pets # root\r\ntrain: images/train \r\nval: "
               "images\\val\r\ntest:\r\nnames:\r\n  1: dog\r\n  0: cat\r\n");
  }
  SUBCASE("Roboflow's, beside another set") {
    root.splits("*/images", "*/labels", "valid");
    root.image("../train/images/other.jpg", {1, 4});
    root.write("data.yaml",
               "train: ../train/images\nval: ../valid/images\ntest: ../test/images\nnc: 2\n" +
                   names + "roboflow:\n  names: [x]\n");
  }
  SUBCASE("CVAT's lists") {
    root.splits("images/*", "labels/*");
    root.write("a.txt", "data/images/train/a.jpg\n");
    root.write("b.txt", "./images/val/a.jpg\n");
    root.image("images/train/unlisted.jpg", {1, 4});
    root.write("data.yaml", "path: .\ntrain: a.txt\nval: b.txt\n" + names);
  }
  SUBCASE("folders of any name, in a file of any name") {
    root.sample("june/images/a.jpg", "june/labels/a.txt", "0" + left_half);
    root.sample("july/a.jpg", "july/a.txt", "1" + left_half);
    root.write("pets.yml", "train: [/content/pets/june/images]\nval: july\n" + names);
    root.write("settings.yaml", "epochs: 3\n");
  }
  SUBCASE("a class list and no YAML") {
    root.splits("images/*", "labels/*");
    root.write("classes.txt", "cat\ndog\n");
    root.write("notes.json", R"({"categories": [{"id": 0, "name": "cat"}]})");
  }
  SUBCASE("given folders") {
    root.splits("shots/*", "outlines/*");
    root.write("data.yaml", names);
    root.options.image_dir = "shots";
    root.options.mask_dir = "outlines";
  }
  const CheckReport report = check_dataset(root.options);
  CHECK(report.layout == "YOLO");
  CHECK(report.class_names == Names{"background", "cat", "dog"});
  CHECK(root.names() == Names{"a"});
  CHECK(root.targets() == Targets{1, 1, 0, 0});
  CHECK(root.targets(0, "val") == Targets{2, 2, 0, 0});
  root.check_refused({"no split 'test'"}, {"test"});
}

TEST_CASE("YOLO: the smaller object lies on top, and an image with no file is background") {
  YoloRoot root;
  root.write("data.yaml", "train: images\nval: images\nnc: 2\n");
  root.sample("images/a.jpg", "labels/a.txt",
              "1.0\t0 0  .25 0 .25 1 0 1 \r\n\r\n0 -0.01 0 0.75 0 0.75 1.01 0 1");
  root.sample("images/b.jpg", "labels/b.txt", "");
  root.image("images/c.jpg", {1, 4});
  root.write("labels/lost.txt", "");
  CHECK(root.open().info().class_names == Names{"background", "class_0", "class_1"});
  CHECK(root.targets() == Targets{2, 1, 1, 0});
  for (const Index i : {1, 2}) CHECK(root.targets(i) == Targets(4, 0));
  check_mentions(root.notices(), {"1 image with no label file", "c.jpg", "has no val", "lost.txt"});
  root.check_refused({"no split 'val'"}, {"val"});
}

TEST_CASE("YOLO: a split with no label file is unlabelled if it is test, and else refused") {
  YoloRoot root;
  root.write("data.yaml", "names: [cat]\n");
  root.sample("images/train/a.jpg", "labels/train/a.txt", "0" + left_half);
  for (const std::string split : {"val", "test"}) root.image("images/" + split + "/a.jpg", {1, 4});
  CHECK_FALSE(root.open("test").info().labelled);
  root.check_refused({"labels/val/a.txt", "`mask_dir`"}, {"val"});
}

TEST_CASE("YOLO: a class list picks classes by name, or renames all") {
  YoloRoot root;
  root.splits("images/*", "labels/*");
  root.write("data.yaml", "names: [cat, dog]\n");
  root.options.classes = root.write("own.txt", "dog\nbackground\n");
  CHECK(root.targets() == Targets(4, 1));
  CHECK(root.targets(0, "val") == Targets{0, 0, 1, 1});
  root.write("own.txt", "background\nKatze\nHund\n");
  CHECK(root.targets(0, "val") == Targets{2, 2, 0, 0});
  root.write("own.txt", "Hund\n");
  root.check_refused({"own.txt", "cat, dog"});
}

TEST_CASE("YOLO: faults are refused with their file, line and value") {
  YoloRoot root;
  root.splits("images/*", "labels/*");
  root.check_refused({"YOLO", "data.yaml", "classes.txt"});
  for (const auto& [yaml, part] : std::vector<std::pair<std::string, std::string>>{
           {"nc: 3\nnames: [a, b]", "nc is 3, but names has 2"},
           {"names: {0: a, 2: b}", "'2: b'"},
           {"nc: 70000", "65535"},
           {"\nnames: [a, b]]", "line 2"},
           {"names: " + std::string(65, '['), "limit of 64"},
           {"names: [a]\nkpt_shape: [17, 3]", "poses"}}) {
    root.write("data.yaml", yaml);
    root.check_refused({"data.yaml", part});
  }
  root.write("data.yaml", "names: [a, b]");
  for (const auto& [line, part] :
       std::vector<std::pair<std::string, std::string>>{{"0 0.5 0.5 0.2 0.2", "is a box"},
                                                        {"2" + left_half, "'2'"},
                                                        {"0 0 0 1 0 1 1 0.93", "8 numbers"},
                                                        {"0 0 0 320 0 320 200", "'320'"},
                                                        {"0 0 0 0,5 0 1 1", "'0,5'"},
                                                        {"0 0 0 nan 0 1 1", "'nan'"}}) {
    root.write("labels/train/a.txt", "0" + left_half + line);
    root.check_refused({"train/a.txt", "line 2", part});
  }
}

TEST_CASE("YOLO: a rectangle along the pixels' borders covers just its pixels") {
  Random random(RandomKey(21));
  for (int trial = 0; trial < 200; ++trial) {
    const Size size{random.integer(1, 90), random.integer(1, 90)};
    const Index left = random.integer(0, size.width - 1);
    const Index top = random.integer(0, size.height - 1);
    const PixelBox box{
        top, left, {random.integer(1, size.height - top), random.integer(1, size.width - left)}};
    std::string line = "0";
    for (const auto& [x, y] : {std::pair{left, top},
                               {box.right(), top},
                               {box.right(), box.bottom()},
                               {left, box.bottom()}}) {
      line += detail::text(' ', static_cast<double>(x) / static_cast<double>(size.width), ' ',
                           static_cast<double>(y) / static_cast<double>(size.height));
    }
    const Mask mask = paint(detail::parse_yolo_labels({{1, line}}, 1, size), std::vector{1},
                            detail::Overlap::smaller_wins);
    REQUIRE(box.cut(mask) == Mask(box.size, 1, 1));
    REQUIRE(std::ranges::count(mask.values, 1) == box.size.area());
  }
}
