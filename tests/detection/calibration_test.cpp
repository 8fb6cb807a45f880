#include <doctest/doctest.h>

#include <array>
#include <string>
#include <vector>

#include "encoding/detection/scan_surroundings.hpp"
#include "support/refusals.hpp"
#include "support/scratch.hpp"

namespace encoding::testing::calibrations {

// No matrix is symmetric or the identity, so that a wrong order of rows or products shows.
const std::string projection = " 300 0 600 30 0 300 200 1 0 0 1 0.5\n";
const std::string rectification = " 0.8 -0.6 0 0.6 0.8 0 0 0 1\n";
const std::string to_camera = " 0 -1 0 1 0 0 -1 2 1 0 0 -3\n";
const std::string cam_to_cam =
    "calib_time: 09-Jan-2012 13:57:47\nR_00: 1 0 0 0 1 0 0 0 1\nT_02: 5 5 5\nR_rect_00:" +
    rectification +
    "R_rect_02: 1 0 0 0 1 0 0 0 1\nS_rect_02: 1.224000e+03 3.700000e+02\nP_rect_02:" + projection;
const std::string velo_to_cam =
    "calib_time: 15-Mar-2012 11:37:16\nR: 0 -1 0 0 0 -1 1 0 0\nT: 1 2 -3\ndelta_f: 0 0\n";

TEST_CASE("KITTI's object, tracking and raw calibrations give the same camera") {
  const Scratch folder;
  write_file(folder / "object.txt",
             "P2:" + projection + "R0_rect:" + rectification + "Tr_velo_to_cam:" + to_camera);
  write_file(folder / "tracking.txt", "P2:" + projection + "R_rect" + rectification +
                                          "Tr_velo_cam" + to_camera +
                                          "Tr_imu_velo 1 0 0 0 0 1 0 0 0 0 1 0\n");
  write_file(folder / "joined.txt", cam_to_cam + velo_to_cam);
  write_file(folder / "day/calib_cam_to_cam.txt", cam_to_cam);
  write_file(folder / "day/calib_velo_to_cam.txt", velo_to_cam);
  write_file(folder / "day/calib_imu_to_velo.txt", "R: 1 0 0 0 1 0 0 0 1\nT: 7 7 7\n");
  for (const std::string& name :
       std::vector<std::string>{"object.txt", "tracking.txt", "joined.txt", "day",
                                "day/calib_cam_to_cam.txt", "day/calib_velo_to_cam.txt"}) {
    INFO(name);
    const detail::KittiCalibration read = detail::read_kitti_calibration(folder / name);
    const auto [x, y, z] = read.from_lidar(10, 2, -1);  // Unrectified, that is (-1, 3, 7).
    CHECK(x == doctest::Approx(-2.6));
    CHECK(y == doctest::Approx(1.8));
    CHECK(z == 7);
    CHECK(read.projection(1, 1, 1) == std::array{930.0, 501.0, 1.5});
    CHECK(read.image ==
          (name == "object.txt" || name == "tracking.txt" ? Size{} : Size{370, 1224}));
  }

  const auto refused = [&](const char* name) {
    return refusal([&] { detail::read_kitti_calibration(folder / name); });
  };
  check_mentions(refused("day/calib_imu_to_velo.txt"), {"calib_imu_to_velo.txt", "P_rect_02"});
  write_file(folder / "all.txt",
             cam_to_cam + velo_to_cam + content_of(folder / "day/calib_imu_to_velo.txt"));
  check_mentions(refused("all.txt"), {"all.txt", "another R"});
  write_file(folder / "day/calib_velo_to_cam.txt", "R: 0 -1 0 0 0 -1 1 0 0\nT: 1 2\n");
  check_mentions(refused("day"), {"calib_velo_to_cam.txt", "line 2", "T has 2 numbers"});
  remove(folder / "day/calib_velo_to_cam.txt");
  check_mentions(refused("day/calib_cam_to_cam.txt"), {"calib_velo_to_cam.txt"});
  check_mentions(refused("day"), {"folder without both"});
}

TEST_CASE("a scan's calibration and image are found in each of KITTI's layouts") {
  const Scratch root;
  const auto check = [&](const char* scan, const char* calibration, const char* image) {
    CHECK(detail::surroundings_of(root / scan).calibration.empty());
    write_file(root / calibration, "");
    CHECK(detail::surroundings_of(root / scan).calibration == root / calibration);
    CHECK(detail::surroundings_of(root / scan).image == root / image);
  };
  check("a/velodyne/7.bin", "a/calib/7.txt", "a/image_2/7.png");
  check("b/velodyne/0003/7.npy", "b/calib/0003.txt", "b/image_02/0003/7.png");
  check("c/drive/velodyne_points/data/7.bin", "c/calib_cam_to_cam.txt",
        "c/drive/image_02/data/7.png");
}

}  // namespace encoding::testing::calibrations
