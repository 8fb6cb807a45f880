#include <doctest/doctest.h>

#include <algorithm>
#include <chrono>
#include <string>
#include <thread>
#include <vector>

#include "support/data_root.hpp"

using namespace encoding;
using namespace encoding::testing;
using detail::Names;

namespace {

const std::string own_categories = R"({"id": 5, "name": "weed", "supercategory": "plants"},
    {"id": 0, "name": "plants", "supercategory": "none"},
    {"id": 1, "name": "crop", "supercategory": "plants"})";

std::string coco_json(const std::string& images, const std::string& annotations,
                      const std::string& categories = own_categories) {
  return R"({"annotations": [)" + annotations +
         R"(], "info": {"images": [{"id": 9}]}, "images": [)" + images + R"(], "categories": [)" +
         categories + "]}";
}

std::string coco_image(const std::string& id, const std::string& file, Size size = {7, 8}) {
  return detail::text(R"({"id": )", id, R"(, "file_name": ")", file, R"(", "height": )",
                      size.height, R"(, "width": )", size.width, "}");
}

std::string coco_annotation(const std::string& image, int category, const std::string& shape) {
  return detail::text(R"({"segmentation": )", shape,
                      R"(, "id": 41, "bbox": [0, 0, 5, 5], "image_id": )", image,
                      R"(, "category_id": )", category, "}");
}

/// One 8x7 image.
struct CocoRoot : DataRoot {
  CocoRoot() {
    options.dataset = "coco";
    image("train2017/a.jpg", {7, 8});
  }
  void json(const std::string& text) const { write("annotations/instances_train2017.json", text); }
  [[nodiscard]] Targets drawn(const std::string& shape) const {
    json(coco_json(coco_image("7", "a.jpg"), coco_annotation("7", 1, shape)));
    return targets();
  }
};

const std::string triangle = "[[1, 1, 6, 2, 3, 5.5]]";

Targets triangle_mask() {
  Targets mask(56);
  int pixel = 0;
  for (int inside = 0; const int length : {8, 1, 6, 3, 4, 4, 4, 2, 5, 1, 18}) {
    for (int i = 0; i < length; ++i, ++pixel) mask[pixel % 7 * 8 + pixel / 7] = inside;
    inside = 1 - inside;
  }
  return mask;
}

/// The COCO API's way: every point of every edge, at five times the size.
std::vector<Index> toggles_by_walking(const std::vector<std::int32_t>& numbers, Size size) {
  std::vector<detail::Vertex> points;
  for (std::size_t i = 0; i < numbers.size(); i += 2) {
    const std::size_t next = (i + 2) % numbers.size();
    const int major =
        std::abs(numbers[next] - numbers[i]) >= std::abs(numbers[next + 1] - numbers[i + 1]) ? 0
                                                                                             : 1;
    const bool backwards = numbers[next + major] < numbers[i + major];
    const std::int32_t* a = &numbers[backwards ? next : i];
    const std::int32_t* b = &numbers[backwards ? i : next];
    const int length = b[major] - a[major];
    const double slope =
        length == 0 ? 0 : static_cast<double>(b[1 - major] - a[1 - major]) / length;
    for (int step = 0; step <= length; ++step) {
      const int t = backwards ? length - step : step;
      const auto minor = static_cast<Index>(a[1 - major] + detail::unfused(slope, t) + 0.5);
      points.push_back(major == 0 ? detail::Vertex{a[0] + t, minor}
                                  : detail::Vertex{minor, a[1] + t});
    }
  }
  std::vector<Index> toggles;
  for (std::size_t i = 1; i < points.size(); ++i) {
    const Index u = min_of(points[i - 1].x, points[i].x) - 2;
    if (points[i - 1].x == points[i].x || u < 0 || u % 5 != 0 || u / 5 >= size.width) continue;
    const double y = std::ceil(static_cast<double>(min_of(points[i - 1].y, points[i].y) - 2) / 5);
    toggles.push_back(u / 5 * size.height + std::clamp<Index>(std::llrint(y), 0, size.height));
  }
  std::ranges::sort(toggles);
  return toggles;
}

}  // namespace

TEST_CASE("COCO: polygons and both kinds of run lengths") {
  const CocoRoot root;
  CHECK(root.drawn(triangle) == triangle_mask());
  CHECK(root.drawn("[1, 1, 6, 2, 3, 5.5]") == triangle_mask());
  CHECK(root.drawn(R"({"counts": [8,1,6,3,4,4,4,2,5,1,18], "size": [7, 8]})") == triangle_mask());
  CHECK(root.drawn(R"({"size": [7, 8], "counts": "8162N10N1O="})") == triangle_mask());
  CHECK(root.notices().empty());
  CHECK(root.drawn("[[-9e7, -9e7, 9e7, -9e7, 0, 9e7]]") == Targets(56, 1));
}

TEST_CASE("COCO: crossings equal those of a walk along the edges, and areas those painted") {
  Random random(RandomKey(5));
  const Size size{11, 14};
  const std::vector labels{1};
  for (int trial = 0; trial < 300; ++trial) {
    detail::Drawing drawing{size, {{}, {}}};
    for (detail::Region& region : drawing.regions) {
      region.numbers.resize(2 * random.integer(3, 7));
      for (auto& number : region.numbers) number = random.integer(-30, 100);
      REQUIRE(detail::region_toggles(region, size) == toggles_by_walking(region.numbers, size));
    }
    const Index area =
        std::ranges::count(paint(drawing, labels, detail::Overlap::first_wins).values, 1);
    REQUIRE(covers_more_than(drawing, labels, area - 1));
    REQUIRE_FALSE(covers_more_than(drawing, labels, area));
  }
}

TEST_CASE("COCO: empty and tiny polygons draw nothing") {
  const CocoRoot root;
  for (const std::string shape : {"[]", "null", "[[1, 1]]", "[[1, 1, 5, 5]]", "[[]]"}) {
    CHECK(root.drawn(shape) == Targets(56, 0));
    check_mentions(root.notices(), {"1 annotation", "draws nothing"});
  }
  CHECK(root.drawn("[[0, 0, 5, 5], [1, 1, 6, 2, 3, 5.5]]") == triangle_mask());
}

TEST_CASE("COCO: ids in any form, byte-order marks and images without annotations") {
  const CocoRoot root;
  root.image("train2017/b.jpg", {7, 8});
  for (const auto& [id, reference] : std::vector<std::pair<std::string, std::string>>{
           {"\"7\"", "7"}, {"0", "0"}, {"7", "7.0"}, {"9007199254740993", "9007199254740993"}}) {
    const std::string annotation = coco_annotation(reference, 1, triangle);
    const std::string text = coco_json(
        coco_image(id, "a.jpg") + ",\r\n" + coco_image("9007199254740992", "b.jpg"),
        annotation + "," + annotation + R"(, {"category_id": "1", "image_id": )" + reference + "}");
    std::string wide = "\xFF\xFE";
    for (const char letter : text) wide += little_endian(letter, 2);
    for (const std::string& bytes : {text, "\xEF\xBB\xBF" + text, wide}) {
      root.json(bytes);
      CHECK(root.targets() == triangle_mask());
      CHECK(root.targets(1) == Targets(56, 0));
    }
  }
}

TEST_CASE("COCO: own categories are alike in every split and export") {
  DataRoot root;
  const std::string whole = "[[0, 0, 8, 0, 8, 7, 0, 7]]";
  root.image("train/a.jpg", {7, 8});
  root.image("valid/a.jpg", {7, 8});
  root.write("train/_annotations.coco.json",
             coco_json(coco_image("0", "a.jpg"), coco_annotation("0", 1, triangle)));
  root.write("valid/_annotations.coco.json",
             coco_json(coco_image("0", "a.jpg"), coco_annotation("0", 1, whole),
                       R"({"id": 1, "name": "weed", "supercategory": "shapes"})"));
  for (const std::string dataset : {"coco", "folder"}) {
    root.options.dataset = dataset;
    CHECK(root.open("val").info().class_names == Names{"background", "crop", "weed"});
    CHECK(root.targets() == triangle_mask());
    CHECK(root.targets(0, "val") == Targets(56, 2));
  }
  root.options.recorded_classes = {"background", "weed", "stone", "crop"};
  CHECK(root.targets(0, "val") == Targets(56, 1));
  root.options.recorded_classes = {"background", "weed"};
  CHECK(root.targets(0, "val") == Targets(56, 1));
  root.options.recorded_classes.clear();
  root.options.classes = root.write("chosen.txt", "crop\n");
  CHECK(root.targets() == triangle_mask());
  root.write("chosen.txt", "corp\n");
  root.check_refused({"chosen.txt", "'corp'", "crop"});
}

TEST_CASE("COCO: Label Studio's and CVAT's exports") {
  DataRoot root;
  root.options.dataset = "coco";
  const auto text = [](const std::string& file) {
    return coco_json(coco_image("0", file), coco_annotation("0", 0, triangle),
                     R"({"id": 0, "name": "cat"})");
  };
  SUBCASE("Label Studio") {
    root.image("images/a.jpg", {7, 8});
    root.write("result.json", text(R"(C:\\Users\\me\\upload\\a.jpg)"));
  }
  SUBCASE("an address, and accents as macOS spells them") {
    root.image("images/7/cafe\xCC\x81 1.jpg", {7, 8});
    root.write("result.json", text("/data/upload/7/caf%C3%A9%201.jpg"));
  }
  SUBCASE("one file of any name") {
    root.image("a.jpg", {7, 8});
    root.write("package.json", "{}");
    root.write("labels_my-project.json", text("a.jpg"));
  }
  SUBCASE("files that name their split") {
    root.image("train_images/a.jpg", {7, 8});
    root.write("annotations/cats_train.json", text("a.jpg"));
    root.write("annotations/cats_val.json", text("b.jpg"));
  }
  SUBCASE("CVAT") {
    root.image("images/Train/a.jpg", {7, 8});
    root.write("annotations/instances_Train.json", text("a.jpg"));
  }
  CHECK(root.open().info().class_names == Names{"background", "cat"});
  CHECK(root.targets() == triangle_mask());
}

TEST_CASE("COCO: an image with no size takes its file's") {
  const CocoRoot root;
  const std::string image = R"({"id": 7, "file_name": "a.jpg", "width": null, "height": null})";
  root.json(coco_json(image, ""));
  CHECK(root.targets() == Targets(56, 0));
  for (const std::string& shape : Names{triangle, R"({"size": [7, 8], "counts": "8162N10N1O="})"}) {
    root.json(coco_json(image, coco_annotation("7", 1, shape)));
    CHECK(root.targets() == triangle_mask());
  }
}

TEST_CASE("COCO: two images whose folders were merged are refused") {
  const CocoRoot root;
  root.json(coco_json(coco_image("1", "june/a.jpg") + "," + coco_image("2", "july/a.jpg"), ""));
  root.check_refused({"june/a.jpg", "july/a.jpg", "train2017/a.jpg"});
}

TEST_CASE("COCO: its own categories give VOC's classes, first come, over 1000 pixels") {
  const CocoRoot root;
  const Size size{40, 40};
  const auto runs = [](int length) {
    return detail::text(R"({"size": [40, 40], "counts": [0,)", length, "]}");
  };
  const auto write = [&](int second_area, const std::string& dog) {
    Names categories;
    for (int id = 0; const std::string& name : detail::names_in(detail::coco_names)) {
      if (!name.empty()) {
        categories.push_back(
            detail::text(R"({"id": )", id, R"(, "name": ")", id == 18 ? dog : name, "\"}"));
      }
      ++id;
    }
    root.json(coco_json(
        coco_image("1", "a.jpg", size) + "," + coco_image("2", "b.jpg", size),
        coco_annotation("1", 8, runs(1600)) + "," + coco_annotation("1", 1, runs(1)) + "," +
            coco_annotation("1", 18, runs(1001)) + "," +
            coco_annotation("2", 18, runs(second_area)) + "," + coco_annotation("2", 1, runs(900)) +
            "," + coco_annotation("2", 8, runs(1600)),
        detail::listed(categories, 80)));
  };
  for (const std::string name : {"a", "b"}) root.image("train2017/" + name + ".jpg", size);
  write(1000, "dog");
  std::this_thread::sleep_for(std::chrono::milliseconds(30));  // Fresher files are not cached.
  DataOptions options = root.options;
  int selections = 0;
  options.progress = [&](std::string_view what, Index done, Index total) {
    selections += int{what == "selecting images" && done == total};
  };
  for (int pass = 0; pass < 2; ++pass) {
    const Coco data(options.root, "train", options);
    CHECK(data.size() == 1);
    CHECK(data.class_count() == 21);
    CHECK(data.info().default_epochs == 30);
    CHECK(data.info().benchmark);
    const Targets mask = data.load(0).mask.values;
    CHECK(mask[0] == 15);
    CHECK(std::ranges::count(mask, 12) == 1000);
    CHECK(std::ranges::count(mask, 0) == 599);
  }
  CHECK(selections == 1);
  write(1001, "dog");
  CHECK(root.open().size() == 2);
  write(1000, "fox");
  CHECK(root.open().class_count() == 81);
  CHECK(root.open().size() == 2);
}

TEST_CASE("COCO: an export keeps its own classes, and the smaller object lies on top") {
  DataRoot root;
  const auto runs = [](int start, int length) {
    return detail::text(R"({"size": [7, 8], "counts": [)", start, ',', length, "]}");
  };
  // The two parts of the last object are each smaller than the second, and together larger.
  const std::string text = coco_json(
      coco_image("1", "a.jpg"),
      coco_annotation("1", 1, runs(0, 56)) + "," + coco_annotation("1", 2, runs(0, 10)) + "," +
          coco_annotation("1", 3, "[" + runs(2, 8) + "," + runs(20, 8) + "]"),
      R"({"id": 1, "name": "person"}, {"id": 2, "name": "bicycle"}, {"id": 3, "name": "car"})");
  root.image("images/a.jpg", {7, 8});
  root.write("annotations/instances_Train.json", text);
  for (const std::string dataset : {"folder", "coco"}) {
    root.options.dataset = dataset;
    const CheckReport report = check_dataset(root.options, {"train"});
    CHECK(report.class_names == Names{"background", "person", "bicycle", "car"});
    CHECK(report.splits.at(0).pixels_per_class == std::vector<Index>{0, 38, 10, 8});
    CHECK(report.notices.empty());
  }
  root.write("annotations/instances_default.json", text);
  check_mentions(root.notices(), {"left out", "instances_default.json"});

  root.options.recorded = DataRecord{.rules = 1};
  root.options.weights_use = WeightsUse::resume;
  root.options.classes = root.write("chosen.txt", "person\nbicycle\ncar\n");
  CHECK(root.targets() == Targets(56, 1));
}

TEST_CASE("COCO: as many categories as the limit allows, also in the weights' other order") {
  CocoRoot root;
  std::string categories;
  for (int id = 1; id < max_classes; ++id)
    categories += detail::text(id == 1 ? "" : ",", R"({"id":)", id, R"(,"name":"n)", id, "\"}");
  root.json(coco_json(coco_image("7", "a.jpg"), coco_annotation("7", 65534, triangle), categories));
  const SegmentationData data = root.open();
  CHECK(std::ranges::max(data.load(0).mask.values) == 65534);
  root.options.recorded_classes = data.info().class_names;
  std::reverse(root.options.recorded_classes.begin() + 1, root.options.recorded_classes.end());
  CHECK(root.targets() == triangle_mask());
}

TEST_CASE("COCO: `image_dir` leads to each split's own images") {
  DataRoot root;
  for (const std::string split : {"train", "val"}) {
    root.image("shots/" + split + "/a.jpg", {7, 8});
    root.write(split + ".json", coco_json(coco_image("7", "a.jpg"), ""));
  }
  for (const char* folder : {"shots", "shots/train"}) {
    root.options.image_dir = folder;
    CHECK(root.open("val").image_file(0) == root.options.root / "shots/val/a.jpg");
  }
}

TEST_CASE("COCO: broken files are refused with the annotation or the byte") {
  CocoRoot root;
  const std::string image = coco_image("7", "a.jpg");
  root.json(coco_json(image,
                      coco_annotation("8", 1, triangle) + "," + coco_annotation("7", 3, triangle)));
  root.check_refused(
      {"instances_train2017.json", "id 41, number 1", "image_id 8", "number 2", "category_id 3"});
  for (const auto& [shape, part] : std::vector<std::pair<std::string, std::string>>{
           {R"({"size": [8, 7], "counts": [5, 5]})", "is 7x8, but a.jpg is 8x7"},
           {R"({"size": [7, 8], "counts": [50, 7]})", "57 pixels"},
           {R"({"size": [7, 8], "counts": [50, -7]})", "'-7'"},
           {R"({"size": [7, 8], "counts": "8 1"})", "'8 1'"},
           {"[[null, 1, 1, 6, 2, 3, 5, 5]]", "'null'"},
           {"[[1, 1, NaN, 2, 3, 5]]", "NaN"}}) {
    root.json(coco_json(image, coco_annotation("7", 1, shape)));
    root.check_refused({"id 41", part});
  }
  root.json(coco_json(coco_image("7", "a.jpg", {14, 16}) + "," + coco_image("8", "gone.jpg"), ""));
  root.check_refused({"a.jpg is 8x7", "16x14", "train2017/gone.jpg"});
  root.json(coco_json(coco_image("7", "a.jpg", {30000, 30000}), ""));
  root.check_refused({"30000x30000", "500000000"});
  root.json(coco_json(image + "," + image, ""));
  root.check_refused({"image 7", "also"});
  root.json(coco_json(image, "").substr(0, 70));
  root.check_refused({"instances_train2017.json", "cut off at byte 70"});
  root.json(R"({"images": [} ])");
  root.check_refused({"byte 12"});
  root.json(std::string(513, '['));
  root.check_refused({"513", "512"});
  std::filesystem::resize_file(root.options.root / "annotations/instances_train2017.json",
                               (16LL << 30) + 1);
  root.check_refused({"17179869185", "16 GiB"});
}
