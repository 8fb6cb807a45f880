#include <doctest/doctest.h>

#include <numeric>
#include <string>
#include <vector>

#include "encoding/io/outputs.hpp"
#include "support/data_root.hpp"

using namespace encoding;
using namespace encoding::testing;
using detail::Names;

TEST_CASE("layout: two folders that could be the masks") {
  DataRoot root(2);
  const auto put_masks = [&](const std::string& folder, const std::string& ending, int first) {
    for (const std::string name : {"21", "22"})
      root.write(folder + "/" + name + ending, png_file(pixels({8, 8}, {first, 1 - first})));
  };
  for (const std::string name : {"21", "22"})
    root.image("training/images/" + name + "_training.png", {8, 8});
  SUBCASE("are refused") {
    put_masks("training/mask", "_training_mask.png", 0);
    put_masks("training/1st_manual", "_manual1.png", 1);
    root.check_refused({"training/mask", "training/1st_manual", "`mask_dir"});
    root.options.mask_dir = "mask";
    CHECK(root.targets()[0] == 0);
  }
  SUBCASE("unless one makes a documented layout") {
    put_masks("training/masks", "_training.png", 0);
    put_masks("training/old", "_training.png", 1);
    CHECK(root.targets()[0] == 0);
    check_mentions(root.notices(), {"training/old", "`mask_dir"});
  }
  SUBCASE("or the other holds no masks") {
    put_masks("training/gt", "_training.png", 0);
    std::vector<int> depths(64);
    std::iota(depths.begin(), depths.end(), 0);
    for (const std::string name : {"21", "22"})
      root.write("training/depth/" + name + "_training.png", png_file(pixels({8, 8}, depths)));
    CHECK(root.notices().empty());
  }
}

TEST_CASE("layout: a labelled file that no split has is named") {
  DataRoot root(2);
  const std::string mask = png_file(pixels({1, 2}, {0, 1}));
  const auto add_pair = [&](const std::string& image, const std::string& labels) {
    root.image(image, {1, 2});
    root.write(labels, mask);
  };
  SUBCASE("beside the splits") {
    for (const char* name : {"train/a", "test/a", "left"}) root.add_row(name, {0, 1});
  }
  SUBCASE("in no list") {
    for (const char* name : {"a", "left"}) root.add_row(name, {0, 1});
    root.write("splits/train.txt", "a\n");
  }
  SUBCASE("in a further split") {
    add_pair("train/images/a.png", "train/masks/a.png");
    add_pair("june/images/left.png", "june/masks/left.png");
  }
  SUBCASE("in further folders side by side") {
    add_pair("train_images/a.png", "train_masks/a.png");
    add_pair("june_images/left.png", "june_masks/left.png");
  }
  SUBCASE("with its mask beside it") {
    add_pair("train/a.png", "train/a_mask.png");
    add_pair("left.png", "left_mask.png");
  }
  CHECK(root.names() == Names{"a"});
  check_mentions(root.notices(), {"left out 1 labelled file", "left.png"});
}

TEST_CASE("layout: a command's own outputs among the images are no samples") {
  const DataRoot root(2);
  root.image("a.png", {1, 2});
  root.write("a_mask.png", png_file(pixels({1, 2}, {0, 1})));
  Outputs({.kind = "drawings"}).write(root.options.root / "preview/a.png", [](const auto& draft) {
    write_png(draft, Image({1, 4}, 3));
  });
  CHECK(root.names() == Names{"a"});
  root.image("preview/b.png", {1, 2});
  root.check_refused({"1 problem", "preview/b.png"});
}

TEST_CASE("layout: the check says what it chose, and the set knows its own files") {
  const DataRoot root(2);
  root.add("train/a", pixels({2, 4}, {0, 1}));
  root.add("train/b", pixels({9, 3}, {0, 1}));
  root.add("train/deep/c", pixels({5, 6}, {0, 1}));
  const CheckReport report = check_dataset(root.options);
  const std::filesystem::path& top = root.options.root;
  CHECK(report.layout == "plain");
  CHECK(report.splits[0].images_from == top / "images/train");
  CHECK(report.splits[0].labels_from == top / "masks/train");
  CHECK(report.splits[0].sizes.smallest == Size{2, 4});
  CHECK(report.splits[0].sizes.largest == Size{9, 3});
  DataOptions unchecked = root.options;
  unchecked.check = false;
  for (const DataOptions& options : {root.options, unchecked}) {
    const DatasetInfo info = open_dataset(options, "train").info();
    CHECK(info.median_size == Size{5, 6});
    CHECK(info.paths == std::vector{top / "classes.txt", top / "images", top / "masks"});
  }
}

TEST_CASE("layout: with skip_bad, the next sample stands in for one that vanishes") {
  DataRoot root(2);
  for (const char* name : {"train/a", "train/b", "val/a", "val/b"}) root.add_row(name, {0, 1});
  Names told;
  root.options.skipped = [&](const std::string& notice) { told.push_back(notice); };
  const SegmentationData strict = root.open();
  root.options.skip_bad = true;
  const std::vector<SegmentationData> splits = open_datasets(root.options, {"train", "val"});
  for (const char* name : {"images/train/a.png", "images/val/a.png"})
    std::filesystem::remove(root.options.root / name);
  for (int pass = 0; pass < 2; ++pass) CHECK(splits[0].load(0).name == "b");
  REQUIRE(told.size() == 1);
  check_mentions(told[0], {"train/a.png"});
  check_mentions(refusal([&] { return strict.load(0); }), {"train/a.png"});
  check_mentions(refusal([&] { return splits[1].load(0); }), {"val/a.png"});
}

TEST_CASE("layout: splits whose file names end differently") {
  DataRoot root(2);
  const auto add = [&](const std::string& image, const std::string& mask, int label) {
    root.image(image, {1, 1});
    root.write(mask, png_file(pixels({1, 1}, {label})));
  };
  SUBCASE("in the split's name") {
    for (const std::string id : {"21", "22"}) {
      add("training/images/" + id + "_training.png", "training/1st/" + id + "_manual1.png", 0);
      add("test/images/" + id + "_test.png", "test/1st/" + id + "_manual1.png", 1);
    }
    root.options.mask_dir = "1st";
    SUBCASE("with no suffix given") {}
    SUBCASE("with the masks'") { root.options.mask_suffix = "_manual1"; }
    SUBCASE("with train's") { root.options.image_suffix = "_training.png"; }
  }
  SUBCASE("in endings that are listed") {
    for (const std::string id : {"21", "22"}) {
      add("images/train/" + id + "_left.png", "masks/train/" + id + "_a.png", 0);
      add("images/test/" + id + "_rgb.png", "masks/test/" + id + "_b.png", 1);
    }
    root.options.image_suffix = "_left, _rgb.png";
    root.options.mask_suffix = "_a,_b";
  }
  CHECK(root.names().size() == 2);
  CHECK(root.targets(1) == Targets{0});
  CHECK(root.targets(1, "test") == Targets{1});
}

TEST_CASE("layout: `image_dir` and `mask_dir` are any paths under the root") {
  struct Case {
    const char* images;  // With * for the split.
    const char* masks;
    const char* image_dir;
    const char* mask_dir;
  };
  for (const Case& one :
       std::vector<Case>{{"raw/rgb/*", "truth/v2/*", "raw/rgb", "./truth/v2/"},
                         {"*/rgb", "*/v2/ids", "rgb", "v2/ids"},
                         {"*/rgb", "*/ids", "train/rgb", "train/ids"},
                         {"*/rgb", "*/ids", "valid/rgb", "ids"},
                         {"*/images", "truth/*", "", "truth/train"},
                         {"a/rgb/*", "b/ids/*", "a/rgb/train", "b/ids/train"},
                         {"Set_*_Data", "Set_*_GT", "Set_train_Data", "Set_train_GT"},
                         {"*", "*/ids", "train", "train/ids"},
                         {"a/rgb/*", "a/masks/*", "a/rgb", ""},
                         {"a/*/rgb", "a/*/masks", "a/train/rgb", ""},
                         {"images/*", "all", "", "all"}}) {
    CAPTURE(std::string(one.images));
    CAPTURE(std::string(one.mask_dir));
    DataRoot root(2);
    for (const std::string split : {"train", "valid"}) {
      const auto file = [&](std::string folder) {
        if (const auto star = folder.find('*'); star != std::string::npos)
          folder.replace(star, 1, split);
        return folder + "/" + split.front() + ".png";
      };
      root.image(file(one.images), {1, 1});
      root.write(file(one.masks), png_file(pixels({1, 1}, {int{split == "valid"}})));
    }
    root.options.image_dir = one.image_dir;
    root.options.mask_dir = one.mask_dir;
    CHECK(root.names() == Names{"t"});
    CHECK(root.names("val") == Names{"v"});
    CHECK(root.targets() == Targets{0});
    CHECK(root.targets(0, "val") == Targets{1});
  }
}

TEST_CASE("layout: given folders of a set with no split") {
  DataRoot root(2);
  const auto add = [&](const std::string& image, const std::string& mask) {
    root.image(image, {1, 2});
    root.write(mask, png_file(pixels({1, 2}, {1, 0})));
  };
  SUBCASE("in full, beside a folder named train") {
    add("x/rgb/a.png", "y/ids/a.png");
    root.image("train/other.png", {1, 2});
    root.options.image_dir = root.options.root / "x/rgb";
    root.options.mask_dir = root.options.root / "y/ids/";
  }
  SUBCASE("the masks within the images") {
    add("a.png", "ids/a.png");
    root.options.image_dir = ".";
    root.options.mask_dir = "ids";
  }
  SUBCASE("one folder for both") {
    add("x/a.png", "x/a_mask.png");
    root.options.image_dir = root.options.mask_dir = "x";
  }
  SUBCASE("which lists divide") {
    for (const std::string name : {"a", "b"})
      add("train_x/" + name + ".png", "train_y/" + name + ".png");
    root.write("train.txt", "a\n");
    root.write("val.txt", "b\n");
    root.options.image_dir = "train_x";
    root.options.mask_dir = "train_y";
    CHECK(root.names("val") == Names{"b"});
  }
  CHECK(root.names() == Names{"a"});
  CHECK(root.targets() == Targets{1, 0});
  root.options.mask_dir = "absent";
  root.check_refused({"`mask_dir` is absent", "no such folder"});
}
