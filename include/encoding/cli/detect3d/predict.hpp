#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "encoding/cli/detect3d/inputs.hpp"
#include "encoding/cli/output.hpp"
#include "encoding/detection/birds_eye.hpp"
#include "encoding/detection/scan_surroundings.hpp"

namespace encoding::detail::program::detect3d {

struct ScanInput {
  std::filesystem::path file;
  KittiFiles beside;  // where KITTI's layout would have its other files
  std::vector<std::filesystem::path> camera_files{};
  std::optional<KittiCamera> camera{};
  std::vector<KittiObject> labels{};
};

/// What a process's ranks share.
struct Prediction {
  Model model;
  std::vector<ScanInput> inputs{};
  float reflectance_scale = 1;
  std::shared_ptr<const Outputs> outputs{};
};

/// Beside .bin scans, .npy files are as likely to be labels or poses.
inline std::vector<std::filesystem::path> scans_in(const std::filesystem::path& folder,
                                                   const Process& process) {
  std::vector<std::filesystem::path> raw = files_ending_in(folder, ".bin");
  std::vector<std::filesystem::path> arrays = files_ending_in(folder, ".npy");
  if (raw.empty()) return arrays;
  if (!arrays.empty()) {
    process.say(text("notice: .npy files passed over beside the .bin scans of ", folder.string(),
                     ": ", arrays.size(), "; name them if they are scans"));
  }
  return raw;
}

inline std::vector<std::filesystem::path> scan_files(const PredictOptions& options,
                                                     const Process& process) {
  require(options.scans.empty() != options.data.root.empty(),
          "give scans or folders of them, or else --data-root");
  std::vector<std::filesystem::path> files;
  if (options.scans.empty()) {
    for (const KittiFiles& frame : kitti_split(options.data.root, options.split)) {
      files.push_back(frame.scan());
    }
  }
  for (const std::filesystem::path path : options.scans) {
    const std::vector found = is_directory(path) ? scans_in(path, process) : std::vector{path};
    require(!found.empty(), path.string(), " holds no scan, NAME.bin or NAME.npy");
    files.insert(files.end(), found.begin(), found.end());
  }
  return files;
}

inline std::vector<ScanInput> open_scans(const PredictOptions& options, Index dimensions,
                                         const Process& process) {
  std::vector<ScanInput> inputs;
  std::map<std::string, std::filesystem::path> names;
  Index without_camera = 0;
  Index without_image = 0;
  std::map<std::filesystem::path, KittiCalibration> calibrations;
  for (const std::filesystem::path& file : scan_files(options, process)) {
    check_scan_size(file, dimensions);
    const KittiFiles beside{absolute(file).lexically_normal().parent_path().parent_path(),
                            file.stem().string()};
    const auto [earlier, is_new] = names.emplace(beside.id, file);
    require(is_new, earlier->second.string(), " and ", file.string(),
            " would have the same result file; predict them into different folders");
    ScanInput& input = inputs.emplace_back(ScanInput{file, beside});
    const ScanSurroundings around = surroundings_of(file);
    const std::filesystem::path& path =
        options.calibration.empty() ? around.calibration : options.calibration;
    if (path.empty()) {
      ++without_camera;
      continue;
    }
    if (!calibrations.contains(path)) calibrations[path] = read_kitti_calibration(path);
    const KittiCalibration& calibration = calibrations[path];
    Size image = calibration.image;
    if (exists(around.image)) {
      image = stored_image_size(around.image);
    } else if (image.area() == 0 || options.given.contains("--image-size")) {
      image = options.image_size;
      ++without_image;
    }
    input.camera.emplace(calibration, image);
    const auto [of_camera, of_lidar] = calibration_files(path);
    input.camera_files = {of_camera, of_lidar, around.image};
    if (options.pictures && exists(around.labels)) input.labels = read_kitti_labels(around.labels);
  }
  if (without_camera > 0) {
    process.say(text("notice: scans with no calibration: ", without_camera,
                     "; they are not cut to a camera, and get NAME.json. --calib gives them one"));
  }
  if (without_image > 0) {
    process.say(text("notice: scans with no image: ", without_image, "; they take --image-size ",
                     options.image_size));
  } else {
    notice_idle(options, process, {"--image-size"}, "no scan has a calibration and lacks an image");
  }
  return inputs;
}

inline Json boxes_json(const std::vector<Detection>& detections) {
  Json boxes = Json::array();
  for (const auto& [box, score] : detections) {
    boxes.push_back({{"x", box.x},
                     {"y", box.y},
                     {"z", box.z},
                     {"width", box.width},
                     {"length", box.length},
                     {"height", box.height},
                     {"angle", wrap_angle(box.angle)},
                     {"score", score}});
  }
  return boxes;
}

inline Image picture_of(const ScanInput& input, const PointCloud& points,
                        const std::vector<Detection>& detections, const PointRange& range) {
  BirdsEyeView view(range);
  view.draw(points);
  for (const KittiObject& label : input.labels) {
    if (label.is("Car")) view.draw(input.camera->lidar_box(label), {60, 220, 90});
  }
  for (const Detection& found : detections) view.draw(found.box, {255, 70, 160});
  return view.image();
}

inline std::filesystem::path result_file(const ScanInput& input, const PredictOptions& options) {
  return options.out / (input.beside.id + (input.camera ? ".txt" : ".json"));
}
inline std::filesystem::path picture_file(const ScanInput& input, const PredictOptions& options) {
  return options.out / (input.beside.id + ".png");
}

inline std::shared_ptr<const Outputs> open_outputs(const Prediction& prediction,
                                                   const PredictOptions& options) {
  std::vector<KittiFiles> frames;
  std::vector<std::filesystem::path> files;
  for (const ScanInput& input : prediction.inputs) {
    frames.push_back(input.beside);
    files.push_back(result_file(input, options));
    if (options.pictures) files.push_back(picture_file(input, options));
  }
  std::vector<std::filesystem::path> inputs = kitti_inputs(frames);
  for (const ScanInput& input : prediction.inputs) {
    inputs.push_back(input.file);
    inputs.insert(inputs.end(), input.camera_files.begin(), input.camera_files.end());
  }
  inputs.push_back(prediction.model.source.file);
  return open_results(options.out, files, std::move(inputs), options);
}

inline void predict_scans(const Prediction& prediction, const PredictOptions& options,
                          const DeviceRank& rank) {
  const std::vector<ScanInput>& inputs = prediction.inputs;
  const DetectorCard& card = prediction.model.card;
  rank.agree("their scans", text(inputs.size()));
  const std::unique_ptr<DetectorNetwork> network = prediction.model.on(rank);
  const auto read = [&](Index i) {
    LidarScan scan =
        read_scan(inputs[i].file, card.reading.point_dimensions, prediction.reflectance_scale);
    if (inputs[i].camera) scan.points = inputs[i].camera->visible(std::move(scan.points));
    return scan;
  };
  const auto write = [&](Index i, const PointCloud& points) {
    const ScanInput& input = inputs[i];
    const std::vector<Detection> found =
        detect_scan(*network, input.file, points, options.model.decode);
    std::string boxes = boxes_json(found).dump();
    prediction.outputs->write(result_file(input, options), [&](const std::filesystem::path& draft) {
      write_file(draft,
                 input.camera ? format_kitti_results(input.camera->results(found)) : boxes + '\n');
    });
    if (options.pictures) {
      prediction.outputs->write(
          picture_file(input, options), [&](const std::filesystem::path& draft) {
            write_png(draft, picture_of(input, points, found, card.network.voxels.range));
          });
    }
    return boxes;
  };
  const std::vector<std::string> boxes = for_scans(rank, std::ssize(inputs), read, write).value();
  rank.say(text("wrote the results of ", inputs.size(), " scans to ", options.out.string()));
  if (!options.json || !rank.leads) return;
  Json predictions = Json::array();
  for (Index i = 0; i < std::ssize(inputs); ++i) {
    predictions.push_back({{"file", inputs[i].file.string()}, {"boxes", Json::parse(boxes[i])}});
  }
  print_json({{"predictions", predictions}});
}

inline Work predict(const PredictOptions& options, const ProgramProcess& process) {
  notice_idle(options, process, {"--seed"}, "predicting draws no random numbers");
  notice_idle_box_flags(options, options.model.decode, process);
  const auto prediction =
      std::make_shared<Prediction>(Prediction{{options, options.model, options.data, process}});
  const DetectorCard& card = prediction->model.card;
  const Index dimensions = card.reading.point_dimensions;
  const std::vector<ScanInput>& inputs = prediction->inputs =
      open_scans(options, dimensions, process);
  const auto read = [&](Index i) {
    const std::optional<KittiCamera>& camera = inputs[i].camera;
    return scan_facts(inputs[i].file, dimensions, card.network.voxels.range,
                      camera ? &*camera : nullptr);
  };
  std::vector<std::string> files;
  for (const ScanInput& input : inputs) files.push_back(input.file);
  prediction->reflectance_scale =
      check_for_use(check_scans(files, read, scan_check_options(options.machine.workers, process)),
                    card, options.data, options, process);
  prediction->outputs = open_outputs(*prediction, options);
  return
      [&options, prediction](const DeviceRank& rank) { predict_scans(*prediction, options, rank); };
}

}  // namespace encoding::detail::program::detect3d
