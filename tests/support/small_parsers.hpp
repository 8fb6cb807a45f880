#pragma once

// The parsers of the small texts that come with weights and scans, with sound inputs to mutate.
// Whatever the bytes, a parser throws an InputError or gives a result that keeps its promises.

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <set>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "encoding/detection/kitti_calibration.hpp"
#include "encoding/detection/scan_npy.hpp"
#include "encoding/io/weights/hub_server.hpp"
#include "encoding/io/weights/shards.hpp"
#include "encoding/models/recognition/tensor_names.hpp"
#include "encoding/models/recognition/wrappers.hpp"

namespace encoding::testing::small_parsers {

inline void promise(bool kept, const char* what) {
  if (!kept) throw std::logic_error(what);
}

inline void promise_safe_path(const std::string& name) {
  const std::filesystem::path path(name);
  promise(path.is_relative() && path == path.lexically_normal() && !name.starts_with("..") &&
              name.find_first_of(" ?#%@\\\r\n") == std::string::npos,
          "a name stays in its folder and its URL");
}

inline void hub_name(std::string_view bytes) {
  const auto name = detail::parse_hub_name(bytes);
  detail::require(name.has_value(), "it is no name");
  promise_safe_path(name->model);
  promise_safe_path(name->revision);
  promise(bytes == name->model || bytes == name->model + '@' + name->revision, "nothing is lost");
}

inline void shard_index(std::string_view bytes) {
  for (const auto& [shard, tensors] : detail::parse_shard_index(bytes)) {
    promise_safe_path(shard);
    promise(shard.find('/') == std::string::npos && !tensors.empty(), "a shard is of use");
  }
}

inline void http_header(std::string_view bytes) {
  detail::HttpAnswer answer;
  for (const std::string_view line : detail::split(bytes, "\n")) answer.add_line(line);
  static_cast<void>(answer.asked_wait());
  detail::HubAnswer described;
  described.add(answer);
  promise((described.commit + described.hash).find_first_not_of("0123456789abcdef") ==
              std::string::npos,
          "what names files in the cache is hexadecimal");
}

inline void calibration(std::string_view bytes) {
  const std::vector<TextLine> lines = detail::text_lines(bytes);
  const detail::KittiCalibration camera = detail::parse_camera_calibration(lines);
  for (const detail::AffineMap& map :
       {camera.projection, camera.from_lidar, detail::parse_lidar_calibration(lines)}) {
    promise(std::abs(map.determinant()) > 0, "a matrix has an inverse");
  }
  promise(camera.image == Size{} || camera.image.area() > 0, "an image has pixels");
}

inline void npy_scan(std::string_view bytes) {
  const detail::ScanValues values = detail::npy_values(bytes, 4);
  promise(values.points() * values.dimensions == values.count(), "points are whole");
  for (Index i = 0; i < values.points(); ++i) static_cast<void>(values.at(i, 2));
}

inline void wrapped_names(std::string_view bytes) {
  Weights weights;
  std::set<std::string_view> given;
  for (const std::string_view name : detail::split(bytes, " ")) {
    if (given.insert(name).second) weights.state.push_back({std::string(name), {1, 1}, {1}});
  }
  detail::remove_wrappers(weights, [](const StateDict& state) {
    return detail::side_of(state, "a.0.weight") > 0 ? 1 : 0;
  });
  std::set<std::string> names;
  for (const NamedArray& array : weights.state) {
    promise(names.insert(array.name).second && array.values.size() == 1, "tensors stay apart");
  }
  promise(names.size() == given.size() || weights.metadata.contains(detail::wrapper_extras_key),
          "what is left out is noted");
}

struct Parser {
  const char* name;
  void (*parse)(std::string_view bytes);
  std::string sample;

  /// Whether the bytes were taken.
  [[nodiscard]] bool takes(std::string_view bytes) const {
    try {
      parse(bytes);
      return true;
    } catch (const InputError&) {
      return false;
    }
  }
};

inline std::vector<Parser> all() {
  const std::string npy = "{'descr': '>f2', 'fortran_order': True, 'shape': (2, 4), }";
  return {
      {"hub name", hub_name, "timm/resnet18.a1_in1k@refs/pr/1"},
      {"shard index", shard_index,
       R"({"metadata": {}, "weight_map": {"a": "m-1.safetensors", "b": "m-2.bin"}})"},
      {"HTTP header", http_header,
       detail::text("HTTP/1.1 429 X\r\nX-Repo-Commit: ", std::string(40, 'a'),
                    "\r\nX-Linked-ETag: W/\"", std::string(64, 'b'),
                    "\"\r\nRateLimit: \"api\";r=0;t=5\r\nRetry-After: 3\r\n")},
      {"calibration", calibration,
       "S_rect_02: 1.242e+03 375\nR_rect_00: 1 0 0 0 1 0 0 0 1\n"
       "P_rect_02: 7 0 6 4 0 7 1 0 0 0 1 0\nR: 0 -1 0 0 0 -1 1 0 0\nT: 0 0 -0.25\n"},
      {"NumPy scan", npy_scan,
       detail::text("\x93NUMPY\1", '\0', static_cast<char>(npy.size()), '\0', npy,
                    std::string(16, '@'))},
      {"wrapped names", wrapped_names,
       "net.a.module.0.weight net.a.module.1.x.bias net.b.weight loss.weight ema.a.0.weight std"}};
}

}  // namespace encoding::testing::small_parsers
