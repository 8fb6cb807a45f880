#include <doctest/doctest.h>

#include <cmath>
#include <fstream>
#include <numeric>
#include <set>
#include <string>
#include <vector>

#include "encoding/data/classification/dataset.hpp"
#include "encoding/data/classification/loader.hpp"
#include "encoding/io/png.hpp"
#include "encoding/train/top_scores.hpp"
#include "support/refusals.hpp"
#include "support/scratch.hpp"

namespace encoding::testing {
namespace {

using NameList = std::vector<std::string>;

class ClassFolders : public Scratch {
 public:
  explicit ClassFolders(const NameList& images) {
    for (std::uint8_t level = 0; const std::string& name : images) {
      write_png(path() / name, Image({9, 12}, 3, level += 10));
    }
  }
  void put(const std::string& name, const std::string& bytes) const {
    create_directories((path() / name).parent_path());
    std::ofstream(path() / name, std::ios::binary) << bytes;
  }
  [[nodiscard]] std::vector<ClassificationData> open(DataOptions options = {}) const {
    options.root = path();
    options.cache_dir = path() / ".cache";
    return open_classification_data(options, {"train", "val"});
  }
};

TEST_CASE("class folders are labelled in sorted order, and val goes by train's names") {
  const ClassFolders data({"train/dog/1.png", "train/cat/deep/1.PNG", "train/ant/1.png",
                           "train/.hidden/1.png", "Valid/dog/2.png"});
  data.put("train/cat/Thumbs.db", "x");
  const auto splits = data.open();
  CHECK(splits[0].class_names() == NameList{"ant", "cat", "dog"});
  CHECK(splits[0].labels() == std::vector<std::int32_t>{0, 1, 2});
  CHECK(splits[0].load(2).image == Image({9, 12}, 3, 10));
  CHECK(splits[1].labels() == std::vector<std::int32_t>{2});
  check_mentions(splits[0].notices().at(0), {"cat/Thumbs.db"});
  check_mentions(splits[1].notices().at(0), {"ant, cat"});
  CHECK(data.open({.recorded_classes = {"dog", "cat", "ant"}})[1].labels().at(0) == 0);
}

TEST_CASE("a class is the same however a system spelled its folder") {
  const ClassFolders data({"train/cafe\xCC\x81/1.png", "train/caff/1.png", "train/caff /2.png",
                           "val/caf\xC3\xA9/1.png", "val/caf\xE9/2.png"});
  const auto splits = data.open();
  CHECK(splits[0].class_names() == NameList{"caff", "caf\xC3\xA9"});
  CHECK(splits[0].labels() == std::vector<std::int32_t>{1, 0, 0});
  CHECK(splits[1].labels() == std::vector<std::int32_t>{1, 1});
}

TEST_CASE("all that is wrong with class folders is named at once, and can be skipped") {
  const ClassFolders data(
      {"train/cat/1.png", "train/dog/1.png", "train/loose.png", "val/cat/1.png", "val/Dog/1.png"});
  create_directories(data / "train/emu");
  data.put("train/dog/2.jpg", "<html>");
  check_mentions(refusal([&] { return data.open(); }), {"4 problems", "loose.png", "'emu'", "2.jpg",
                                                        "'Dog'", "spelled 'dog'", "`skip_bad`"});
  const auto splits = data.open({.skip_bad = true});
  CHECK(splits[0].class_names() == NameList{"cat", "dog"});
  CHECK(splits[0].size() == 2);
  CHECK(splits[1].size() == 1);
  check_mentions(refusal([] { return ClassFolders({"train/a/1.png"}).open(); }),
                 {"no split 'val'", "`val_fraction"});
  check_mentions(refusal([] { return ClassFolders({"train/1.png"}).open(); }),
                 {"folder for each class", "if train is a class"});
}

TEST_CASE("a validation part goes by name, and leaves each class an image") {
  const ClassFolders data(
      {"a/1.png", "a/2.png", "a/3.png", "a/4.png", "b/1.png", "b/2.png", "c/1.png"});
  const auto splits = data.open({.val_fraction = 0.5});
  CHECK(std::set(splits[0].labels().begin(), splits[0].labels().end()).size() == 3);
  CHECK(data.open({.recorded = DataRecord{.val_fraction = 0.5}})[1].fingerprint() ==
        splits[1].fingerprint());
  CHECK(data.open({.val_fraction = 1e-9})[1].size() == 2);  // One name is in two classes.
  CHECK(data.open({.recorded = DataRecord{.rules = 1, .val_fraction = 0.5}})[1].labels() ==
        std::vector<std::int32_t>{0, 0, 1});
  std::set<std::string> names;
  for (const ClassificationData& split : splits) {
    for (Index i = 0; i < split.size(); ++i) CHECK(names.insert(split.load(i).name).second);
  }
  CHECK(names.size() == 7);
}

TEST_CASE("a folder of runs is no class, and images in no split are named") {
  const ClassFolders flat({"a/1.png", "a/2.png", "b/1.png", "b/2.png"});
  flat.put("runs/folder/resnet18/default/log.jsonl", "");
  const ClassificationData train = flat.open({.val_fraction = 0.5})[0];
  CHECK(train.class_names() == NameList{"a", "b"});
  CHECK(train.info().paths == std::vector{flat / "a", flat / "b"});

  const ClassFolders split({"train/a/1.png", "train/b/1.png", "val/a/1.png", "june/a/1.png"});
  std::filesystem::copy(split / "train/b", split / "val/b");
  check_mentions(detail::listed(split.open()[0].notices()),
                 {"left out", "june", "share 1 image", "val/b/1.png"});
}

TEST_CASE("MINC-2500 goes by its lists, however they were saved") {
  const ClassFolders data({"minc-2500/images/wood/1.png", "minc-2500/images/brick/1.png",
                           "minc-2500/images/wood/2.png"});
  data.put("minc-2500/labels/train1.txt",
           "\xEF\xBB\xBFimages/wood/1.png \r\n\r\nimages\\brick\\1.png");
  data.put("minc-2500/labels/test1.txt", "# test\n\"images/wood/2.png\",\n");
  const auto splits = data.open({.dataset = "minc"});
  CHECK(splits[0].labels() == std::vector<std::int32_t>{1, 0});
  CHECK(splits[1].load(0).image.values[0] == 30);
  data.put("minc-2500/labels/test1.txt", "images/wood/3.png\nimages/sky/1.png\n");
  check_mentions(refusal([&] { return data.open({.dataset = "minc"}); }), {"3.png", "test1.txt:2"});
}

TEST_CASE("CIFAR-10's planes become pixels") {
  const ClassFolders data({});
  std::string record = std::string(1025, '\3') + std::string(1024, '\5') + std::string(1024, '\7');
  record[1 + 32 + 2] = '\11';
  for (const char* name : {"1", "2", "3", "4", "5"}) {
    data.put(detail::text("cifar-10-batches-bin/data_batch_", name, ".bin"), record + record);
  }
  data.put("cifar-10-batches-bin/test_batch.bin", record);
  const auto splits = data.open({.dataset = "cifar10"});
  CHECK(splits[0].size() == 10);
  const LabelledImage last = splits[0].load(9);
  CHECK(splits[0].class_names().at(last.label) == "cat");
  CHECK(std::vector<int>(last.image.at(1, 2), last.image.at(1, 4)) ==
        std::vector{9, 5, 7, 3, 5, 7});
  data.put("cifar-10-batches-bin/test_batch.bin", record.substr(1));
  check_mentions(refusal([&] { return data.open({.dataset = "cifar10"}); }),
                 {"test_batch.bin", "3072"});
}

TEST_CASE("random crops keep to their areas and shapes, and fit any image") {
  Random random{RandomKey(1)};
  const Size size{375, 500};
  for (const bool eca : {false, true}) {
    double least = 1;
    double most = 0;
    for (int i = 0; i < 500; ++i) {
      const Size box = (eca ? detail::eca_random_window(size, 224, random)
                            : detail::random_resized_window(size, random))
                           .size;
      const double ratio = static_cast<double>(box.width) / static_cast<double>(box.height);
      CHECK(std::abs(std::log(ratio)) < std::log(4.0 / 3) + 0.01);
      least = min_of(least, static_cast<double>(box.area()) / 187'500);
      most = max_of(most, static_cast<double>(box.area()) / 187'500);
    }
    CHECK(std::abs(least - (eca ? 0.1 : 0.08)) < 0.005);
    CHECK(most > 0.9);
  }
  const PixelBox centre = detail::eca_center_window(size, 224);
  CHECK(std::vector{centre.top, centre.left, centre.size.height, centre.size.width} ==
        std::vector<Index>{23, 86, 328, 328});

  using Style = Framing::Style;
  for (const Style style : {Style::resize, Style::eca, Style::shift}) {
    const ClassAugmentation changes{RandAugment{.draws = 8}, {style, 8, 9}};
    for (const Size odd : {Size{1, 1}, Size{1, 90}, Size{70, 2}, Size{50, 45}}) {
      for (Index i = 0; i < 12; ++i) {
        const Image image(odd, 1 + i % 4, 99);
        CHECK(changes(image, random).image.size == Size{8, 8});
        CHECK(central_view(image, changes.framing) == Image({8, 8}, image.channels, 99));
      }
    }
  }
}

TEST_CASE("RandAugment's operations at magnitude 12") {
  using Operation = RandAugment::Operation;
  const auto changed = [](Operation operation) {
    Image image({1, 4});
    image.values = {50, 102, 103, 250};
    Random random{RandomKey(1)};
    RandAugment{}.apply(operation, image, random);
    return std::vector<int>(image.values.begin(), image.values.end());
  };
  CHECK(changed(Operation::auto_contrast) == std::vector{0, 66, 67, 255});
  CHECK(changed(Operation::invert) == std::vector{205, 153, 152, 5});
  CHECK(changed(Operation::posterize) == std::vector{0, 0, 0, 128});
  CHECK(changed(Operation::solarize) == std::vector{50, 102, 152, 5});
  CHECK(changed(Operation::solarize_add) == std::vector{94, 109, 108, 0});
  CHECK(changed(Operation::contrast) == std::vector{63, 106, 107, 227});
  CHECK(changed(Operation::translate_x) == std::vector{0, 0, 0, 0});
}

TEST_CASE("a transposed image swaps rows with columns") {
  Image image({2, 3});
  image.values = {1, 2, 3, 4, 5, 6};
  const Image transposed = detail::transposed_image(image);
  CHECK(transposed.size == Size{3, 2});
  CHECK(transposed.values == std::vector<std::uint8_t>{1, 4, 2, 5, 3, 6});
}

TEST_CASE("mixup mixes images and smoothed targets alike, in shares from Beta") {
  Random random{RandomKey(1)};
  double squares = 0;
  for (int i = 0; i < 4000; ++i) squares += std::pow(detail::beta_draw(0.2, random) - 0.5, 2);
  CHECK(std::abs(squares / 4000 - 1 / (4 * 1.4)) < 0.005);

  ClassBatch batch{{5, 1, 1, 1}, {0, 1, 2, 3, 4}, {0, 1, 2, 3, 4}};
  set_targets(batch, 5, {.label_smoothing = 0.1F, .mixup = 5}, random);
  CHECK(batch.images != std::vector<float>{0, 1, 2, 3, 4});
  CHECK(std::reduce(batch.images.begin(), batch.images.end()) == doctest::Approx(10));
  for (Index n = 0; n < 5; ++n) {
    double expected = 0;
    for (int c = 0; c < 5; ++c) expected += c * (batch.targets[5 * n + c] - 0.02) / 0.9;
    CHECK(batch.images[n] == doctest::Approx(expected));
  }
}

TEST_CASE("a global batch of crops is the same on any number of ranks") {
  const ClassFolders data(
      {"train/a/1.png", "train/a/2.png", "train/b/1.png", "train/b/2.png", "val/a/1.png"});
  const ClassAugmentation changes{RandAugment{}, {.crop = 6, .base = 7}};
  const auto images = [&](const LoaderOptions& options) {
    return training_batches(data.open()[0], changes, {}, options).next().value().images;
  };
  std::vector<float> joined = images({2, 0, 2});
  for (const float value : images({2, 1, 2})) joined.push_back(value);
  CHECK(joined == images({4}));
  CHECK(joined != images({.batch_size = 4, .seed = 2}));
}

TEST_CASE("top-1 and top-5 count ranks, and a tie is no free hit") {
  TopScores scores(7);
  const std::vector<float> falling{6, 5, 4, 3, 2, 1, 0};
  for (const std::int32_t label : {0, 4, 5}) scores.add(falling, {&label, 1});
  scores.add(std::vector<float>(7), {{6}});
  CHECK(scores.top1() == 0.25);
  CHECK(scores.top5() == 0.5);
  CHECK(scores.recall(0) == 1);
  CHECK(!scores.recall(1));
  CHECK(scores.loss() == doctest::Approx((9 + 3 * 0.457763 + std::log(7)) / 4));
  const std::vector<RankedClass> top = top_classes(std::vector{0.0F, std::log(3.0F)}, 5);
  REQUIRE(top.size() == 2);
  CHECK(top[0].label == 1);
  CHECK(top[0].probability == doctest::Approx(0.75));
  CHECK_THROWS_AS(top_classes(std::vector{0.0F, NAN}, 1), Error);
}

}  // namespace
}  // namespace encoding::testing
