#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "encoding/core/random.hpp"
#include "encoding/data/sources/coco_file.hpp"
#include "encoding/io/coco_writer.hpp"
#include "encoding/io/geojson_writer.hpp"
#include "encoding/io/outline_tracer.hpp"
#include "support/data_files.hpp"
#include "support/refusals.hpp"
#include "support/scratch.hpp"

using namespace encoding;
using namespace encoding::testing;

namespace {

const std::vector<std::string> outlined_classes{"background", "a \"road\"", "forêt"};

Mask drawn_mask(const std::vector<std::string>& rows) {
  Mask mask({std::ssize(rows), std::ssize(rows[0])});
  for (Index y = 0; y < mask.size.height; ++y) {
    std::ranges::transform(rows[y], mask.at(y),
                           [](char sign) { return sign == '.' ? 0 : sign - '0'; });
  }
  return mask;
}

/// Label 1 has a random share, so that some masks have specks and others have many holes.
Mask speckled_mask(Random& random) {
  Mask mask({random.integer(1, 16), random.integer(1, 16)});
  const double share = 0.1 * static_cast<double>(random.integer(2, 9));
  for (auto& label : mask.values) label = random.chance(share) ? 1 : 2 * random.integer(0, 1);
  return mask;
}

/// 1 on the pixels that a flood fill by their sides reaches from one.
Mask flooded_from(const Mask& mask, PixelCorner start) {
  Mask reached(mask.size);
  for (std::vector open{start}; !open.empty();) {
    const auto [x, y] = open.back();
    open.pop_back();
    if (x < 0 || y < 0 || x >= mask.size.width || y >= mask.size.height) continue;
    if (*mask.at(y, x) != *mask.at(start.y, start.x) || std::exchange(*reached.at(y, x), 1) == 1) {
      continue;
    }
    open.insert(open.end(), {{x - 1, y}, {x + 1, y}, {x, y - 1}, {x, y + 1}});
  }
  return reached;
}

/// How often the rings go clockwise around each pixel.
Mask winding_numbers(const std::vector<Ring>& rings, Size size) {
  Mask turns(size);
  for (const Ring& ring : rings) {
    for (std::size_t i = 0; i < ring.size(); ++i) {
      const PixelCorner from = ring[i];
      const PixelCorner to = ring[(i + 1) % ring.size()];
      REQUIRE((from.x == to.x) != (from.y == to.y));
      for (Index x = min_of(from.x, to.x); x < max_of(from.x, to.x); ++x) {
        for (Index y = from.y; y < size.height; ++y) *turns.at(y, x) += from.x < to.x ? 1 : -1;
      }
    }
  }
  return turns;
}

/// Positive for a closed GeoJSON ring that runs anticlockwise.
double area_on_map(const nlohmann::json& ring) {
  const auto points = ring.get<std::vector<std::array<double, 2>>>();
  CHECK(points.front() == points.back());
  double twice = 0;
  for (std::size_t i = 0; i + 1 < points.size(); ++i) {
    twice += points[i][0] * points[i + 1][1] - points[i + 1][0] * points[i][1];
  }
  return twice / 2;
}

nlohmann::json geojson_of(const Mask& mask, const std::array<double, 6>& transform, int epsg) {
  const Scratch folder;
  GeoJsonWriter writer(folder / "a.geojson", outlined_classes, transform, epsg);
  for (const Outline& outline : trace_outlines(mask)) writer.add(outline);
  writer.commit();
  return nlohmann::json::parse(content_of(folder / "a.geojson"));
}

}  // namespace

TEST_CASE("outlines: a hole that touches the outside at a corner is a ring of its own") {
  const Outline wanted{.label = 1,
                       .area = 7,
                       .box = {0, 1, {3, 3}},
                       .rings = {{{1, 0}, {4, 0}, {4, 2}, {3, 2}, {3, 3}, {1, 3}},
                                 {{2, 1}, {2, 2}, {3, 2}, {3, 1}}}};
  CHECK(trace_outlines(drawn_mask({".111", ".1.1", ".11."})) == std::vector{wanted});
}

TEST_CASE("outlines: pixels that meet at a corner are two objects, and labels can be skipped") {
  const Mask board = drawn_mask({"1.", ".1"});
  CHECK(trace_outlines(board).size() == 2);
  CHECK(trace_outlines(board, {}).size() == 4);
  CHECK(trace_outlines(board, {0, 1}).empty());
}

TEST_CASE("outlines: each is a flood fill's pixels, in rings that never touch themselves") {
  Random random(RandomKey(31));
  for (int trial = 0; trial < 200; ++trial) {
    CAPTURE(trial);
    const Mask mask = speckled_mask(random);
    Mask painted(mask.size);
    for (const Outline& outline : trace_outlines(mask)) {
      const Mask object = flooded_from(mask, outline.rings[0][0]);
      REQUIRE((winding_numbers(outline.rings, mask.size) == object));
      REQUIRE((winding_numbers({detail::join_holes(outline)}, mask.size) == object));
      REQUIRE(outline.area == std::ranges::count(object.values, 1));
      REQUIRE(outline.area == std::ranges::count(outline.box.cut(object).values, 1));
      for (const Ring& ring : outline.rings) {
        std::set<std::pair<int, int>> corners;
        for (const auto [x, y] : ring) corners.emplace(x, y);
        REQUIRE(corners.size() == ring.size());
      }
      for (Index i = 0; i < mask.size.area(); ++i)
        painted.values[i] += object.values[i] * outline.label;
    }
    REQUIRE((painted == mask));
  }
}

TEST_CASE("outlines: bands of rows give the same, each object as soon as it has ended") {
  Random random(RandomKey(32));
  for (int trial = 0; trial < 50; ++trial) {
    const Mask mask = speckled_mask(random);
    const auto [height, width] = mask.size;
    std::vector<std::int32_t> labels(mask.values.begin(), mask.values.end());
    std::ranges::replace(labels, 0, -1);
    const std::vector<Outline> wanted = trace_outlines(mask);
    std::vector<Outline> found;
    OutlineTracer tracer(width, [&](Outline outline) { found.push_back(std::move(outline)); }, {});
    for (int again = 0; again < 2; ++again, found.clear()) {
      for (Index y = 0; y < height;) {
        const Index rows = random.integer(0, min_of<Index>(3, height - y));
        tracer.add_rows(std::span(labels).subspan(y * width, rows * width));
        y += rows;
        const auto has_ended = [&](const Outline& outline) { return outline.box.bottom() < y; };
        REQUIRE(std::ssize(found) == std::ranges::count_if(wanted, has_ended));
      }
      tracer.finish();
      REQUIRE(found == wanted);
    }
  }
  std::vector<int> labels(5);
  check_mentions(refusal([&] { OutlineTracer(3, {}).add_rows(std::span(labels)); }),
                 {"5", "rows of 3"});
}

TEST_CASE("outlines: a long chain of holes becomes one path") {
  Mask ladder({40'001, 3}, 1, 1);
  for (Index y = 1; y < ladder.size.height; y += 2) *ladder.at(y, 1) = 0;
  const Outline outline = trace_outlines(ladder).at(0);
  CHECK(outline.rings.size() == 20'001);
  CHECK(detail::join_holes(outline).size() == 4 + 20'000 * 6 + 1);
}

TEST_CASE("COCO writer: the reader paints the same masks") {
  Random random(RandomKey(33));
  const Scratch folder;
  std::vector<Mask> masks{Mask({2, 2})};
  while (masks.size() < 100) masks.push_back(speckled_mask(random));
  CocoWriter writer(folder / "a.json", outlined_classes);
  for (const Mask& mask : masks) {
    writer.add_image("café/\"a\".jpg", mask.size);
    for (const Outline& outline : trace_outlines(mask)) writer.add(outline);
  }
  CHECK_FALSE(exists(folder / "a.json"));
  writer.commit();

  const auto file = detail::read_coco_file(folder / "a.json");
  CHECK(file->problems.empty());
  REQUIRE(file->images.size() == masks.size());
  CHECK(file->images[0].file_name == "café/\"a\".jpg");
  for (std::size_t i = 0; i < masks.size(); ++i) {
    REQUIRE((paint(file->images[i].drawing, std::array{1, 2}, detail::Overlap::smaller_wins) ==
             masks[i]));
  }
}

TEST_CASE("COCO writer: an annotation's fields, and categories from 1 without the background") {
  const Scratch folder;
  const Mask mask = drawn_mask({"1...", "1111"});
  CocoWriter writer(folder / "a.json", {"sky", "background", "road"}, 1);
  const Outline sky = trace_outlines(mask, {1}).at(0);
  check_mentions(refusal([&] { writer.add(sky); }), {"add the image first"});
  writer.add_image("a.png", mask.size);
  check_mentions(refusal([&] { writer.add(trace_outlines(mask).at(0)); }), {"background"});
  check_mentions(refusal([&] { writer.add({.label = 3}); }), {"label 3", "3 class names"});
  writer.add(sky);
  writer.commit();
  CHECK(nlohmann::json::parse(content_of(folder / "a.json")) == nlohmann::json::parse(R"({
      "info": {"no_background": false}, "licenses": [],
      "categories": [{"id": 1, "name": "sky"}, {"id": 2, "name": "road"}],
      "images": [{"id": 1, "file_name": "a.png", "width": 4, "height": 2}],
      "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "iscrowd": 0, "area": 3,
                       "bbox": [1, 0, 3, 1], "segmentation": [[1, 0, 4, 0, 4, 1, 1, 1]]}]})"));
}

TEST_CASE("GeoJSON writer: a feature's place, class and areas") {
  CHECK(geojson_of(drawn_mask({"...", ".22"}), {500'000, 10, 0, 4'100'000, 0, -20}, 32633) ==
        nlohmann::json::parse(R"({"type": "FeatureCollection",
      "crs": {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::32633"}},
      "features": [{"type": "Feature", "id": 1,
        "properties": {"class": "forêt", "class_id": 2, "pixels": 2, "area": 400},
        "geometry": {"type": "Polygon", "coordinates": [[[500010, 4099980], [500010, 4099960],
                     [500030, 4099960], [500030, 4099980], [500010, 4099980]]]}}]})"));
  CHECK(geojson_of(Mask({1, 1}), {7, 1e-5, 0, 45, 0, -1e-5}, 4326) ==
        nlohmann::json::parse(R"({"type": "FeatureCollection", "features": []})"));
}

TEST_CASE(
    "GeoJSON writer: outer rings run anticlockwise and holes clockwise, however the scene lies") {
  using Transform = std::array<double, 6>;
  for (const auto& [transform, pixel] : {std::pair{Transform{9, 2, 0, 7, 0, -3}, 6},
                                         {{9, 2, 0, 7, 0, 3}, 6},
                                         {{9, 3, 4, 7, 4, -3}, 25},
                                         {{9, 0, -1, 7, 2, 0}, 2}}) {
    const auto feature =
        geojson_of(drawn_mask({"111", "1.1", "111"}), transform, 3857)["features"][0];
    CHECK(area_on_map(feature["geometry"]["coordinates"][0]) == 9 * pixel);
    CHECK(area_on_map(feature["geometry"]["coordinates"][1]) == -pixel);
    CHECK(feature["properties"]["area"] == 8 * pixel);
  }
}

TEST_CASE("GeoJSON writer: a scene that has no place is refused") {
  const Mask mask({1, 1});
  check_mentions(refusal([&] { geojson_of(mask, {0, 1, 2, 0, 2, 4}, 3857); }),
                 {"a.geojson", "transform"});
  check_mentions(refusal([&] { geojson_of(mask, {0, 1, 0, 0, 0, 1}, 32767); }), {"32767", "EPSG"});
}
