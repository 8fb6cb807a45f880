#include <doctest/doctest.h>

#include <algorithm>
#include <chrono>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "encoding/data.hpp"
#include "support/data_root.hpp"

using namespace encoding;
using namespace encoding::testing;
using detail::Names;

static_assert(Dataset<Folder> && Dataset<Coco> && Dataset<SegmentationData>);

TEST_CASE("folder: images meet masks by stem, in bytewise order, among clutter") {
  const Names images{"Z.png", "a.JPG", "b.v2.jpeg", "sub/a.png", "weed (2).png", "道路.jpg"};
  const Names stems{"Z", "a", "b.v2", "sub/a", "weed (2)", "道路"};
  for (const std::string ending : {".png", "_mask.png"}) {
    DataRoot root(6);
    for (int i = 0; i < 6; ++i) {
      root.image("images/train/" + images[i], {1, 1});
      root.write("masks/train/" + stems[i] + ending, png_file(pixels({1, 1}, {i})));
    }
    for (const std::string junk : {".DS_Store", "._a.png", "Thumbs.db", "a.json", "__MACOSX/a.png",
                                   ".ipynb_checkpoints/a-checkpoint.png"}) {
      root.write("images/train/" + junk, "junk");
      root.write("masks/train/" + junk, "junk");
    }
    std::filesystem::create_directory_symlink("..", root.options.root / "images/train/sub/loop");
    CHECK(root.names() == stems);
    CHECK(root.notices().empty());
    const Folder data(root.options.root, "train", root.options);
    for (int i = 0; i < 6; ++i) CHECK(data.load(i).mask.values[0] == i);
  }
}

TEST_CASE("folder: files without a partner") {
  DataRoot root(2);
  root.add_row("train/a", {0, 1});
  SUBCASE("an image") {
    root.image("images/train/b.jpg", {1, 2});
    root.check_refused({"images/train/b.jpg", "masks/train/b.png", "`skip_bad`"});
    root.options.skip_bad = true;
    CHECK(root.names() == Names{"a"});
    check_mentions(root.notices(), {"1 problem", "b.jpg"});
  }
  SUBCASE("a second image") {
    root.image("images/train/a.jpg", {1, 2});
    root.check_refused({"images/train/a.jpg", "images/train/a.png"});
  }
  SUBCASE("a mask") {
    root.write("masks/train/b.png", "");
    check_mentions(root.notices(), {"1 mask with no image", "b.png"});
  }
}

TEST_CASE("folder: every bad pair is listed at once, and can be skipped") {
  DataRoot root(2);
  for (const std::string name : {"crc", "cut", "empty", "good", "size"}) {
    root.add("train/" + name, pixels({24, 32}, {0, 1}));
  }
  std::string mask = png_file(pixels({24, 32}, {0, 1}));
  mask[mask.size() - 13] ^= 1;
  root.write("masks/train/crc.png", mask);
  const std::string jpeg = jpeg_file(pixels({3, 4}, {0, 200, 30}));
  root.write("images/train/cut.png", jpeg.substr(0, jpeg.size() - 6));
  root.write("images/train/empty.png", "");
  root.image("images/train/size.png", {48, 64});
  root.check_refused({"4 problems", "masks/train/crc.png", "cut.png: the JPEG is cut off",
                      "empty.png: the file is empty", "images/train/size.png is 64x48",
                      "masks/train/size.png is 32x24", "`skip_bad`"});
  const CheckReport report = check_dataset(root.options);
  REQUIRE(report.problems.size() == 4);
  for (const Problem& problem : report.problems) check_mentions(problem.message, {problem.file});
  root.options.skip_bad = true;
  CHECK(root.names() == Names{"good"});
  check_mentions(root.notices(), {"4 problems"});
  CHECK(check_dataset(root.options).splits[0].pixels_per_class == std::vector<Index>{384, 384});
}

TEST_CASE("folder: a photograph is turned upright unless only its stored size fits") {
  DataRoot root(2);
  root.write("images/train/a.jpg", jpeg_file(pixels({1, 2}, {10, 240}), {.orientation = 6}));
  root.write("masks/train/a.png", png_file(pixels({16, 8}, {0, 1})));
  const Image upright = root.open().load(0).image;
  CHECK(upright.size == Size{16, 8});
  CHECK(*upright.at(15) == 240);
  check_mentions(root.notices(), {"1 image turned", "`exif"});
  root.options.image.exif = Exif::ignore;
  root.check_refused({"16x8", "8x16", "`exif"});

  root.write("masks/train/a.png", png_file(pixels({8, 16}, {0, 1})));
  root.options.image.exif = Exif::automatic;
  CHECK(root.open().load(0).image.size == Size{8, 16});
  check_mentions(root.notices(), {"1 image not turned"});
  root.options.image.exif = Exif::apply;
  root.check_refused({"16x8", "8x16"});
}

TEST_CASE("folder: odd sizes train together, and padding is ignored") {
  DataRoot root(3);
  const std::vector<Size> sizes{{1, 1}, {47, 33}, {200, 630}};
  for (int i = 0; i < 3; ++i) root.add(detail::text("train/", i), Mask(sizes[i], 1, i));
  const SegmentationData data = root.open();
  for (const Pipeline pipeline : {Pipeline::encoding, Pipeline::mmseg}) {
    const auto augment = train_transform(
        {.pipeline = pipeline, .crop = {24, 32}, .base_size = 12, .scale = {{10, 15}}});
    const Batch batch = training_batches(data, augment, {.batch_size = 3}).next().value();
    REQUIRE(batch.shape == Shape{3, 24, 32, 3});
    for (int n = 0; n < 3; ++n) {
      const auto labels = batch.labels.begin() + batch.shape.row(n, 0, 0);
      CHECK(std::set<Index>(labels, labels + 24 * 32) == std::set<Index>{-1, batch.indices[n]});
    }
  }
  for (const Batch& batch : evaluation_batches(data, compose(), {})) {
    CHECK(batch.shape.size() == sizes[batch.step]);
  }
}

TEST_CASE("folder: a wrong root or a missing split shows what is wanted and what is there") {
  DataRoot root(2);
  root.add_row("train/a", {0, 1});
  root.check_refused({"no split 'val'", "`no_val`", "`val_fraction"}, {"train", "val"});
  CHECK(check_dataset(root.options).problems.empty());
  check_mentions(check_dataset(root.options).notices.at(0), {"`no_val`"});
  std::filesystem::create_directories(root.options.root / "images/val");
  root.check_refused({"empty split", "images/val", "masks/{train,val}", "`no_val`"}, {"val"});
  const auto own = root.options.root;
  root.options.root = own.parent_path();
  root.check_refused({"wanted: images/{train,val}", "my データ/{classes.txt, images, masks}"});
  root.options.root = own / "images";
  root.check_refused({"wanted: images/{train,val}", "train/{a.png}"});
  root.options.root = own / "absent";
  root.check_refused({"absent", "no such folder"});
  CHECK(check_dataset(root.options).problems.size() == 1);
  root.options.dataset = "cocoa";
  root.check_refused({"cocoa", "pascal_voc"});
}

TEST_CASE("folder: mmsegmentation's split files, however they were saved") {
  DataRoot root;
  for (const std::string name : {"b", "cafe\xCC\x81", "unlisted"}) {
    root.image("images/" + name + ".jpg", {1, 2});
    root.write("labels/" + name + ".png", png_file(pixels({1, 2}, {0, 1})));
  }
  root.write("classes.txt", "\xEF\xBB\xBFroad \r\n\r\n  forêt\t\r\n \r\n");
  for (const std::string list : {"café\nb\n",
                                 "\xEF\xBB\xBF"
                                 "café \r\n\r\nb",
                                 "caf\xE9\rb.jpg\r", "images\\café.jpg\n./b\nb\n"}) {
    root.write("splits/train.txt", list);
    CHECK(root.names() == Names{"café", "b"});
  }
  CHECK(root.open().info().class_names == Names{"road", "forêt"});
  root.write("splits/train.txt", "b\r\n\r\nother/b\r\n");
  root.check_refused({"train.txt, line 3", "other/b"});
}

TEST_CASE("folder: other layouts") {
  DataRoot root(2);
  const std::string mask = png_file(pixels({1, 2}, {1, 0}));
  SUBCASE("splits first") {
    root.image("Valid/img/a.png", {1, 2});
    root.write("Valid/Masks/a.png", mask);
  }
  SUBCASE("Roboflow's masks beside the images") {
    std::filesystem::remove(root.options.root / "classes.txt");
    root.write("valid/_classes.csv", "Pixel Value, Class\n0, c0\n1, c1\n");
    root.image("valid/a.jpg", {1, 2});
    root.write("valid/a_mask.png", mask);
  }
  SUBCASE("PASCAL VOC's, whose Annotations hold no masks") {
    root.image("JPEGImages/a.jpg", {1, 2});
    root.write("Annotations/a.xml", "");
    root.write("SegmentationClass/a.png", mask);
    root.write("ImageSets/Segmentation/val.txt", "/JPEGImages/a.jpg /SegmentationClass/a.png");
  }
  SUBCASE("folders side by side") {
    root.image("val_images/a.png", {1, 2});
    root.write("val_masks/a.png", mask);
  }
  SUBCASE("colours that a table names") {
    std::filesystem::remove(root.options.root / "classes.txt");
    root.write("class_dict.csv", "name,r,g,b\n\"c0\", 0, 9, 0\nc1;200;0;0;\n");
    root.image("val/a.png", {1, 2});
    root.write("val_labels/a_L.png", png_file(pixels({1, 2}, {200, 0, 0, 0, 9, 0}, 3)));
  }
  SUBCASE("a class list in one row") {
    root.write("classes.txt", "c0, c1,\n");
    root.add_row("val/a", {1, 0});
  }
  SUBCASE("a numbered class list") {
    root.write("classes.txt", "0: c0\n1: c1\n");
    root.image("images/val/a.png", {1, 2});
    root.write("masks/val/mask_a.png", mask);
  }
  SUBCASE("named folders and suffixes") {
    root.image("left/val/a_left.png", {1, 2});
    root.write("gt/val/a_ids.png", mask);
    root.write("gt/val/a_color.png", "");
    root.options.image_dir = "left";
    root.options.mask_dir = "gt/";
    root.options.image_suffix = "_left.png";
    root.options.mask_suffix = "_ids";
  }
  CHECK(root.names("val") == Names{"a"});
  CHECK(root.targets(0, "val") == Targets{1, 0});
  CHECK(root.open("val").info().class_names == Names{"c0", "c1"});
}

TEST_CASE("folder: only an affix that speaks of labels stands in for another") {
  const auto with = [](const std::string& image, const std::string& mask) {
    DataRoot root(2);
    for (int i = 0; i < 2; ++i) {
      const auto named = [&](std::string pattern) {
        return pattern.replace(pattern.find('*'), 1, std::to_string(i)) + ".png";
      };
      root.image("images/" + named(image), {1, 1});
      root.write("masks/" + named(mask), png_file(pixels({1, 1}, {i})));
    }
    return check_dataset(root.options).problems.empty() && root.targets(1) == Targets{1};
  };
  CHECK(with("img_*", "mask_*"));
  CHECK(with("*_sat", "*_GT"));
  CHECK(with("a*", "a*.jpg"));
  CHECK_FALSE(with("left_*", "right_*"));
  CHECK_FALSE(with("*_left", "*_length"));
}

TEST_CASE("folder: a list's second column must name the image's own mask") {
  DataRoot root(2);
  for (const std::string name : {"a 1", "b"}) root.add_row(name, {0, 1});
  root.write("train.txt", "images/b.png,masks/b.png\nimages/a 1.png masks/a 1.png\n");
  CHECK(root.names() == Names{"b", "a 1"});
  root.write("train.txt", "images/b.png masks/a 1.png\n");
  root.check_refused({"train.txt, line 1"});
}

TEST_CASE("folder: what would spoil a run without stopping it is a notice") {
  DataRoot root(3);
  root.add_row("a", {0, 1}, {.palette = {{}, {255, 0, 0}}});
  root.add_row("b", {1, 1}, {.palette = {{}, {0, 255, 0}}});
  root.write("images/b.png", png_file(pixels({1, 2}, {4095}), {.bits = 16}));
  root.write("train.txt", "a\nb\n");
  root.write("val.txt", "b\n");
  const CheckReport report = check_dataset(root.options);
  CHECK(report.problems.empty());
  check_mentions(detail::listed(report.notices),
                 {"train and val share 1 image", "val: the only class that occurs is c1",
                  "index 1 is 255,0,0", "but 0,255,0", "1 image of over 8 bits nearly black"});
}

TEST_CASE("folder: five bands need `channels`, and then reach the batch") {
  DataRoot root(2);
  root.write("images/a.tif", tiff_file({1, 1}, 5, {"\1\2\3\4\xFF"}));
  root.write("masks/a.png", png_file(pixels({1, 1}, {1})));
  root.check_refused({"a.tif", "`channels = 5`"});
  root.options.image.channels = 5;
  const SegmentationData data = root.open();
  const LoaderOptions options{.normalization = Normalization::imagenet(data.info().channels)};
  const Batch batch = evaluation_batches(data, compose(), options).next().value();
  REQUIRE(batch.shape == Shape{1, 1, 1, 5});
  CHECK(batch.images[4] == doctest::Approx((1 - 0.449) / 0.226));
}

TEST_CASE("folder: one folder is divided by name") {
  DataRoot root(2);
  for (int i = 0; i < 10; ++i) root.add_row(std::to_string(i), {0, 1});
  CHECK(root.open().size() == 10);
  root.options.val_fraction = 0.3;
  Names all = root.names("val");
  CHECK_FALSE(all.empty());
  detail::append(all, root.names());
  std::ranges::sort(all);
  CHECK(all == Names{"0", "1", "2", "3", "4", "5", "6", "7", "8", "9"});
  root.write("val.txt", "1");
  root.check_refused({"has a val split", "`val_fraction"});
}

TEST_CASE("folder: a test split needs no masks") {
  DataRoot root(2);
  root.add_row("train/a", {0, 1});
  root.image("images/test/a.png", {1, 2});
  CHECK_FALSE(root.open("test").info().labelled);
  CHECK(root.targets(0, "test") == Targets{ignored, ignored});
}

TEST_CASE("folder: the fingerprint follows the data and not its place") {
  DataRoot one(3);
  DataRoot other(3);
  for (const DataRoot* root : {&one, &other}) root->add_row("train/a", {0, 1});
  other.options.check = false;
  CHECK(one.open().info().fingerprint == other.open().info().fingerprint);
  other.options.ignore_index = 1;
  CHECK(one.open().info().fingerprint != other.open().info().fingerprint);
  const std::string before = one.open().info().fingerprint;
  one.add_row("train/b", {0, 1});
  CHECK(one.open().info().fingerprint != before);
}

TEST_CASE("check: the cache spares reading, sees changes and survives damage") {
  DataRoot root(2);
  root.add_row("train/a", {0, 1, 1, 255});
  std::this_thread::sleep_for(std::chrono::milliseconds(30));  // Fresher files are not cached.
  const auto counts = [&] { return check_dataset(root.options).splits.at(0).pixels_per_class; };
  CHECK(counts() == std::vector<Index>{1, 2});

  int reads = 0;
  const auto draw = [&](Size size) { return ++reads, Mask(size); };
  const std::string image = root.options.root / "images/train/a.png";
  for (int pass = 0; pass < 2; ++pass) {
    const auto facts =
        detail::read_sample_facts({{"a", image, image, draw}}, {}, "own", root.options, 9);
    CHECK(facts.at(0).counts.at(0).pixels == 4);
  }
  CHECK(reads == 1);

  for (const auto& file : std::filesystem::directory_iterator(root.options.cache_dir)) {
    std::string bytes = content_of(file);
    bytes[bytes.size() - 40] ^= 4;
    put(file, bytes);
  }
  CHECK(counts() == std::vector<Index>{1, 2});
  root.add_row("train/a", {1, 0, 0, 255});
  CHECK(counts() == std::vector<Index>{2, 1});
  root.options.cache_dir = root.write("a file", "") / "cache";
  CHECK(counts() == std::vector<Index>{2, 1});
}

TEST_CASE("overlay: the image, then its classes' colours") {
  const Sample sample{Image({1, 1}, 3, 30), Mask({1, 1}, 1, 1)};
  CHECK(side_by_side(sample, detail::plain_classes({"a", "b"})).values ==
        std::vector<std::uint8_t>{30, 30, 30, 180, 10, 10});
}
