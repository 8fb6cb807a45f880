#pragma once

#include <bit>
#include <optional>
#include <string>

#include "encoding/cli/common_flags.hpp"
#include "encoding/cli/detect3d/options.hpp"

namespace encoding::detail::program::detect3d {

inline PointRange parse_range(const std::string& text) {
  const auto parts = split(text, ",");
  RangeBounds bounds{};
  try {
    for (std::size_t i = 0; i < bounds.size(); ++i) {
      require(parts.size() == bounds.size(), "it must be six numbers");
      const std::optional<double> number = decimal_number(parts[i]);
      require(number.has_value(), "'", parts[i], "' is no decimal number");
      bounds[i] = static_cast<float>(*number);
    }
    const auto range = std::bit_cast<PointRange>(bounds);
    static_cast<void>(SecondOptions{{range}}.encoded_grid());
    return range;
  } catch (const InputError& error) {
    throw CLI::ValidationError("--range", "'" + text + "': " + error.what());
  }
}

inline void add_data_flags(CLI::App& app, ScanOptions& data) {
  app.option_defaults()->group("Data");
  add_path_flag(app, "--data-root", data.root, "KITTI's folder, with training/ and ImageSets/");
  app.add_option("--point-dims", data.point_dimensions,
                 "The values of a point in a .bin scan (default: the weights', else 4)")
      ->check(within(3, 64));
  app.add_option("--reflectance-scale", data.reflectance_scale,
                 "Divides the reflectance (default: the weights', else 1 or 255 by the values)")
      ->check(within(1e-6, 1e12));
}

inline void add_model_flags(CLI::App& app, CommandOptions& options, DetectorChoice& model,
                            std::optional<Index>& max_voxels, const std::string& voxels_help) {
  add_weights_flag(app, options);
  app.add_option_function<std::string>(
         "--range", [&model](const std::string& text) { model.range = parse_range(text); },
         "Low, then high x,y,z in metres (default: the weights', else 0,-40,-3,70.4,40,1)")
      ->type_name("X,Y,Z,X,Y,Z");
  app.add_option("--max-voxels", max_voxels, voxels_help)->check(within(1, 1e8));
  DecodeOptions& decode = model.decode;
  app.option_defaults()->group("Boxes");
  app.add_option("--min-score", decode.min_score, "The least that a box must have")
      ->check(within(0, 1))
      ->capture_default_str();
  add_choice<std::optional<ScoreDecay>, std::optional<ScoreDecay>>(
      app, "--nms", decode.soft_nms,
      {{"greedy", std::nullopt},
       {"linear", ScoreDecay::linear},
       {"gaussian", ScoreDecay::gaussian}},
      "Drop boxes that meet a better one, or lower their scores by soft-NMS")
      ->default_str("greedy");
  app.add_option("--nms-iou", decode.nms_threshold, "Where greedy and linear suppression begin")
      ->check(within(0, 1))
      ->capture_default_str();
  app.add_option("--max-boxes", decode.max_boxes, "In a scan")
      ->check(within(1, 1000))
      ->capture_default_str();
}

/// For the commands that only detect.
inline void add_model_flags(CLI::App& app, CommandOptions& options, DetectorChoice& model) {
  add_model_flags(app, options, model, model.decode.max_voxels,
                  "Use only a scan's first voxels (default: all)");
}

/// Takes out the shared flags that mean nothing here.
inline void remove_flags(CLI::App& app, std::initializer_list<const char*> names) {
  for (const char* const name : names) app.remove_option(app.get_option(name));
}

}  // namespace encoding::detail::program::detect3d
