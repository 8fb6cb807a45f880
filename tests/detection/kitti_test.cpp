#include "support/kitti.hpp"

#include <doctest/doctest.h>

#include <array>
#include <cmath>
#include <numbers>
#include <string>
#include <vector>

#include "encoding/detection/kitti_score.hpp"
#include "support/refusals.hpp"
#include "support/scratch.hpp"

namespace encoding::testing {
namespace {

TEST_CASE("a KITTI label becomes a lidar box, and that a result") {
  using doctest::Approx;
  const Scratch root;
  const KittiFiles files = write_kitti_frame(root.path(), "000000", {});
  write_file(files.labels(), "Car 0.10 1 -0.2 5 6 70 80 1.5 2 4 3 1.75 10 0\n");
  const KittiObject label = read_kitti_labels(files.labels()).at(0);
  CHECK(label == KittiObject{"Car", 0.1, 1, -0.2, {5, 6, 70, 80}, 1.5, 2, 4, 3, 1.75, 10, 0});
  const KittiCamera camera = files.camera();
  const Box3d box = camera.lidar_box(label);
  CHECK(box == Box3d{10.25, -3, -1, 2, 4, 1.5, 0});

  const Box3d aside{5, 40, -1, 2, 4, 1.5, 0};
  const std::vector results = camera.results(std::vector<Detection>{{box, 0.5F}, {aside, 1}});
  CHECK(format_kitti_results(results) ==
        "Car 0.0000 0 -0.2847 627.2727 206.8182 766.6667 258.3333 1.5000 2.0000 4.0000 3.0000 "
        "1.7500 10.0000 0.0000 0.5000\n");
  write_kitti_results(root / "result.txt", results);
  CHECK(read_kitti_results(root / "result.txt").at(0).alpha == Approx(-0.2847));

  const std::vector<Detection> turned{{{10, 10, -1, 2, 4, 1.5, 3}}};
  CHECK(camera.results(turned).at(0).alpha == Approx(3 - 1.75 * std::numbers::pi));

  const PointCloud points{{10, 0, 0},      {-10, 0, 0}, {10, 19.5F, 0},
                          {10, -19.5F, 0}, {10, 0, 7},  {101, 0, 0}};
  CHECK(camera.visible(points) == PointCloud{points[0], points[2]});
}

TEST_CASE("KITTI's text files read alike however they were saved") {
  const Scratch root;
  const Box3d car{10, 1, -1, 1.6, 4, 1.5, 0.5};
  const KittiFiles files = write_kitti_frame(root.path(), "000007", {car});
  const KittiFrame clean = open_kitti(root.path(), "trainval").at(0);
  write_file(files.calibration(),
             "\xEF\xBB\xBFTr_velo_to_cam:\t0 -1 0 0  0 0 -1 0 1 0 0 -2.5e-01 \r\n\r\n"
             "R0_rect : 1 0 0 0 +1 0 0 0 1\r\nP2:300 0 600 30 0 300 200 0 0 0 1 0");
  write_file(files.labels(), "\xEF\xBB\xBF " + content_of(files.labels()) + "\r\n");
  create_directory(root / "ImageSets");
  write_file(root / "ImageSets/val.txt",
             "\xEF\xBB\xBF"
             "7 \r\n");
  const KittiFrame saved = open_kitti(root.path(), "val").at(0);
  CHECK(saved.files.id == "000007");
  CHECK(saved.labels == clean.labels);
  CHECK(saved.camera.lidar_box(saved.labels[0]) == clean.camera.lidar_box(clean.labels[0]));
  CHECK(saved.scan().points == clean.scan().points);
  for (const char* const list : {"\"000007\"", "000007,,\n,,", "# val\n000007", "000007.bin"}) {
    write_file(root / "ImageSets/val.txt", list);
    CHECK(kitti_split(root.path(), "val").at(0).id == "000007");
  }
}

TEST_CASE("bad KITTI files are refused by name") {
  const Scratch root;
  const auto refused = [&](const std::string& file, const std::string& content) {
    write_kitti_frame(root.path(), "000000", {});
    create_directory(root / "ImageSets");
    write_file(root / "ImageSets/train.txt", "000000");
    write_file(root / file, content);
    const std::string message = refusal([&] { open_kitti(root.path(), "train"); });
    check_mentions(message, {file});
    return message;
  };
  const std::string labels = "training/label_2/000000.txt";
  const std::string calibration = "training/calib/000000.txt";
  check_mentions(refused("training/velodyne/000000.bin", std::string(20, 0)),
                 {"20 bytes", "`point_dimensions`"});
  check_mentions(refused(calibration, "P2: 1 0 0 0 0 1 0 0 0 0 1 0"), {"R0_rect"});
  check_mentions(refused(calibration, "P2: 1 0 0"), {"line 1", "P2", "12"});
  check_mentions(refused(calibration, "P2: 0 0 0 0 0 0 0 0 0 0 0 0"), {"P2", "singular"});
  check_mentions(refused(labels, "\nCar 0 0 0 1 1 9 9 1 nan 4 0 0 9 0"),
                 {"line 2", "width", "nan"});
  check_mentions(refused(labels, "Car 0 0 0 1 1 9 9 1 2 0 0 0 9 0"), {"line 1", "length 0"});
  check_mentions(refused(labels, "Car 0 0 0"), {"4 fields"});
  check_mentions(refused("training/image_2/000000.png", ""), {"empty"});
  check_mentions(refused("ImageSets/train.txt", "000000\n000001"), {"line 2", "000001"});
  check_mentions(refused("ImageSets/train.txt", "000000\n000000"), {"line 2", "again"});
  write_file(root / "result.txt",
             "Car 0 0 0 1 1 9 9 1 2 4 0 0 9 0 0.9\nCar 0 0 0 1 1 9 9 1 2 4 0 0 9 0");
  check_mentions(refusal([&] { read_kitti_results(root / "result.txt"); }),
                 {"result.txt", "line 2 has no score"});
  check_mentions(refusal([&] { open_kitti(root.path(), "val"); }), {"val.txt", "trainval"});
  check_mentions(refusal([&] { open_kitti(root / "training", "val"); }), {"`root`"});
}

TEST_CASE("a scan loses its points that are not finite, and may be empty or have other records") {
  const Scratch folder;
  write_scan(folder / "a.bin", {{1, 2, 3, 4}, {NAN, 0, 0, 0}, {5, 6, 7, HUGE_VALF}});
  CHECK(read_scan(folder / "a.bin").points == PointCloud{{1, 2, 3, 4}});
  CHECK(read_scan(folder / "a.bin").not_finite == 2);
  CHECK(read_scan(folder / "a.bin", 3).points == PointCloud{{1, 2, 3, 0}, {0, 0, 5, 0}});
  CHECK(read_scan(folder / "a.bin", 12).points == PointCloud{{1, 2, 3, 4}});
  write_scan(folder / "b.bin", {});
  CHECK(read_scan(folder / "b.bin").points.empty());
}

/// Objects in different places overlap by no metric.
KittiObject kitti_car(double place, double score = 1, const std::string& type = "Car") {
  return {type, 0,  0, 0,    {100 * place, 0, 100 * place + 50, 50}, 1.5, 2, 4, 10 * place,
          1,    20, 0, score};
}

/// Each frame's one car is found, with scores that fall from 0.9.
std::vector<KittiFrameResult> found_cars(Index count) {
  std::vector<KittiFrameResult> frames;
  for (Index i = 0; i < count; ++i) {
    frames.push_back({{kitti_car(0)}, {kitti_car(0, 0.9 - 0.001 * static_cast<double>(i))}});
  }
  return frames;
}

TEST_CASE("perfect detections score by how many recall steps their count reaches") {
  using doctest::Approx;
  for (const auto [count, ap11, ap40] :
       {std::array{18.0, 500.0 / 11, 42.5}, std::array{36.0, 900.0 / 11, 87.5},
        std::array{41.0, 100.0, 100.0}, std::array{333.0, 100.0, 100.0}}) {
    const KittiScores scores = score_kitti(found_cars(static_cast<Index>(count)));
    for (const AveragePrecision& metric :
         {scores.bbox, scores.bev, scores.volume, scores.orientation.value()}) {
      CHECK(metric.ap11[0] == Approx(ap11));
      CHECK(metric.ap40[2] == Approx(ap40));
    }
  }
  CHECK(score_kitti({}).volume.ap11[0] == 0);
}

TEST_CASE("KITTI's rules for what is a false alarm") {
  using doctest::Approx;
  const auto with = [](const std::vector<KittiObject>& labels,
                       const std::vector<KittiObject>& detections) {
    std::vector<KittiFrameResult> frames = found_cars(80);
    frames.push_back({labels, detections});
    return score_kitti(frames);
  };
  const auto one_false = Approx(100.0 * 80 / 81);
  CHECK(with({}, {kitti_car(0)}).volume.ap40[1] == one_false);
  CHECK(with({}, {kitti_car(0, 0.1)}).volume.ap40[1] == Approx(100));
  CHECK(with({}, {kitti_car(0, 1, "Cyclist")}).volume.ap40[1] == Approx(100));
  CHECK(with({kitti_car(0, 0, "VAN")}, {kitti_car(0)}).volume.ap40[1] == Approx(100));
  CHECK(with({kitti_car(0, 0, "Truck")}, {kitti_car(0)}).volume.ap40[1] == one_false);
  CHECK(with({kitti_car(0)}, {kitti_car(0), kitti_car(0)}).volume.ap40[1] ==
        Approx(100.0 * 81 / 82));

  const KittiScores excused = with({kitti_car(0, 0, "DontCare")}, {kitti_car(0)});
  CHECK(excused.bbox.ap40[1] == Approx(100));
  CHECK(excused.bev.ap40[1] == one_false);

  KittiObject low = kitti_car(0);
  low.image_box.bottom = 25;
  CHECK(with({}, {low}).volume.ap40[0] == Approx(100));
  CHECK(with({}, {low}).volume.ap40[1] == one_false);
  CHECK(with({low}, {}).objects == std::array<Index, 3>{80, 80, 80});
  KittiObject hidden = kitti_car(0);
  hidden.occlusion = 2;
  KittiObject cut = kitti_car(1);
  cut.truncation = 0.3;
  CHECK(with({hidden, cut}, {}).objects == std::array<Index, 3>{80, 81, 82});
}

TEST_CASE("KITTI's metrics differ by height, threshold and heading") {
  using doctest::Approx;
  std::vector<KittiFrameResult> frames = found_cars(80);
  for (KittiFrameResult& frame : frames) {
    frame.detections[0].y += 0.375;  // a 3-D IoU of 0.6
    frame.detections[0].alpha = std::numbers::pi / 2;
  }
  const KittiScores scores = score_kitti(frames);
  CHECK(scores.bev.ap40[1] == Approx(100));
  CHECK(scores.volume.ap40[1] == 0);
  CHECK(scores.orientation.value().ap40[1] == Approx(50));
  CHECK(score_kitti(frames, KittiClass::car().loose()).volume.ap40[1] == Approx(100));
  frames[0].detections[0].alpha = -10;
  for (Index i = 40; i < 80; ++i) frames[i].detections.clear();
  CHECK(!score_kitti(frames).orientation);
  CHECK(score_kitti(frames).bev.ap40[1] == Approx(50));
}

}  // namespace
}  // namespace encoding::testing
