#pragma once

// What each command is told. Each reads what a process's ranks share, and returns a rank's work.

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "classify/network.hpp"
#include "common/launch.hpp"
#include "encoding/data/classification/loader.hpp"
#include "encoding/data/options.hpp"

namespace classify {

/// These override what weights say of themselves.
struct ModelOptions {
  std::optional<std::string> model;
  std::optional<std::string> backbone;
  std::optional<bool> rectify;
  std::optional<bool> rectify_avg;
  std::optional<Framing::Style> style;
  std::optional<Index> crop;
  std::optional<Index> base;
  std::optional<Filter> filter;
};

struct TrainOptions : TrainingOptions {
  ModelOptions model;
  DataOptions data;
  ClassifierRegularizers regularizers;
  TargetOptions targets;
  bool rand_augment = false;
  double flip = 0.5;
  std::optional<double> jitter;
  std::optional<double> lighting;
  std::optional<Index> val_batch_size;
};

struct EvalOptions : CommandOptions {
  ModelOptions model;
  DataOptions data;
  std::string split = "val";
  Index batch_size = 32;
};

struct PredictOptions : CommandOptions {
  ModelOptions model;
  std::vector<std::string> inputs;
  std::filesystem::path classes;
  ImageOptions image;
  Index top = 5;
  Index batch_size = 16;
  bool skip_bad = false;
};

struct ExportOptions : CommandOptions {
  ModelOptions model;
  std::filesystem::path out;
};

Work train(const TrainOptions& options, const Process& process);
Work eval(const EvalOptions& options, const Process& process);
Work predict(const PredictOptions& options, const Process& process);
Work export_model(const ExportOptions& options, const Process& process);

}  // namespace classify
