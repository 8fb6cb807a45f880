#pragma once

// What can only be seen in a whole set of scans, and is checked before any work on it.

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "encoding/core/words.hpp"
#include "encoding/data/check/check_samples.hpp"
#include "encoding/detection/kitti_camera.hpp"
#include "encoding/detection/scan_file.hpp"

namespace encoding {

/// What one scan holds.
struct ScanFacts {
  std::filesystem::path file{};
  Index points = 0;
  Index in_range = 0;
  Index above_or_below = 0;  ///< in range along x and y, but not along z
  Index usable = 0;          ///< in range, and seen by the camera if there is one
  LidarPoint median{};       ///< of each coordinate; only if no point is usable
  ReflectanceFacts reflectance{};
  Index digest = 0;  ///< of the points
};

namespace detail {

inline bool is_over(const PointRange& range, const LidarPoint& point) {
  return point.x >= range.x_min && point.x < range.x_max && point.y >= range.y_min &&
         point.y < range.y_max;
}
inline bool is_inside(const PointRange& range, const LidarPoint& point) {
  return is_over(range, point) && point.z >= range.z_min && point.z < range.z_max;
}

inline LidarPoint median_point(PointCloud points) {
  LidarPoint median;
  if (points.empty()) return median;
  const auto middle = points.begin() + std::ssize(points) / 2;
  for (const auto axis : {&LidarPoint::x, &LidarPoint::y, &LidarPoint::z}) {
    std::ranges::nth_element(points, middle, {}, axis);
    median.*axis = (*middle).*axis;
  }
  return median;
}

/// A range in the form that the command line takes.
inline std::string range_text(const PointRange& range) {
  return text(range.x_min, ',', range.y_min, ',', range.z_min, ',', range.x_max, ',', range.y_max,
              ',', range.z_max);
}

}  // namespace detail

/// Reads a scan to learn its facts. `camera` may be null.
inline ScanFacts scan_facts(const std::filesystem::path& file, Index dimensions,
                            const PointRange& range, const KittiCamera* camera) {
  PointCloud points = read_scan(file, dimensions, 1).points;
  ScanFacts facts{
      .file = file, .points = std::ssize(points), .reflectance = reflectance_of(points)};
  const std::string_view bytes(reinterpret_cast<const char*>(points.data()),
                               points.size() * sizeof(LidarPoint));
  facts.digest = detail::Digest().add(bytes).value();
  PointCloud inside;
  for (const LidarPoint& point : points) {
    if (detail::is_inside(range, point)) {
      inside.push_back(point);
    } else if (detail::is_over(range, point)) {
      ++facts.above_or_below;
    }
  }
  facts.in_range = std::ssize(inside);
  facts.usable =
      camera != nullptr ? std::ssize(camera->visible(std::move(inside))) : facts.in_range;
  if (facts.usable == 0) facts.median = detail::median_point(std::move(points));
  return facts;
}

namespace detail {

/// Reads all scans, with `read(index)`, and refuses the set with all the files that are bad.
inline std::vector<ScanFacts> check_scans(const std::vector<std::string>& files,
                                          const std::function<ScanFacts(Index)>& read,
                                          const DataOptions& options) {
  struct CheckedScan {
    ScanFacts facts;
    std::vector<Problem> problems{};
  };
  std::vector<ScanFacts> all;
  std::vector<Problem> problems;
  for (CheckedScan& scan :
       check_samples<CheckedScan>({.split = "scans",
                                   .count = std::ssize(files),
                                   .file = [&](Index i) { return files[i]; },
                                   .read = [&](Index i) { return CheckedScan{read(i)}; },
                                   .can_skip = false},
                                  options)) {
    all.push_back(std::move(scan.facts));
    append(problems, std::move(scan.problems));
  }
  require_no_problems(problems);
  return all;
}

}  // namespace detail

/// Refuses a set that has no point in range, since its range or its units must be wrong. Some scans
/// with none are ordinary, and so is a lone one that lies beside the range: they get a notice.
inline std::vector<std::string> check_points_in_range(std::span<const ScanFacts> scans,
                                                      const PointRange& range) {
  constexpr Index fewest = 32;  // With fewer points a scan is as good as empty.
  std::vector<const ScanFacts*> outside;
  for (const ScanFacts& scan : scans) {
    if (scan.usable == 0 && scan.points >= fewest) outside.push_back(&scan);
  }
  if (outside.empty()) return {};
  const ScanFacts& first = *outside.front();
  const std::string cause =
      first.in_range > 0
          ? detail::text(first.file.string(), " has ", first.in_range,
                         " there, but its camera sees none; check its calibration")
          : detail::text("the points of ", first.file.string(), " lie around x ", first.median.x,
                         ", y ", first.median.y, ", z ", first.median.z,
                         "; give a `range` that holds them, in metres with x forward and z up");
  const bool lone_and_beside = scans.size() == 1 && first.above_or_below + first.in_range == 0;
  detail::require(lone_and_beside || std::ranges::any_of(scans, &ScanFacts::usable),
                  "no scan has a usable point in the range ", detail::range_text(range), ": ",
                  cause);
  return {detail::text("scans with no usable point in the range: ", outside.size(), "; ", cause)};
}

/// Notices that name the validation scans which are also trained on, under any name.
inline std::vector<std::string> scans_in_both(std::span<const ScanFacts> train,
                                              std::span<const ScanFacts> val) {
  std::set<std::filesystem::path> files;
  std::map<Index, std::string> names;
  for (const ScanFacts& scan : train) {
    files.insert(scan.file);
    if (scan.points > 0) names.emplace(scan.digest, scan.file.stem().string());
  }
  std::vector<std::string> shared;
  std::vector<std::string> copies;
  for (const ScanFacts& scan : val) {
    const std::string name = scan.file.stem().string();
    if (files.contains(scan.file)) {
      shared.push_back(name);
    } else if (const auto twin = names.find(scan.digest); twin != names.end()) {
      copies.push_back(name + " = " + twin->second);
    }
  }
  std::vector<std::string> notices;
  const auto add = [&](const std::vector<std::string>& found, const char* what) {
    if (found.empty()) return;
    notices.push_back(detail::text(found.size(), " of ", val.size(), " validation ", what,
                                   ", so the score will be too high: ", detail::listed(found)));
  };
  add(shared, "frames are also in the training split");
  add(copies, "scans are identical to a training scan");
  return notices;
}

}  // namespace encoding
