#pragma once

// What the commands are told. An empty optional or path is a flag that was not given.

#include <filesystem>
#include <string>
#include <vector>

#include "encoding/cli/options.hpp"
#include "encoding/detection/training/task.hpp"

namespace encoding::detail::program::detect3d {

struct TrainOptions : TrainCommand {
  DetectionTask task;
};

struct EvalOptions : CommandOptions {
  ScanOptions data;
  DetectorChoice model;
  std::string split = "val";
  std::filesystem::path results;
  std::filesystem::path out{};
};

struct PredictOptions : CommandOptions {
  ScanOptions data;
  DetectorChoice model;
  std::vector<std::string> scans;
  std::string split = "val";
  std::filesystem::path calibration;
  Size image_size{375, 1242};
  std::filesystem::path out;
  bool pictures = true;
};

}  // namespace encoding::detail::program::detect3d
