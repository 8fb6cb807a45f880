#include <cmath>

#include "cli/program.hpp"
#include "encoding/io/geotiff.hpp"
#include "encoding/io/mask_file.hpp"
#include "support/tiff_files.hpp"

namespace encoding::testing {
namespace {

bool is_warm(Index y, Index x) { return (y / 32 + x / 32) % 2 == 1; }

/// Counts near 6900, 40 higher on warm ground, in the second of two bands. Row 5 has no data.
std::int16_t thermal(Index y, Index x, Index band) {
  const Index noise = (y * 31 + x * 17 + band * 5) % 7;
  return static_cast<std::int16_t>(y == 5 ? -9999
                                          : 6900 + noise + (band == 1 && is_warm(y, x) ? 40 : 0));
}

const TiffLayout on_a_map{.tile = {64, 64}, .no_data = "-9999", .is_on_a_map = true};
const std::string train_on_scenes =
    "$segment train --data-root data --threads 1 --model unet --backbone resnet18 --pretrained "
    "none "
    "--img-scale 64 --crop-size 64 --batch-size 4 --iters 40 --lr 0.002 ";

/// A workspace with a finished run on such scenes, in `run`.
const Workspace& trained_on_scenes() {
  static const Workspace space(Workspace::Empty{});
  if (fs::exists(space / "run")) return space;
  write_file(space / "data/classes.txt", "background\nwarm\n");
  for (const std::string name : {"train/a.tif", "train/b.tif", "val/c.tif"}) {
    put_tiff(space / "data/images" / name, {64, 64}, 2, on_a_map, thermal);
    put_tiff(space / "data/masks" / name, {64, 64}, 1, {}, [](Index y, Index x, Index) {
      return static_cast<std::int16_t>(x == 0 ? -1 : Index{is_warm(y, x)});
    });
  }
  space.run(train_on_scenes + "--out run");
  return space;
}
std::string scene_weights() {
  return " --threads 1 --weights '" +
         (trained_on_scenes() / "run/checkpoint.safetensors").string() + "' ";
}

}  // namespace

TEST_CASE("scenes: faint contrast in deep bands is learnt, and scored without no-data") {
  const Workspace& space = trained_on_scenes();
  const Json report = space.run("$segment check --data-root data --json").json();
  CHECK(report["pixel_type"] == "integer");
  CHECK(report["splits"]["val"]["ignored"] == 64 + 63);
  CHECK(report["splits"]["val"]["bands"][1]["min"] == 6900);
  CHECK(report["splits"]["val"]["bands"][1]["max"] == 6946);
  const Json scores = space.run("$segment eval --data-root data --json" + scene_weights()).json();
  CHECK(scores["protocol"].get<std::string>().starts_with("tiles of"));
  CHECK(scores["pixels"] == 63 * 63);
  CHECK(scores["miou"] > 0.8);
  CHECK(scores["miou"] == space.log("run", "miou").back()["miou"]);
}

TEST_CASE("scenes: a run with chosen bands resumes with them, and its weights read them") {
  const Workspace& space = trained_on_scenes();
  const Scratch out;
  const std::string folder = "'" + out.path().string() + "'";
  space.run(train_on_scenes + "--bands 2,1,2 --max-steps 3 --out " + folder + "/whole");
  space.run(train_on_scenes + "--bands 2,1,2 --max-steps 1 --out " + folder + "/cut");
  space.run("$segment train --threads 1 --max-steps 3 --resume " + folder +
            "/cut/checkpoint.safetensors");
  CHECK(space.losses(out / "cut") == space.losses(out / "whole"));
  const std::string predict = "$segment predict --threads 1 --logits data/images/val --weights " +
                              folder + "/cut/checkpoint.safetensors --out " + folder;
  space.run(predict + "/own");
  space.run(predict + "/same --bands 2,1,2");
  space.run(predict + "/other --bands 1,1,1");
  CHECK(content_of(out / "own/c.npy") == content_of(out / "same/c.npy"));
  CHECK(content_of(out / "own/c.npy") != content_of(out / "other/c.npy"));
  space.refused(predict + "/few --bands 1", {"3 channels", "--bands"});
}

TEST_CASE("scenes: a GeoTIFF's results lie on the same ground, with its no-data") {
  const Workspace space(Workspace::Empty{});
  const auto scene = put_tiff(space / "in/s.tif", {100, 150}, 2, on_a_map, thermal);
  space.run("$segment predict in --out out --confidence --polygons --overlay" + scene_weights(),
            {"tiles of"});
  for (const char* name : {"out/s.tif", "out/s.confidence.tif"}) {
    CHECK(detail::georeference_of(space / name) == detail::georeference_of(scene));
  }
  const Mask mask = read_mask(space / "out/s.tif");
  Index right = 0;
  for (Index i = 0; i < mask.size.area(); ++i) {
    REQUIRE((mask.values[i] == 255) == (i / 150 == 5));
    right += Index{mask.values[i] == Index{is_warm(i / 150, i % 150)}};
  }
  CHECK(right > mask.size.area() * 8 / 10);
  const Json outlines = Json::parse(content_of(space / "out/s.geojson"));
  double area = 0;
  for (const Json& feature : outlines["features"])
    area += feature["properties"]["area"].get<double>();
  CHECK(area == 100.0 * static_cast<double>(std::ranges::count(mask.values, 1)));
  CHECK(outlines["crs"]["properties"]["name"] == "urn:ogc:def:crs:EPSG::32633");
}

TEST_CASE("scenes: files that do not fit the weights are refused") {
  const Workspace space(Workspace::Empty{});
  const auto refused = [&](const std::string& file, std::initializer_list<std::string> words) {
    space.expect(2, "$segment predict --out out " + file + scene_weights(), words);
    CHECK_FALSE(fs::exists(space / "out" / file));
  };
  put_tiff(space / "three.tif", {64, 64}, 3, on_a_map, thermal);
  refused("three.tif", {"three.tif", "3 bands", "have 2", "--bands"});
  put_tiff(space / "bytes.tif", {64, 64}, 2, {},
           [](Index, Index, Index) { return std::uint8_t{9}; });
  refused("bytes.tif", {"bytes.tif", "8-bit", "deep integer"});
  put_tiff(space / "kelvin.tif", {64, 64}, 2, {},
           [](Index, Index x, Index) { return 280.F + static_cast<float>(x); });
  refused("kelvin.tif", {"kelvin.tif", "units"});
  put_tiff(space / "border.tif", {64, 64}, 2, {},
           [](Index y, Index x, Index band) { return thermal(x < 16 ? 5 : y, x, band); });
  refused("border.tif", {"border.tif", "-9999", "--nodata"});
  space.run("$segment predict --out out border.tif --nodata=-9999" + scene_weights());
  space.refused("$segment export --out m.onnx --with-preprocessing" + scene_weights(), {"8-bit"});

  put_tiff(space / "dim.tif", {64, 64}, 3, {},
           [](Index, Index x, Index) { return static_cast<std::uint16_t>(x); });
  space.expect(2, "$segment predict --out out dim.tif" + trained_weights(),
               {"dim.tif", "deep integer", "8-bit"});
}

TEST_CASE("scenes: a large one's units are judged as a whole, and not by one unusual tile") {
  const Workspace space(Workspace::Empty{});
  TiffLayout layout = on_a_map;
  layout.has_block = [](Index top, Index left) {
    return top < 64 && (left < 1024 || left == 3072);
  };
  for (const Index hot_from : {3072, 0}) {
    const std::string name = detail::text("from", hot_from, ".tif");
    put_tiff(space / name, {4100, 4100}, 2, layout, [&](Index y, Index x, Index band) {
      return static_cast<std::int16_t>(x >= hot_from ? 10'000 + x % 7 : thermal(y, x, band));
    });
    space.expect(hot_from == 0 ? 2 : 0,
                 "$segment predict --tile 256 --out out " + name + scene_weights(),
                 {hot_from == 0 ? "units" : "predicted 1 of 1"});
    CHECK(fs::exists(space / "out" / name) == (hot_from > 0));
  }
}

TEST_CASE("scenes: a large one is predicted by window as it is whole, in little memory") {
  const Workspace space(Workspace::Empty{});
  TiffLayout layout = on_a_map;
  layout.has_block = [](Index top, Index left) { return top < 320 && left < 320; };
  put_tiff(space / "large.tif", {4100, 4100}, 2, layout, thermal);
  put_tiff(space / "small.tif", {640, 640}, 2, layout, thermal);
  const Outcome outcome =
      space.run("exec $segment predict --tile 256 --out out large.tif small.tif" + scene_weights());
  // The scene's floats and its classes alone would take 200 MB, beside the program's 250.
  CHECK(outcome.peak_kilobytes < 400'000);
  const Mask large = read_mask(space / "out/large.tif");
  const PixelBox corner{.size = {400, 400}};
  CHECK(corner.cut(large) == corner.cut(read_mask(space / "out/small.tif")));
  CHECK(std::ranges::count(large.values, 255) == large.size.area() - 319 * 320);

  const std::size_t first_tile = 8;
  layout.compression = COMPRESSION_ADOBE_DEFLATE;
  const auto damaged = put_tiff(space / "damaged.tif", {4100, 4100}, 2, layout, thermal);
  write_file(damaged, content_of(damaged).replace(first_tile, 40, 40, 'x'));
  space.expect(2, "$segment predict --out again damaged.tif small.tif" + scene_weights(),
               {"damaged.tif", "predicted 1 of 2"});
  CHECK_FALSE(fs::exists(space / "again/damaged.tif"));
}

}  // namespace encoding::testing
