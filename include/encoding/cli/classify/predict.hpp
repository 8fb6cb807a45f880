#pragma once

#include <algorithm>
#include <filesystem>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "encoding/cli/classify/model.hpp"
#include "encoding/cli/output.hpp"
#include "encoding/data/labels/label_files.hpp"

namespace encoding::detail::program::classify {

inline std::vector<std::string> list_images(const std::vector<std::string>& inputs) {
  std::vector<std::string> files;
  for (const std::string& input : inputs) {
    require(std::filesystem::exists(input), "there is no image or folder ", input);
    if (!std::filesystem::is_directory(input)) {
      files.push_back(input);
      continue;
    }
    const std::vector<std::filesystem::path> found = find_images(input);
    require(!found.empty(), "there are no images in ", input);
    files.insert(files.end(), found.begin(), found.end());
  }
  return files;
}

inline std::vector<std::string> class_names_of(const Model& model,
                                               const std::filesystem::path& list) {
  const Index classes = model.card.spec.classes;
  std::vector<std::string> names;
  if (list.empty()) {
    names = model.card.class_names;
    while (std::ssize(names) < classes) names.push_back(std::to_string(names.size()));
    return names;
  }
  names = parse_lines(list, parse_class_list);
  require(std::ssize(names) == classes, list.string(), " names ", names.size(), " classes, but ",
          model.file.string(), " has ", classes, "; give one name a line");
  return names;
}

/// The images of a batch that could be read.
struct Crops {
  std::vector<Index> positions;
  std::vector<float> values;
  std::string problems;  // a line for each other one
};

/// What one rank found.
struct Findings {
  std::vector<RankedClass> top;  // equally many for each image; the label -1 if it was not read
  std::string problems{};
};

/// Rank r takes images r, r + ranks, and so on. Its `top` has a place for each turn of any rank.
inline Findings classify_share(ClassifierNetwork& network, const Model& model,
                               const std::vector<std::string>& files, const PredictOptions& options,
                               Index kept, const Rank& rank) {
  const ClassifierCard& card = model.card;
  const ImageOptions reading = reading_for(model, options.image);
  const Index total = std::ssize(files);
  const Index turns = ceil_div(total, Index{rank.ranks});
  const auto read = [&](Index batch) {
    Crops crops;
    for (Index turn = batch * options.batch_size; turn < (batch + 1) * options.batch_size; ++turn) {
      const Index position = turn * rank.ranks + rank.host.rank();
      if (position >= total) break;
      try {
        const Image crop = naming_if_too_large(files[position], [&] {
          return central_view(read_image(files[position], reading), card.framing);
        });
        const std::vector<float> values = normalize(crop, card.normalization);
        crops.values.insert(crops.values.end(), values.begin(), values.end());
        crops.positions.push_back(position);
      } catch (const InputError& error) {
        crops.problems += text(error.what(), '\n');
      }
    }
    return crops;
  };
  Findings findings{std::vector<RankedClass>(turns * kept, {-1})};
  Progress progress({.unit = "image", .total = total, .out = rank.leads ? stderr : nullptr});
  for (const Crops& crops :
       Prefetcher<Crops>(read, {0, ceil_div(turns, options.batch_size), rank.workers})) {
    findings.problems += crops.problems;
    if (crops.positions.empty()) continue;
    const Index side = card.framing.crop;
    std::vector<float> logits;
    try {
      logits = network.logits({std::ssize(crops.positions), side, side, card.spec.in_channels},
                              crops.values);
    } catch (const OutOfMemory& error) {
      throw OutOfMemory(text(error.what(), "; the batch begins with ",
                             files[crops.positions.front()],
                             "; lower --batch-size or --crop-size"));
    }
    for (Index n = 0; const Index position : crops.positions) {
      const auto own = std::span(logits).subspan(n++ * card.spec.classes, card.spec.classes);
      std::ranges::copy(top_classes(own, kept), &findings.top[position / rank.ranks * kept]);
    }
    progress.update(min_of(crops.positions.back() + rank.ranks, total));
  }
  return findings;
}

/// `top` has each rank's findings in turn.
inline Json predictions_of(const std::vector<RankedClass>& top,
                           const std::vector<std::string>& files,
                           const std::vector<std::string>& names, Index kept, Index ranks) {
  Json predictions = Json::array();
  for (Index i = 0; i < std::ssize(files); ++i) {
    const Index first = i % ranks * (std::ssize(top) / ranks) + i / ranks * kept;
    if (top[first].label < 0) continue;
    Json own{{"file", files[i]}};
    for (const auto& [label, probability] : std::span(top).subspan(first, kept)) {
      own["top"].push_back(
          {{"class", label}, {"name", names[label]}, {"probability", probability}});
    }
    predictions.push_back(std::move(own));
  }
  return predictions;
}

inline std::string lines_of(const Json& predictions) {
  std::string lines;
  for (const Json& image : predictions) {
    lines += image["file"].get<std::string>() + '\n';
    for (const Json& entry : image["top"]) {
      lines += text("  ", decimals(entry["probability"], 4), "  ", entry["name"].get<std::string>(),
                    '\n');
    }
  }
  return lines;
}

inline Work predict(const PredictOptions& options, const ProgramProcess& process) {
  const std::vector<std::string> files = list_images(options.inputs);
  const auto model =
      read_model(options, options.model, "", {"numbers for the class names", "--classes"}, process);
  const std::vector<std::string> names = class_names_of(*model, options.classes);
  return [&options, model, files, names](const DeviceRank& rank) {
    rank.agree("their number of images", text(files.size()));
    const auto network = load_network(*model, rank);
    const Index kept = min_of(options.top, model->card.spec.classes);
    const Findings own = classify_share(*network, *model, files, options, kept, rank);
    std::string problems;
    for (const std::string& lines : gather(rank.host, own.problems)) problems += lines;
    const Json predictions = predictions_of(gather_values(rank.host, std::span(own.top)), files,
                                            names, kept, rank.ranks);
    if (rank.leads && !options.json) print(lines_of(predictions));
    require(problems.empty() || options.skip_bad, problems, "--skip-bad passes over such files");
    if (!problems.empty()) rank.say(problems + "notice: --skip-bad left those out");
    if (!rank.leads || !options.json) return;
    print_json({{"predictions", predictions},
                {"skipped", files.size() - predictions.size()},
                {"protocol", describe(model->card.framing)}});
  };
}

}  // namespace encoding::detail::program::classify
