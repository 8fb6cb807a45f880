#include <doctest/doctest.h>

#include <string>

#include "support/data_root.hpp"

using namespace encoding;
using namespace encoding::testing;
using detail::Names;

TEST_CASE("PASCAL VOC: from its own folder or either parent") {
  DataRoot root;
  root.options.dataset = "pascal_voc";
  root.check_refused({"VOCdevkit/VOC2012", "ImageSets/Segmentation"});
  const std::string voc = "VOCdevkit/VOC2012/";
  for (const std::string split : {"train", "val", "test"}) {
    root.image(voc + "JPEGImages/" + split + ".jpg", {1, 3});
    root.write(voc + "ImageSets/Segmentation/" + split + ".txt", split);
    if (split == "test") continue;
    root.write(voc + "SegmentationClass/" + split + ".png",
               png_file(pixels({1, 3}, {0, 20, 255}), {.palette = voc_palette()}));
  }
  for (const std::string deeper : {"", "VOCdevkit", "VOC2012"}) {
    root.options.root /= deeper;
    CHECK(root.targets() == Targets{0, 20, ignored});
  }
  CHECK(root.names("trainval") == Names{"train", "val"});
  CHECK_FALSE(root.open("test").info().labelled);
  const DatasetInfo info = root.open().info();
  CHECK(info.class_names.at(15) == "person");
  CHECK(info.palette.at(15) == Color{192, 128, 128});
  CHECK(info.palette.at(255) == Color{224, 224, 192});
}

TEST_CASE("SBD: MAT files, and a trainval that the archive lacks") {
  DataRoot root;
  root.options.dataset = "pascal_aug";
  const Mask mask = pixels({2, 3}, {0, 1, 2, 3, 4, 20});
  for (const auto& [split, name] :
       {std::pair<std::string, std::string>{"train", "z"}, {"val", "a"}}) {
    root.image("benchmark_RELEASE/dataset/img/" + name + ".jpg", mask.size);
    root.write("benchmark_RELEASE/dataset/cls/" + name + ".mat", mat_file(mask, true));
    root.write("benchmark_RELEASE/dataset/" + split + ".txt", name);
  }
  CHECK(root.names("trainval") == Names{"z", "a"});
  CHECK(root.targets() == mask.values);
}

TEST_CASE("PASCAL Context: both releases") {
  DataRoot root;
  root.options.dataset = "pcontext";
  root.image("VOC2010/JPEGImages/a.jpg", {1, 4});
  root.write("VOC2010/trainval/a.mat", mat_file(pixels({1, 4}, {2, 458, 3, 0}), false));
  root.write("VOC2010/ImageSets/Main/train.txt", "a");
  CHECK(root.targets() == Targets{0, 58, ignored, ignored});
  CHECK(root.open().info().prediction_ids.at(58) == 59);

  const auto write_json = [&](const std::string& id) {
    root.write("VOC2010/trainval_merged.json", R"({"images": [
      {"image_id": 1, "file_name": "a.jpg", "height": 1, "width": 4, "phase": "val"}],
      "annos_segmentation": [
      {"image_id": 1, "category_id": 9, "segmentation": {"size": [1, 4], "counts": "031"},
       "parts": [{"part_id": 1, "segmentation": {"size": [1, 4], "counts": "04"}}]},
      {"image_id": 1, "segmentation": {"size": [1, 4], "counts": "112"}, "category_id": )" +
                                                   id + "}]}");
  };
  write_json("18");
  CHECK(root.targets(0, "val") == Targets{1, 2, 1, ignored});
  write_json("17");
  root.check_refused({"trainval_merged.json", "holds 17"}, {"val"});
}

TEST_CASE("ADE20K: ids count from 1") {
  DataRoot root;
  root.options.dataset = "ade20k";
  root.image("ADEChallengeData2016/images/validation/a.jpg", {1, 3});
  root.write("ADEChallengeData2016/annotations/validation/a.png",
             png_file(pixels({1, 3}, {0, 1, 150})));
  CHECK(root.targets(0, "val") == Targets{ignored, 0, 149});
  root.check_refused({"no split 'train'", "`train_split`"});
  root.options.root /= "ADEChallengeData2016";
  const DatasetInfo info = root.open("val").info();
  CHECK(info.class_names.size() == 150);
  CHECK(info.prediction_ids.at(149) == 150);
  CHECK(info.palette.at(0) == Color{});
  CHECK(info.palette.at(150) == Color{0x5C, 0, 0xFF});
}

TEST_CASE("Cityscapes: label ids") {
  DataRoot root;
  root.options.dataset = "citys";
  const std::string mask = "citys/gtFine/train/ulm/ulm_0_gtFine_labelIds.png";
  root.image("citys/leftImg8bit/train/ulm/ulm_0_leftImg8bit.png", {1, 4});
  root.write("citys/gtFine/train/ulm/ulm_0_gtFine_color.png", "");
  root.check_refused({mask});
  root.write(mask, png_file(pixels({1, 4}, {7, 33, 9, 0})));
  CHECK(root.targets() == Targets{0, 18, ignored, ignored});
  const DatasetInfo info = root.open().info();
  CHECK(info.prediction_ids.at(13) == 26);
  CHECK(info.palette.at(26) == Color{0, 0, 142});
  root.write(mask, png_file(pixels({1, 4}, {7, 34})));
  root.check_refused({mask, "holds 34"});
}
