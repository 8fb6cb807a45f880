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
