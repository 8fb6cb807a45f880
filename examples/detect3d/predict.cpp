#include <algorithm>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "common/output.hpp"
#include "detect3d/commands.hpp"
#include "detect3d/model.hpp"
#include "detect3d/scans.hpp"
#include "encoding/detection/birds_eye.hpp"

namespace detect3d {
namespace {

namespace fs = std::filesystem;

struct ScanInput {
  fs::path file;
  KittiFiles beside;  // where KITTI's layout would have its other files
  std::optional<KittiCamera> camera;
  std::vector<KittiObject> labels;
};

std::vector<fs::path> scan_files(const PredictOptions& options) {
  detail::require(options.scans.empty() != options.data.root.empty(),
                  "give scans or folders of them, or else --data-root");
  std::vector<fs::path> files;
  if (options.scans.empty()) {
    for (const KittiFiles& frame : kitti_split(options.data.root, options.split)) {
      files.push_back(frame.scan());
    }
  }
  for (const fs::path path : options.scans) {
    const std::vector found =
        is_directory(path) ? detail::files_ending_in(path, ".bin") : std::vector{path};
    detail::require(!found.empty(), path.string(), " holds no scan, NAME.bin");
    files.insert(files.end(), found.begin(), found.end());
  }
  return files;
}

std::vector<ScanInput> open_scans(const PredictOptions& options, const Process& process) {
  std::vector<ScanInput> inputs;
  std::map<std::string, fs::path> names;
  Index without_camera = 0;
  Index without_image = 0;
  for (const fs::path& file : scan_files(options)) {
    detail::check_scan_size(file, options.data.point_dimensions);
    const KittiFiles beside{absolute(file).lexically_normal().parent_path().parent_path(),
                            file.stem().string()};
    const auto [earlier, is_new] = names.emplace(beside.id, file);
    detail::require(is_new, earlier->second.string(), " and ", file.string(),
                    " would have the same result file; predict them into different folders");
    ScanInput& input = inputs.emplace_back(ScanInput{file, beside});
    if (options.calibration.empty() && !is_directory(beside.calibration().parent_path())) {
      ++without_camera;
      continue;
    }
    const bool has_image = exists(beside.image());
    without_image += has_image ? 0 : 1;
    input.camera.emplace(
        options.calibration.empty() ? beside.calibration() : options.calibration,
        has_image ? detail::stored_image_size(beside.image()) : options.image_size);
    if (options.pictures && exists(beside.labels()))
      input.labels = read_kitti_labels(beside.labels());
  }
  if (without_camera > 0) {
    process.say(detail::text("notice: scans with no calibration: ", without_camera,
                             "; they are used whole, and get NAME.json. --calib gives them one"));
  }
  if (without_image > 0) {
    process.say(detail::text("notice: scans with no image: ", without_image,
                             "; they take --image-size ", options.image_size));
  }
  return inputs;
}

Json boxes_json(const std::vector<Detection>& detections) {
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

Image picture_of(const ScanInput& input, const PointCloud& points,
                 const std::vector<Detection>& detections, const PointRange& range) {
  BirdsEyeView view(range);
  view.draw(points);
  for (const KittiObject& label : input.labels) {
    if (label.is("Car")) view.draw(input.camera->lidar_box(label), {60, 220, 90});
  }
  for (const Detection& found : detections) view.draw(found.box, {255, 70, 160});
  return view.image();
}

void predict_scans(const std::vector<ScanInput>& inputs, const Model& model,
                   const PredictOptions& options, const Rank& rank) {
  rank.agree("their scans", detail::text(inputs.size()));
  const std::unique_ptr<Network> network = model.on(rank);
  const auto read = [&](Index i) {
    LidarScan scan = read_scan(inputs[i].file, options.data.point_dimensions);
    if (inputs[i].camera) scan.points = inputs[i].camera->visible(std::move(scan.points));
    return scan;
  };
  const auto write = [&](Index i, const PointCloud& points) {
    const ScanInput& input = inputs[i];
    const std::vector<Detection> found = network->detect(points, options.model.decode);
    const std::string stem = (options.out / input.beside.id).string();
    std::string boxes = boxes_json(found).dump();
    if (input.camera) {
      write_kitti_results(stem + ".txt", input.camera->results(found));
    } else {
      write_file(stem + ".json", boxes + '\n');
    }
    if (options.pictures) {
      write_png(stem + ".png", picture_of(input, points, found, model.spec.voxels.range));
    }
    return boxes;
  };
  const std::vector<std::string> boxes = for_scans(rank, std::ssize(inputs), read, write).value();
  rank.say(
      detail::text("wrote the results of ", inputs.size(), " scans to ", options.out.string()));
  if (!options.json || !rank.leads) return;
  Json predictions = Json::array();
  for (Index i = 0; i < std::ssize(inputs); ++i) {
    predictions.push_back({{"file", inputs[i].file.string()}, {"boxes", Json::parse(boxes[i])}});
  }
  print_json({{"predictions", predictions}});
}

}  // namespace

Work predict(const PredictOptions& options, const Process& process) {
  const auto inputs = std::make_shared<std::vector<ScanInput>>(open_scans(options, process));
  const auto model = std::make_shared<Model>(options, options.model, process);
  for (const ScanInput& input : *inputs) {
    make_results_folder(options.out, input.beside);
    std::error_code absent;
    detail::require(
        !equivalent(options.out / (input.beside.id + ".txt"), options.calibration, absent),
        "a result would replace ", options.calibration.string(), "; give another --out");
  }
  return [&options, inputs, model](const Rank& rank) {
    predict_scans(*inputs, *model, options, rank);
  };
}

}  // namespace detect3d
