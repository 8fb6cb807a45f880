#include <doctest/doctest.h>

#include <cmath>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "encoding/detection/detector_card.hpp"
#include "encoding/io/npy.hpp"
#include "support/kitti.hpp"
#include "support/refusals.hpp"
#include "support/scratch.hpp"

namespace encoding::testing {
namespace {

/// Ground all around the lidar, in no order, with a reflectance up to `brightest`.
PointCloud ground_points(Index count, float brightest = 1) {
  Random random{RandomKey(3)};
  const auto draw = [&](double low, double high) {
    return static_cast<float>(random.uniform(low, high));
  };
  PointCloud points;
  for (Index i = 0; i < count; ++i) {
    points.push_back({draw(-40, 40), draw(-40, 40), draw(-1.8, -0.5), draw(0, 1) * brightest});
  }
  return points;
}

/// Records of `dimensions` values. Those after the reflectance are ring numbers.
template <class Value>
std::vector<Value> records_of(const PointCloud& points, Index dimensions = 4) {
  std::vector<Value> values;
  for (Index i = 0; i < std::ssize(points); ++i) {
    std::vector<Value> record{points[i].x, points[i].y, points[i].z, points[i].reflectance};
    record.resize(dimensions, static_cast<Value>(i % 32));
    values.insert(values.end(), record.begin(), record.end());
  }
  return values;
}

template <class Value>
std::string raw_bytes_of(const std::vector<Value>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(Value)};
}

std::string npy_bytes_of(const std::string& header, const std::string& data) {
  return detail::text("\x93NUMPY\1", '\0', static_cast<char>(header.size()), '\0', header, data);
}

TEST_CASE("float64 and .npy scans give the points of the float32 file") {
  const Scratch folder;
  const PointCloud points = ground_points(240);
  const auto read = [&](const std::string& bytes, Index dimensions = 4) {
    write_file(folder / "a.bin", bytes);
    return read_scan(folder / "a.bin", dimensions).points;
  };
  std::vector<double> doubles = records_of<double>(points);
  CHECK(read(raw_bytes_of(doubles)) == points);
  CHECK(read(raw_bytes_of(records_of<double>(points, 5)), 5) == points);
  for (double& value : doubles) value *= 1 + 1e-9;  // fills the low halves
  CHECK(read(raw_bytes_of(doubles)) == points);
  const PointCloud round(40, {8, 0.5F, -1, 0.25F});
  CHECK(read(raw_bytes_of(records_of<double>(round))) == round);

  write_npy(folder / "a.npy", {240, 5}, records_of<float>(points, 5));
  CHECK(read_scan(folder / "a.npy").points == points);
  CHECK(read(npy_bytes_of("{'descr': '<f8', 'fortran_order': True, 'shape': (2, 3), }",
                          raw_bytes_of<double>({1, 2, 3, 4, 5, 6}))) ==
        PointCloud{{1, 3, 5}, {2, 4, 6}});
  const auto one_point = [&](const std::string& type, const std::string& values) {
    return read(npy_bytes_of("{'descr': '" + type + "', 'fortran_order': False, 'shape': (1, 3), }",
                             values));
  };
  const PointCloud point{{1, -2, 0.5F}};
  CHECK(one_point("<f2", raw_bytes_of<std::uint16_t>({0x3C00, 0xC000, 0x3800})) == point);
  CHECK(one_point(">f4", raw_bytes_of<std::uint32_t>({0x803F, 0xC0, 0x3F})) == point);
}

TEST_CASE("a data set's scans may be .npy files") {
  const Scratch root;
  const KittiFiles files =
      write_kitti_frame(root.path(), "000003", {{10, 1, -1, 1.6, 4, 1.5, 0.5}});
  const PointCloud points = read_scan(files.scan()).points;
  write_npy(files.folder / "velodyne/000003.npy", {std::ssize(points), 4},
            records_of<float>(points));
  CHECK(files.scan().extension() == ".bin");
  remove(files.scan());
  write_file(root / "ImageSets/val.txt", "000003.npy\n");
  for (const char* const split : {"trainval", "val"}) {
    CHECK(open_kitti(root.path(), split).at(0).scan().points == points);
  }
}

TEST_CASE("a scan's values are refused where they cannot be its points") {
  const Scratch folder;
  const PointCloud points = ground_points(1200);
  const auto refused = [&](const std::string& bytes, Index dimensions = 4) {
    write_file(folder / "a.bin", bytes);
    const std::string message = refusal([&] { read_scan(folder / "a.bin", dimensions); });
    check_mentions(message, {"a.bin"});
    return message;
  };
  for (const Index dimensions : {3, 5, 6, 7, 8}) {
    const std::string advice = detail::text("`point_dimensions = ", dimensions);
    check_mentions(refused(raw_bytes_of(records_of<float>(points, dimensions))), {advice});
    CHECK(read_scan(folder / "a.bin", dimensions).points.size() == points.size());
    check_mentions(refused(raw_bytes_of(records_of<double>(points, dimensions))), {advice});
  }
  std::vector<float> values = records_of<float>(points);
  check_mentions(refused(raw_bytes_of(values), 5), {"`point_dimensions = 4`"});
  for (float& value : values) value *= 1000;
  check_mentions(refused(raw_bytes_of(values)), {"metres"});
  check_mentions(refused(raw_bytes_of(std::vector<int>(400, 1234))), {"float32"});
  check_mentions(refused("# .PCD v0.7\nFIELDS x y z\n"), {"PCD"});
  check_mentions(refused(std::string(160, '7')), {"text"});
  const auto npy = [&](const std::string& type, const std::string& shape) {
    return refused(
        npy_bytes_of("{'descr': '" + type + "', 'fortran_order': False, 'shape': " + shape + ", }",
                     std::string(32, 0)));
  };
  check_mentions(npy("<i4", "(2, 4)"), {"<i4", "float32"});
  check_mentions(npy("<f4", "(4, 2)"), {"(4, 2)"});
  check_mentions(npy("<f4", "(3, 4)"), {"cut off"});
}

TEST_CASE("scans with padding, missing returns or beams that take turns are read as they are") {
  const Scratch folder;
  PointCloud points = ground_points(1200);
  for (std::size_t i = 0; i < points.size(); i += 2) points[i].z += 3;
  for (std::size_t i = 0; i < points.size(); i += 5)
    points[i].x = std::numeric_limits<float>::max();
  points[7] = {3e7F, 0, 0, 9000};
  points.resize(2400);
  write_scan(folder / "a.bin", points);
  CHECK(read_scan(folder / "a.bin").points == points);
}

TEST_CASE("a set's reflectance is brought to the span that the weights know") {
  using enum ReflectanceSpan;
  const Scratch folder;
  const auto facts = [&](const std::string& name, float brightest) {
    write_scan(folder / name, ground_points(400, brightest));
    return std::vector{scan_facts(folder / name, 4, {}, nullptr)};
  };
  const std::vector small = facts("small.bin", 1);
  const std::vector bytes = facts("bytes.bin", 255);
  const std::vector wide = facts("wide.bin", 65535);
  CHECK(read_scan(folder / "bytes.bin").points[5].reflectance ==
        doctest::Approx(ground_points(400)[5].reflectance));
  const auto scale = [](const std::vector<ScanFacts>& scans, std::optional<ScanReading> trained) {
    return choose_scan_reading(scans, {.trained = trained}).reading.reflectance_scale;
  };
  CHECK(scale(small, {}) == 1);
  CHECK(scale(bytes, {}) == 255);
  CHECK(scale(bytes, ScanReading{4, 1, unit}) == 255);
  CHECK(scale(bytes, ScanReading{4, 100, byte}) == 100);
  CHECK(scale(small, ScanReading{4, 255, byte}) == 1);
  CHECK(scale(wide, ScanReading{4, 65535, other}) == 65535);
  CHECK(scale(small, ScanReading{}) == 1);
  CHECK(std::isinf(scale(small, ScanReading{3, 1, none})));
  CHECK(choose_scan_reading(wide, {.reflectance_scale = 4096}).reading ==
        ScanReading{4, 4096, other});
  check_mentions(refusal([&] { scale(wide, {}); }), {"wide.bin", "`reflectance_scale`"});
  check_mentions(refusal([&] { scale(bytes, ScanReading{}); }), {"bytes.bin", "do not record"});
  check_mentions(refusal([&] { scale({small[0], bytes[0]}, {}); }), {"small.bin", "bytes.bin"});
}

TEST_CASE("a set with no point in range is refused, and scans in both splits are named") {
  const Scratch folder;
  const auto facts = [&](const std::string& name, float ahead, float up) {
    PointCloud points = ground_points(100);
    for (LidarPoint& point : points) point = {point.x + ahead, point.y, point.z + up};
    write_scan(folder / name, points);
    return scan_facts(folder / name, 4, {}, nullptr);
  };
  const ScanFacts good = facts("good.bin", 0, 0);
  const ScanFacts high = facts("high.bin", 0, 4);
  const ScanFacts far = facts("far.bin", 200, 0);
  const auto check = [](const std::vector<ScanFacts>& scans) {
    return check_points_in_range(scans, {});
  };
  CHECK(check({good}).empty());
  check_mentions(check({good, high}).at(0), {"high.bin"});
  check_mentions(check({far}).at(0), {"far.bin"});
  check_mentions(refusal([&] { check({high}); }), {"high.bin", "0,-40,-3,70.4,40,1", "`range`"});
  check_mentions(refusal([&] { check({far, far}); }), {"far.bin"});

  const std::vector train{good, high};
  CHECK(scans_in_both(train, std::vector{far}).empty());
  const std::vector notices = scans_in_both(train, std::vector{far, high, facts("copy.bin", 0, 0)});
  check_mentions(notices.at(0), {"1 of 3", "high"});
  check_mentions(notices.at(1), {"copy = good"});
}

TEST_CASE("a detector's record reads back, and one of format 1 has its anchors at -1") {
  DetectorCard card{{}, {5, 255, ReflectanceSpan::byte}};
  card.network.choose_range({0, -8, -1, 16, 8, 3});
  const DetectorCard read = detector_card_in("a", detector_metadata(card)).value();
  CHECK(read.reading == card.reading);
  CHECK(read.network.voxels.range == card.network.voxels.range);
  CHECK(read.network.anchor.z == 1);
  CHECK(read.network.voxels.z_origin == 2);
  CHECK(!detector_card_in("a", {}));

  const Metadata released{
      {"encoding.format", "1"},
      {"encoding.detector", R"({"model":"second","range":[0,-8,-1,16,8,3],"max_voxels":900})"},
      {"encoding.flags", R"({"--point-dims":["5"]})"}};
  DetectorCard old = detector_card_in("a", released).value();
  CHECK(old.network.anchor.z == -1);
  CHECK(old.network.voxels.z_origin == 0);
  CHECK(old.network.voxels.max_voxels == 900);
  CHECK(old.reading == ScanReading{5, 1, {}});
  old.network.move_range({0, -8, -0.5F, 16, 8, 3.5F});
  CHECK(old.network.anchor.z == -0.5);

  SecondOptions taller;
  taller.choose_range({0, -8, -5, 16, 8, 3});
  CHECK(taller.anchor.z == -1);
}

}  // namespace
}  // namespace encoding::testing
