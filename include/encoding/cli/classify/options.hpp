#pragma once

// What each command is told. An empty optional or path is a flag that was not given.

#include <filesystem>
#include <string>
#include <vector>

#include "encoding/cli/onnx_flags.hpp"
#include "encoding/cli/options.hpp"
#include "encoding/train/classification/task.hpp"

namespace encoding::detail::program::classify {

struct TrainOptions : TrainCommand {
  ClassificationTask task;
};

struct EvalOptions : CommandOptions {
  ClassifierChoice model;
  DataOptions data;
  std::string split = "val";
  Index batch_size = 32;
};

struct PredictOptions : CommandOptions {
  ClassifierChoice model;
  std::vector<std::string> inputs;
  std::filesystem::path classes;
  ImageOptions image;
  Index top = 5;
  Index batch_size = 16;
  bool skip_bad = false;
};

struct ExportOptions : CommandOptions {
  ClassifierChoice model;
  std::filesystem::path out;
  OnnxChoice onnx{};
};

}  // namespace encoding::detail::program::classify
