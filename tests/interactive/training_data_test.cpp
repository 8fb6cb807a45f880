#include <doctest/doctest.h>

#include <set>
#include <string>
#include <vector>

#include "encoding/interactive/augmentation.hpp"
#include "encoding/interactive/image_scores.hpp"
#include "encoding/interactive/loader.hpp"
#include "encoding/interactive/objects.hpp"
#include "support/data_root.hpp"

namespace encoding::testing {
namespace {

/// Two objects of 400 pixels, one of 4, and an ignored corner. Red is 80 times the id.
struct ThreeObjects {
  static Index size() { return 8; }
  static Sample load(Index index) {
    Sample sample{Image({40, 60}, 3), Mask({40, 60}), std::to_string(index)};
    for (Index y = 10; y < 30; ++y) {
      std::fill_n(sample.mask.at(y, 5), 20, 1);
      std::fill_n(sample.mask.at(y, 35), 20, 2);
    }
    for (const Index y : {35, 36}) std::fill_n(sample.mask.at(y, 8), 2, 3);
    for (Index i = 0; i < 2400; ++i) sample.image.at(0, i)[0] = 80 * sample.mask.values[i];
    *sample.mask.at(0, 0) = ignored;
    return sample;
  }
};

TEST_CASE("sampled clicks lie where their signs say, as often as the recipe says") {
  const Mask objects = ThreeObjects::load(0).mask;
  constexpr int draws = 1000;
  Random random{RandomKey(1)};
  int merged = 0;
  int lone_positive = 0;
  int no_negative = 0;
  int on_others = 0;
  int on_rim = 0;
  int faults = 0;
  for (int draw = 0; draw < draws; ++draw) {
    const ClickTarget target = ClickSampler{}(objects, random);
    const Index area = std::ranges::count(target.mask.values, 1);
    const Index positive = std::ranges::count(target.clicks, true, &Click::positive);
    const Index negative = std::ssize(target.clicks) - positive;
    faults +=
        (area != 400 && area != 800) || positive < area / 400 || max_of(positive, negative) > 10;
    merged += area == 800;
    lone_positive += positive == 1;
    no_negative += negative == 0;
    for (const Click& click : target.clicks) {
      faults +=
          *target.mask.at(std::llrint(click.y), std::llrint(click.x)) != (click.positive ? 1 : 0);
    }
    const Click& last = target.clicks.back();
    on_others += !last.positive && *objects.at(std::llrint(last.y), std::llrint(last.x)) != 0;
    on_rim += target.clicks[0].y < 13 || target.clicks[0].y > 26;
  }
  const auto check_share = [](int count, double share) {
    CHECK(std::abs(count - share * draws) <= 4 * std::sqrt(share * (1 - share) * draws));
  };
  CHECK(faults == 0);
  check_share(merged, 0.15);
  check_share(lone_positive, 0.85 * 0.309);
  check_share(no_negative, 0.306);
  check_share(on_others, 0.694 * 0.85 * (0.4 + 0.1 * 404 / 1999));
  check_share(on_rim, 0.1 * 0.3);

  const ClickTarget empty = ClickSampler{.decay = 9, .min_area = 401}(objects, random);
  CHECK(!has_object(empty.mask));
  CHECK(!empty.clicks.empty());
  for (const Click& click : empty.clicks) {
    CHECK((!click.positive && *objects.at(std::llrint(click.y), std::llrint(click.x)) == 0));
  }
}

TEST_CASE("the click augmentation moves image and mask alike, and pads with background") {
  const Sample sample = ThreeObjects::load(0);
  Random random{RandomKey(2)};
  const Sample padded = ClickAugmentation{{44, 65}, 1.0, false}(sample, random);
  for (Index y = 0; y < 40; ++y) {
    CHECK(std::equal(sample.image.at(y), sample.image.at(y + 1), padded.image.at(y + 2, 2)));
    CHECK(std::equal(sample.mask.at(y), sample.mask.at(y + 1), padded.mask.at(y + 2, 2)));
  }
  CHECK(padded.mask.values.back() == 0);

  std::set<int> poses;
  for (int draw = 0; draw < 300; ++draw) {
    const detail::CropPlacement place(sample.image.size, {64, 64}, true, random);
    const Mask mask = place(sample.mask);
    const Image image = place(sample.image);
    Index misfits = 0;
    for (Index i = 0; i < mask.size.area(); ++i) {
      misfits += (mask.values[i] == 2) != (image.at(0, i)[0] > 80) && mask.values[i] != 3;
    }
    REQUIRE(misfits < 60);  // Interpolation blurs a rim.
    REQUIRE(std::abs(std::ranges::count(mask.values, 2) - 400) < 25);
    const Index small = std::ranges::find(mask.values, 3) - mask.values.begin();
    const Index down = small / 64 - 32;
    const Index across = small % 64 - 32;
    poses.insert(4 * (down > 0) + 2 * (across > 0) + (std::abs(down) > std::abs(across)));
    REQUIRE(has_object(ClickAugmentation{.crop = {8, 8}}(sample, random).mask));
  }
  CHECK(poses.size() == 8);

  CHECK(ClickAugmentation{}({Image({1, 1}, 3), Mask({1, 1})}, random).image.size == Size{320, 480});
  check_mentions(refusal([&] { ClickAugmentation{.scale = 0.0}(sample, random); }),
                 {"scale function"});
}

TEST_CASE(
    "click batches depend on neither workers nor ranks, with a capturing lambda as the scale") {
  const double wanted = 50;
  const ClickAugmentation transform{
      {32, 48}, [&wanted](Size size) { return wanted / static_cast<double>(size.width); }};
  const auto batches = [&](const ClickLoaderOptions& options) {
    std::vector<ClickBatch> all;
    for (ClickBatch& batch : click_training_batches(ThreeObjects{}, transform, options))
      all.push_back(batch);
    return all;
  };
  const auto whole = batches({{.batch_size = 4, .workers = 0, .epochs = 2}});
  const auto half = batches(
      {{.batch_size = 2, .rank = 1, .ranks = 2, .workers = 4, .epochs = 2, .first_step = 1}});
  const auto is_end_of = [](const auto& part, const auto& all) {
    return std::equal(part.rbegin(), part.rend(), all.rbegin());
  };
  REQUIRE(half.size() == 3);
  for (std::size_t i = 0; i < half.size(); ++i) {
    CHECK(is_end_of(half[i].images, whole[i + 1].images));
    CHECK(is_end_of(half[i].labels, whole[i + 1].labels));
    CHECK(is_end_of(half[i].clicks.values, whole[i + 1].clicks.values));
  }

  const auto drawn = batches({{.batch_size = 8}, {}, {1, 1, 0.3, 1, 1, 1, 1, 1}});
  CHECK(drawn[0].indices == std::vector<Index>(8, 2));
  CHECK(
      click_evaluation_batches(ThreeObjects{}, transform, {{.rank = 2, .ranks = 3}}).remaining() ==
      2);
}

struct ObjectRoot : DataRoot {
  ObjectRoot() { options.dataset = "auto"; }
  [[nodiscard]] Targets objects(ObjectUse use = ObjectUse::evaluation) const {
    return open_objects(options, "val", use).load(0).mask.values;
  }
  [[nodiscard]] std::string complaint() const {
    return refusal([&] { static_cast<void>(objects()); });
  }
};

TEST_CASE("objects of the benchmarks with one in each mask") {
  ObjectRoot grabcut;
  grabcut.image("data_GT/a.v2.jpg", {1, 5});
  grabcut.write("boundary_GT/a.v2.bmp", png_file(pixels({1, 5}, {0, 1, 64, 128, 255})));
  CHECK(grabcut.objects() == Targets{0, 1, 0, ignored, 1});
  grabcut.image("data_GT/b.jpg", {1, 5});
  grabcut.write("boundary_GT/b.png", png_file(pixels({1, 5}, {0, 128})));
  grabcut.image("data_GT/c.jpg", {2, 5});
  grabcut.write("boundary_GT/c.png", png_file(pixels({1, 5}, {255})));
  check_mentions(grabcut.complaint(), {"mask of b has no object", "c.jpg is 5x2", "`skip_bad`"});
  grabcut.options.skip_bad = true;
  CHECK(open_objects(grabcut.options, "val", ObjectUse::evaluation).size() == 1);
  grabcut.options.dataset = "berkeley";
  check_mentions(grabcut.complaint(), {"images/ and masks/", "data_GT"});

  const ObjectRoot davis;
  davis.image("img/a.jpg", {1, 2});
  davis.write("gt/a.png", png_file(pixels({1, 2}, {0, 0, 0, 128, 0, 0}, 3)));
  CHECK(davis.objects() == Targets{0, 1});
}

TEST_CASE("SBD's thin objects count in evaluation alone") {
  const ObjectRoot sbd;
  Mask instances({6, 6});
  instances.values[0] = instances.values[35] = 1;
  instances.values[7] = 2;
  sbd.image("img/a.jpg", instances.size);
  sbd.write("inst/a.mat", mat_file(instances, true));
  sbd.write("val.txt", "a\r\n");
  CHECK(sbd.objects() == instances.values);
  instances.values[0] = instances.values[35] = 0;
  CHECK(sbd.objects(ObjectUse::training) == instances.values);
}

TEST_CASE("COCO's objects keep their parts together, and its crowds are ignored") {
  const ObjectRoot coco;
  coco.image("val2017/a.jpg", {1, 8});
  coco.write("annotations/instances_val2017.json", R"({"categories": [{"id": 1, "name": "x"}],
    "images": [{"id": 1, "file_name": "a.jpg", "height": 1, "width": 8}, {"id": 2, "file_name": "bare.jpg"}],
    "annotations": [
      {"image_id": 1, "category_id": 1, "iscrowd": 1, "segmentation": {"counts": [4, 2, 2], "size": [1, 8]}},
      {"image_id": 1, "category_id": 1, "iscrowd": true, "segmentation": {"counts": [6, 2], "size": [1, 8]}},
      {"image_id": 1, "category_id": 1, "iscrowd": 0, "segmentation": [[0,0,3,0,3,1,0,1], [4,0,5,0,5,1,4,1]]},
      {"image_id": 1, "category_id": 1, "segmentation": [[1,0,2,0,2,1,1,1]]}]})");
  CHECK(coco.objects() == Targets{3, 4, 3, 0, 3, ignored, ignored, ignored});
}

TEST_CASE("CVAT's brush masks are objects, though it marks them as crowds") {
  const auto objects = [](const std::string& file, const std::string& more,
                          int rules = data_rules) {
    ObjectRoot root;
    root.options.recorded = DataRecord{.rules = rules};
    root.options.weights_use = WeightsUse::resume;
    root.image("images/a.jpg", {1, 6});
    root.write(file, R"({"categories": [{"id": 1, "name": "x"}],
      "images": [{"id": 1, "file_name": "a.jpg", "height": 1, "width": 6}], "annotations": [
      {"image_id": 1, "category_id": 1, "iscrowd": 1, "segmentation": {"counts": [0, 2, 4], "size": [1, 6]}},
      {"image_id": 1, "category_id": 1, "iscrowd": 1, "segmentation": {"counts": [2, 1, 3], "size": [1, 6]}})" +
                         more + "]}");
    return root.objects();
  };
  const std::string polygon =
      R"(, {"image_id": 1, "category_id": 1, "segmentation": [[4,0,5,0,5,1,4,1]])";
  CHECK(objects("val.json", "") == Targets{1, 1, 2, 0, 0, 0});
  CHECK(objects("annotations/instances_Validation.json", polygon + "}") ==
        Targets{1, 1, 2, 0, 3, 0});
  CHECK(objects("val.json", polygon + R"(, "attributes": {"occluded": false}})") ==
        Targets{1, 1, 2, 0, 3, 0});
  const Targets crowded{ignored, ignored, ignored, 0, 3, 0};
  CHECK(objects("val.json", polygon + "}") == crowded);
  CHECK(objects("annotations/instances_Validation.json", polygon + "}", 2) == crowded);
}

TEST_CASE("in own data, each patch of a class is an object") {
  const ObjectRoot own;
  own.write("classes.txt", "background\ncat\ndog\n");
  own.add("val/a", pixels({2, 5}, {1, 0, 0, 1, 2, 0, 1, 0, 255, 2}));
  CHECK(own.objects() == Targets{1, 0, 0, 2, 3, 0, 1, 0, ignored, 3});

  const ObjectRoot plain;
  plain.add_row("val/a", {255, 0, 255});
  CHECK(plain.objects() == Targets{1, 0, 2});

  const auto scores = plain.write("scores.txt",
                                  "\xEF\xBB\xBF"
                                  "b 0.5 \r\n\r\nmy a,\t0.25");
  CHECK(read_image_scores(scores, {"my a", "b"}) == std::vector{0.25, 0.5});
  check_mentions(refusal([&] { read_image_scores(scores, {"c"}); }), {"scores.txt", "image c"});
  const auto table =
      plain.write("scores.csv", "name;score\n\"a, b.jpg\";\"0.25\";\n# c\nc;1\n;c;;1");
  CHECK(read_image_scores(table, {"c", "a, b"}) == std::vector{1.0, 0.25});
  const auto complaint = [&](const std::string& lines) {
    return refusal([&] { read_image_scores(plain.write("bad.txt", lines), {"a"}); });
  };
  check_mentions(complaint("a 0.5\na 0.6"), {"bad.txt", "line 2", "another score"});
  check_mentions(complaint("a;0,5"), {"bad.txt", "line 1", "0.85"});
}

}  // namespace
}  // namespace encoding::testing
