#include <doctest/doctest.h>

#include <cmath>
#include <span>
#include <string>
#include <vector>

#include "cli/program.hpp"
#include "support/kitti.hpp"

namespace encoding::testing {
namespace {

const std::string train_detector =
    "$detect3d train --data-root kitti --threads 1 --range 4,-3.2,-3,12,3.2,1 ";

/// Frames 0 to 3 have a car each, and 4 has neither a car nor a point.
class KittiWorkspace : public Workspace {
 public:
  KittiWorkspace() : Workspace(Empty{}) {
    for (int i = 0; i < 4; ++i) {
      frames.push_back(
          write_kitti_frame(path() / "kitti", detail::text("00000", i),
                            {{7 + 0.6 * i, 0.5 * i - 1, -1, 1.6, 4, 1.5, 1.4 * i - 1.5}}));
    }
    frames.push_back(write_kitti_frame(path() / "kitti", "000004", {}));
    create_directory(path() / "kitti/ImageSets");
    write_file(path() / "kitti/ImageSets/train.txt", "000000\n000001\n000002\n000004\n");
    write_file(path() / "kitti/ImageSets/val.txt", "000000\n000003\n000004\n");
  }

  std::vector<KittiFiles> frames;
};

TEST_CASE("detect3d scores result files with no model") {
  const KittiWorkspace space;
  const std::string eval = "$detect3d eval --data-root kitti --results kitti/training/label_2 ";
  const Json car = space.run(eval + "--split trainval --json", {"under 41"}).json()["car"];
  for (const char* const metric : {"3d", "bev", "bbox"}) {
    CHECK(car[metric]["ap40"] == Json{7.5, 7.5, 7.5});
    CHECK(car[metric]["ap11"][1].get<double>() == doctest::Approx(100.0 / 11));
  }
  CHECK(space.run(eval).out.find("2.50") != std::string::npos);
  space.refused("$detect3d eval --data-root kitti --results kitti", {"000000.txt", "--results"});
  space.refused("$detect3d eval --data-root kitti", {"--weights", "--results"});
}

TEST_CASE("detect3d learns its frames on two ranks, and eval and predict agree with the log") {
  const KittiWorkspace space;
  space.run(train_detector +
                "--ranks 2 --batch-size 2 --no-augment --epochs 150 "
                "--val-split train --val-epochs 150 --checkpoint-steps 150 --out run",
            {"4 of 4 validation frames", "000002"});
  const Json logged = space.log("run", "car").at(0)["car"];
  CHECK(logged["3d"]["ap40"][1] == 5);  // the most that three cars allow

  const std::string weights = " --weights run/model_best.safetensors --threads 1 ";
  const std::string split = " --data-root kitti --split train ";
  Json scored = space.run("$detect3d eval --json --ranks 3 --out scored" + split + weights).json();
  space.run("$detect3d predict --out found" + split + weights);
  CHECK(space.run("$detect3d eval --json --results found" + split).json() == scored);
  scored["car"].erase("loose");
  CHECK(scored["car"] == logged);
  CHECK(content_of(space / "found/000001.txt") == content_of(space / "scored/000001.txt"));
  CHECK(read_kitti_results(space / "found/000004.txt").empty());
  const Image picture = read_image(space / "found/000001.png");
  CHECK(picture.size == Size{100, 80});
  CHECK(picture != read_image(space / "found/000004.png"));

  PointCloud points = read_scan(space.frames[1].scan()).points;
  points.push_back({NAN, 0, 0, 0});
  create_directory(space / "own");
  write_scan(space / "own/a.bin", points);
  const Json box = space
                       .run("$detect3d predict own --out own --json --nms linear" + weights,
                            {"no calibration", "not finite: 1"})
                       .json()["predictions"][0]["boxes"][0];
  CHECK(std::abs(box["x"].get<double>() - 7.6) < 0.2);
  CHECK(Json::parse(content_of(space / "own/a.json"))[0] == box);
  space.run(
      "$detect3d predict own --out own --calib kitti/training/calib/000001.txt "
      "--image-size 1200x400" +
      weights);
  CHECK(content_of(space / "own/a.txt") == content_of(space / "found/000001.txt"));

  // A scene that rises with the range gives the same box, raised.
  points.pop_back();
  for (LidarPoint& point : points) point = {point.x, point.y, point.z + 8, point.reflectance * 255};
  write_scan(space / "own/a.bin", points);
  const std::string raised = "$detect3d predict own --out own --json --nms linear" + weights;
  space.refused(raised, {"a.bin", "--range"});
  const Json high = space.run(raised + "--range 4,-3.2,5,12,3.2,9", {"divided by 255"})
                        .json()["predictions"][0]["boxes"][0];
  CHECK(high["z"].get<double>() - 8 == doctest::Approx(box["z"].get<double>()).epsilon(0.01));
  CHECK(high["score"].get<double>() == doctest::Approx(box["score"].get<double>()).epsilon(0.01));
}

TEST_CASE("detect3d uses whole scans, read as in training, and replaces only its own results") {
  const KittiWorkspace space;
  for (const KittiFiles& frame : space.frames) {
    std::vector<float> values;
    for (const auto [x, y, z, reflectance] : read_scan(frame.scan()).points) {
      values.insert(values.end(), {x, y, z, 4000 * reflectance, 7});
    }
    write_file(frame.scan(), std::as_bytes(std::span(values)));
  }
  const std::string brief = train_detector + "--iters 1 --max-voxels 20 --out run ";
  space.refused(brief, {"000000.bin", "--point-dims 5"});
  space.refused(brief + "--point-dims 5", {"2000", "--reflectance-scale"});
  space.run(brief + "--point-dims 5 --reflectance-scale 4000 --no-val --nms linear",
            {"--nms has no effect"});

  const std::string model = " --weights run/model_best.safetensors --data-root kitti --threads 1 ";
  const std::string predict = "$detect3d predict --min-score 0 --json" + model;
  const std::string whole = space.run(predict + "--out found", {"divided by 4000"}).out;
  CHECK(space.run(predict + "--out found --max-voxels 9999").out == whole);
  CHECK(space.run(predict + "--out found --max-voxels 20").out != whole);

  const std::string first = content_of(space / "found/000000.txt");
  write_file(space / "found/000003.txt", "edited");
  space.refused(predict + "--out found", {"000003.txt", "--overwrite"});
  space.refused("$detect3d eval --out found" + model, {"000003.txt", "--overwrite"});
  CHECK(content_of(space / "found/000000.txt") == first);
  space.run(predict + "--out found --overwrite");
  const std::string labels = content_of(space.frames[0].labels());
  space.refused(predict + "--out kitti/training/label_2 --overwrite", {"--out"});
  space.refused("$detect3d eval --out kitti/training/label_2 --overwrite" + model, {"--out"});
  CHECK(content_of(space.frames[0].labels()) == labels);
  space.expect(1, predict + "--out big --memory-limit 30MB --range 0,-40,-3,70.4,40,1",
               {"000000.bin", "--range"});
}

TEST_CASE("detect3d's weights do not depend on where a run paused or validated") {
  const KittiWorkspace space;
  // The statistics settle at step 11, so the last step is one of running means.
  const std::string run = train_detector + "--batch-size 2 --iters 12 --bn-momentum 0.9 ";
  space.run(run + "--no-val --out straight");
  space.run(run + "--val-steps 2 --max-steps 3 --out paused");
  space.run("$detect3d train --resume paused/checkpoint.safetensors --threads 1");
  CHECK(same(space.tensors("paused/checkpoint.safetensors"),
             space.tensors("straight/checkpoint.safetensors")));
}

TEST_CASE("detect3d trains on a scan of one point, alike on one rank and two") {
  const KittiWorkspace space;
  write_file(space / "kitti/ImageSets/train.txt", "000000\n000004\n");
  write_scan(space.frames[0].scan(), {{7, -1, -1, 0.5F}});
  const std::string run = train_detector + "--no-val --no-augment --epochs 2 ";
  space.run(run + "--batch-size 2 --out one");
  space.run(run + "--batch-size 1 --ranks 2 --out two");
  CHECK(space.losses("one").at(1) == doctest::Approx(space.losses("two").at(1)).epsilon(1e-3));
}

TEST_CASE("detect3d trains alike on one rank and four, and resumes") {
  const KittiWorkspace space;
  const std::string short_run = train_detector + "--no-val --epochs 4 ";
  space.run(short_run + "--batch-size 4 --out one", {"scan 4/4  reading"});
  space.run(short_run + "--batch-size 1 --ranks 4 --max-steps 1 --out four");
  CHECK(space.losses("four").at(0) == doctest::Approx(space.losses("one").at(0)));
  space.run(short_run + "--batch-size 4 --max-steps 2 --out paused");
  space.run("$detect3d train --resume paused/checkpoint.safetensors --threads 1 --no-val");
  CHECK(space.log("paused") == space.log("one"));
  space.check_config_repeats("$detect3d", "paused");
  CHECK(space.log("one").at(0)["lr"].get<double>() == doctest::Approx(3e-4));
  CHECK(same(space.tensors("paused/checkpoint.safetensors"),
             space.tensors("one/checkpoint.safetensors")));
}

TEST_CASE("detect3d trains on an empty scan, and refuses bad files before its first step") {
  const KittiWorkspace space;
  write_file(space / "kitti/ImageSets/empty.txt", "000004");
  write_scan(space.frames[4].scan(), {{NAN, 0, 0, 0}, {50, 0, 0, 0}});
  space.run(train_detector + "--train-split empty --batch-size 1 --epochs 2 --out run",
            {"not finite: 1", "no label is a Car"});
  CHECK(space.losses("run").at(1) < space.losses("run").at(0));

  space.refused(train_detector + "--range 0,0,-3,1,1,1", {"--range", "multiple of 0.4"});
  space.refused(train_detector + "--range 0,0", {"--range", "six"});
  write_file(space.frames[3].calibration(), "P2: 1 0 0 0 0 1 0 0 0 0 1 0\n");
  space.refused(train_detector, {"calib/000003.txt", "R0_rect"});
  fs::remove(space / "kitti/ImageSets/val.txt");
  space.refused(train_detector, {"val.txt", "--no-val"});
  write_file(space.frames[2].scan(), "cut off");
  space.refused(train_detector, {"velodyne/000002.bin", "7 bytes", "--point-dims"});
}

}  // namespace
}  // namespace encoding::testing
