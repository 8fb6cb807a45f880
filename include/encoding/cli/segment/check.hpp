#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <iomanip>
#include <memory>
#include <numeric>
#include <optional>
#include <sstream>
#include <string>
#include <vector>

#include "encoding/cli/command_line.hpp"
#include "encoding/cli/common_flags.hpp"
#include "encoding/cli/segment/data_flags.hpp"
#include "encoding/data/check.hpp"
#include "encoding/data/dataset.hpp"
#include "encoding/data/overlay.hpp"
#include "encoding/data/patch_sampler.hpp"
#include "encoding/data/sampler.hpp"
#include "encoding/inference/segmenter_card_file.hpp"
#include "encoding/io/outputs.hpp"
#include "encoding/io/png.hpp"
#include "encoding/train/segmentation/scoring.hpp"

namespace encoding::detail::program::segment {

struct CheckOptions {
  DataOptions data;
  AugmentOptions augment;
  std::vector<std::string> splits;
  std::string train_split;
  bool no_val = false;
  bool all = false;
  bool json = false;
  bool overwrite = false;
  std::filesystem::path draw;
  Index draw_count = 16;
  std::uint64_t seed = 1;
};

inline void print_report(CheckReport report) {
  for (std::string& notice : report.notices) notice = with_spelled_options(notice);
  Json result{{"splits", Json::object()},
              {"problems", Json::array()},
              {"notices", report.notices},
              {"classes", report.class_names},
              {"label_reading", report.label_reading},
              {"layout", report.layout},
              {"pixel_type", pixel_type_names[static_cast<std::size_t>(report.pixels.type)]},
              {"channels", report.channels}};
  const auto json_of = [](Size size) {
    return Json{{"width", size.width}, {"height", size.height}};
  };
  for (const SplitReport& split : report.splits) {
    result["splits"][split.name] = {{"images", split.images},
                                    {"pixels_per_class", split.pixels_per_class},
                                    {"ignored", split.ignored},
                                    {"images_from", split.images_from},
                                    {"labels_from", split.labels_from},
                                    {"sizes",
                                     {{"smallest", json_of(split.sizes.smallest)},
                                      {"median", json_of(split.sizes.median)},
                                      {"largest", json_of(split.sizes.largest)}}}};
    if (split.windows > 0) result["splits"][split.name]["windows"] = split.windows;
    for (const BandStatistics& band : split.bands) {
      result["splits"][split.name]["bands"].push_back({{"mean", band.mean},
                                                       {"deviation", band.deviation()},
                                                       {"min", band.least},
                                                       {"max", band.most}});
    }
  }
  for (const Problem& problem : report.problems) {
    result["problems"].push_back({{"kind", problem.kind},
                                  {"file", problem.file},
                                  {"message", with_spelled_options(problem.message)},
                                  {"fix", with_spelled_options(problem.fix)}});
  }
  print_json(result);
}

inline std::string describe(const SizeRange& sizes) {
  if (sizes.smallest == sizes.largest) return text("all ", sizes.median);
  return text(sizes.smallest, " to ", sizes.largest, ", median ", sizes.median);
}

inline std::string band_table(const std::vector<BandStatistics>& bands, const PixelFormat& pixels) {
  if (bands.empty() || bands.front().count == 0) return {};
  std::ostringstream table;
  table << "   band         mean    deviation          min          max\n";
  for (std::size_t i = 0; i < bands.size(); ++i) {
    const bool is_repeated = pixels.file_bands == 1 && pixels.bands.empty();
    if (is_repeated && i > 0) break;
    table << std::setw(7) << (pixels.bands.empty() ? static_cast<Index>(i) + 1 : pixels.bands[i]);
    for (const double value :
         {bands[i].mean, bands[i].deviation(), bands[i].least, bands[i].most}) {
      table << std::setw(13) << value;
    }
    table << '\n';
  }
  return table.str();
}

inline void print_table(const CheckReport& report) {
  std::ostringstream table;
  if (!report.layout.empty()) table << "layout: " << report.layout << '\n';
  if (report.pixels.is_deep() || (report.channels != 3 && report.channels != 0)) {
    table << "pixels: " << name_of(report.pixels.type) << ", "
          << counted(report.channels, "channel") << '\n';
  }
  for (const SplitReport& split : report.splits) {
    const auto& pixels = split.pixels_per_class;
    const Index labelled = std::accumulate(pixels.begin(), pixels.end(), Index{0});
    table << split.name << ": " << counted(split.images, "image") << ", " << labelled
          << " labelled pixels, " << split.ignored << " ignored\n";
    if (split.images == 0) continue;
    table << "  images: " << split.images_from << " ("
          << (split.windows > 0 ? text("with ", split.windows, " windows of large scenes; ") : "")
          << describe(split.sizes) << ")\n";
    if (!split.labels_from.empty()) table << "  labels: " << split.labels_from << '\n';
    table << band_table(split.bands, report.pixels);
    if (labelled == 0) continue;
    table << "  class          pixels    share  name\n" << std::fixed << std::setprecision(2);
    for (std::size_t i = 0; i < pixels.size(); ++i) {
      table << std::setw(7) << i << std::setw(16) << pixels[i] << std::setw(8)
            << 100 * static_cast<double>(pixels[i]) / static_cast<double>(labelled) << "%  "
            << report.class_names[i] << (pixels[i] == 0 ? " (absent)\n" : "\n");
    }
  }
  print(table.str());
}

/// The first samples of a training run with this seed, as the network would see them.
inline void draw_samples(const CheckOptions& options, const std::string& split) {
  DataOptions checked = options.data;
  checked.check = true;
  const SegmentationData data = open_dataset(checked, split);
  const AnyTransform transform = train_transform(options.augment);
  const Sampler sampler(data.size(), {}, options.seed);
  std::optional<PatchSampler> patches;
  if (options.augment.pipeline == Pipeline::patches) patches.emplace(data, options.augment, 0);
  const Outputs outputs({"drawings", options.overwrite, data.info().paths});
  const auto file_of = [&](Index step) {
    const std::string stem =
        std::filesystem::path(data.name(sampler.indices(step).front())).filename();
    return options.draw / text(std::setfill('0'), std::setw(3), step, '-', stem, ".png");
  };
  for (Index step = 0; step < options.draw_count; ++step) outputs.check(file_of(step));
  for (Index step = 0; step < options.draw_count; ++step) {
    const Index index = sampler.indices(step).front();
    Random random = sampler.random(step, index);
    const Image drawing = side_by_side(
        patches ? (*patches)(index, random) : transform(data.load(index), random), data.info());
    outputs.write(file_of(step),
                  [&](const std::filesystem::path& draft) { write_png(draft, drawing); });
  }
  print_error_line(
      text("drew ", counted(options.draw_count, "sample"), " in ", options.draw.string()));
}

inline void notice_idle_flags(const CLI::App& command, const CheckOptions& options,
                              const std::vector<CLI::Option*>& augmentation) {
  for (const CLI::Option* const flag : command.get_options()) {
    if (flag->count() == 0) continue;
    const std::string name = flag->get_name();
    const bool is_for_drawing = std::ranges::count(augmentation, flag) > 0 ||
                                name == "--draw-count" || name == "--seed" || name == "--overwrite";
    const auto idle = [&](const char* why) {
      print_error_line("notice: " + name + " has no effect: " + why);
    };
    if (is_for_drawing && options.draw.empty()) {
      idle("it needs --draw");
    } else if (name == "--base-size" && options.augment.pipeline != Pipeline::encoding) {
      idle("this --pipeline resizes to --img-scale");
    } else if (name == "--device" || name == "--ranks" || name == "--precision") {
      idle("check runs no network");
    } else if (name == "--no-check") {
      idle("check reads every sample");
    }
  }
}

inline void check(CheckOptions options) {
  train_transform(options.augment);  // It refuses bad flags before the data is read.
  options.data = for_new_training(options.data);
  if (!options.train_split.empty() || options.no_val) {
    options.splits = {options.train_split.empty() ? "train" : options.train_split};
    if (!options.no_val && options.train_split != "val") options.splits.emplace_back("val");
  }
  const CheckReport report = check_dataset(options.data, options.splits);
  if (options.json) {
    print_report(report);
  } else {
    print_table(report);
  }
  for (const std::string& notice : report.notices) print_error_line("notice: " + notice);
  if (!report.problems.empty()) {
    const Index most = options.all ? std::ssize(report.problems) : 50;
    throw InputError(summarize(report.problems, most) +
                     (std::ssize(report.problems) > most ? "\n--all lists every one" : ""));
  }
  if (!options.json) print("no problems\n");
  if (!options.draw.empty()) draw_samples(options, report.splits.front().name);
}

/// Adds `check`. After printing its report, it throws an InputError if there are problems.
inline void add_check_command(CommandLine& line) {
  const auto options = std::make_shared<CheckOptions>();
  CLI::App& command = line.add_command(
      "check", "Read every sample; list all problems and the class frequencies",
      "Examples:\n"
      "  encoding-segment check --dataset folder --data-root data --ignore-index 11\n"
      "  encoding-segment check --data-root data --pipeline mmseg --crop-size 512 --draw preview");
  CLI::Option* const split =
      command.add_option("--split", options->splits, "The splits to read (default: train and val)")
          ->take_all();
  command
      .add_option("--train-split", options->train_split, "Read this split and val, as train does")
      ->excludes(split);
  command.add_flag("--no-val", options->no_val, "Leave val out")->excludes(split);
  command.add_flag("--all", options->all, "List every problem, and not 50 of each kind");
  command.add_flag("--json", options->json, "Print one JSON object");
  command.add_option("--threads,--workers", options->data.threads, "Threads (default: one a core)")
      ->check(within(0, 4096));
  add_path_flag(command, "--draw", options->draw,
                "Draw augmented samples with their masks into this folder");
  add_overwrite_flag(command, options->overwrite);
  command.add_option("--draw-count", options->draw_count, "How many")
      ->check(at_least(1))
      ->capture_default_str();
  command.add_option("--seed", options->seed, "The seed of their order and augmentation")
      ->capture_default_str();
  for (const char* flag : {"--device", "--ranks", "--precision"})
    command.add_option(flag, "Without effect here, so that all commands take it");
  add_data_flags(command, options->data);
  command.callback(
      [options, &command, augmentation = add_augment_flags(command, options->augment)] {
        require_flags_of_pipeline(command, options->augment);
        notice_idle_flags(command, *options, augmentation);
        check(*options);
      });
}

}  // namespace encoding::detail::program::segment
