#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "encoding/cli/output.hpp"
#include "encoding/cli/segment/model.hpp"
#include "encoding/cli/segment/polygons.hpp"
#include "encoding/cli/segment/protocol.hpp"
#include "encoding/io/find_images.hpp"
#include "encoding/io/image_file.hpp"
#include "encoding/io/npy.hpp"
#include "encoding/io/outputs.hpp"

namespace encoding::detail::program::segment {

struct Job {
  std::filesystem::path image;
  std::string stem;  // of the files to write, with their folder
  std::string name;  // of the image, under the folder that was given
};

inline std::vector<std::string> endings(const PredictFilesOptions& options) {
  std::vector<std::string> all{".png"};
  if (options.logits) all.emplace_back(".npy");
  if (options.overlay) all.emplace_back(".overlay.png");
  if (options.confidence) all.emplace_back(".confidence.png");
  return all;
}

inline std::filesystem::path resolved(const std::filesystem::path& path) {
  return std::filesystem::weakly_canonical(std::filesystem::absolute(path));
}

inline bool is_inside(const std::filesystem::path& path, const std::filesystem::path& folder) {
  return resolved(path).native().starts_with((resolved(folder) / "").native());
}

/// Refuses to write one file twice.
inline void require_distinct(const std::vector<Job>& jobs, const PredictFilesOptions& options) {
  std::map<std::filesystem::path, const Job*> writers;
  for (const Job& job : jobs) {
    for (const std::string& ending : endings(options)) {
      const std::filesystem::path file = resolved(job.stem + ending);
      const auto [writer, is_first] = writers.emplace(file, &job);
      require(is_first, writer->second->image.string(), " and ", job.image.string(),
              " would both give ", job.stem, ending, "; rename one, or predict them apart");
    }
  }
}

inline std::vector<Job> list_jobs(const PredictFilesOptions& options) {
  require(!std::filesystem::exists(options.out) || std::filesystem::is_directory(options.out),
          "--out wants a folder, but ", options.out.string(), " is a file");
  std::vector<Job> jobs;
  const auto add = [&](const std::filesystem::path& image, const std::filesystem::path& name) {
    jobs.push_back({image, (options.out / name).replace_extension().string(), name.string()});
  };
  for (const std::filesystem::path input :
       options.inputs) {  // NOLINT(performance-implicit-conversion-in-loop)
    require(std::filesystem::exists(input), "there is no image or folder ", input.string());
    if (!std::filesystem::is_directory(input)) {
      add(input, input.filename());
      continue;
    }
    const std::size_t before = jobs.size();
    const bool holds_out = is_inside(options.out, input) && !is_inside(input / "x", options.out);
    for (const std::filesystem::path& image : find_images(input)) {
      if (!holds_out || !is_inside(image, options.out)) add(image, image.lexically_relative(input));
    }
    require(jobs.size() > before, "there are no images in ", input.string());
  }
  require_distinct(jobs, options);
  return jobs;
}

inline std::shared_ptr<const Outputs> checked_outputs(const std::vector<Job>& jobs,
                                                      const Model& model,
                                                      const PredictFilesOptions& options) {
  OutputOptions rule{"predictions", options.overwrite, options.named_files};
  rule.inputs.push_back(model.file);
  for (const Job& job : jobs) rule.inputs.push_back(job.image);
  auto outputs = std::make_shared<const Outputs>(rule);
  for (const Job& job : jobs) {
    for (const std::string& ending : endings(options)) outputs->check(job.stem + ending);
  }
  if (options.polygons) outputs->check(polygons_file(options.out));
  return outputs;
}

inline Image overlay(const Image& image, const Prediction& prediction, const Palette& colors) {
  Image picture(image.size, 3);
  for (Index i = 0; i < image.size.area(); ++i) {
    const int tint = colors[prediction.classes[i]].hex();
    for (int c = 0; c < 3; ++c) {
      const int level = image.values[i * image.channels + (image.channels < 3 ? 0 : c)];
      picture.values[3 * i + c] =
          static_cast<std::uint8_t>((level + (tint >> (16 - 8 * c) & 255)) / 2);
    }
  }
  return picture;
}

inline void write_files(const std::string& stem, const Image& image, const Prediction& prediction,
                        const SegmenterCard& card, const PredictFilesOptions& options,
                        const Outputs& outputs) {
  const Shape shape = prediction.shape;
  const auto write_picture = [&](const char* ending, const Image& picture) {
    outputs.write(stem + ending,
                  [&](const std::filesystem::path& draft) { write_png(draft, picture); });
  };
  outputs.write(stem + ".png", [&](const std::filesystem::path& draft) {
    write_mask(draft, prediction, card, options.submission);
  });
  if (options.logits) {
    outputs.write(stem + ".npy", [&](const std::filesystem::path& draft) {
      write_npy(draft, {shape.channels, shape.height, shape.width},
                to_channels_first(prediction.logits, shape));
    });
  }
  if (options.overlay) write_picture(".overlay.png", overlay(image, prediction, card.colors));
  if (options.confidence) {
    Image grey(image.size);
    std::ranges::transform(prediction.confidence, grey.values.begin(), [](float probability) {
      return static_cast<std::uint8_t>(std::lround(255 * probability));
    });
    write_picture(".confidence.png", grey);
  }
}

/// Predicts this rank's share, and returns a line for each image that could not be read.
inline std::string run_jobs(SegmenterNetwork& network, const std::vector<Job>& jobs,
                            const Model& model, const PredictFilesOptions& options,
                            const Outputs& outputs, const Rank& rank) {
  const SegmenterCard& card = model.card;
  ScoringProtocol protocol = protocol_of(options.protocol, card);
  protocol.predict.logits = options.logits;
  protocol.predict.confidence = options.confidence;
  ImageOptions reading =
      data_record_in(model.file, model.metadata).value_or(DataRecord{}).applied_to(options.image);
  if (card.spec.in_channels != 3) reading.channels = card.spec.in_channels;

  struct Read {
    const Job* job;
    PreparedPicture picture{};
    std::string problem{};
  };
  const auto read = [&](Index turn) {
    Read result{&jobs[turn * rank.ranks + rank.host.rank()]};
    try {
      result.picture = {read_image(result.job->image, reading), result.job->image, protocol};
    } catch (const InputError& error) {
      result.problem = text(error.what(), '\n');
    } catch (const std::bad_alloc&) {
      rethrow_naming_image(result.job->image.string());
    }
    return result;
  };
  const Index total = std::ssize(jobs);
  const Index turns = (total + rank.ranks - 1 - rank.host.rank()) / rank.ranks;
  Progress progress({.unit = "image", .total = total, .out = rank.leads ? stderr : nullptr});
  std::string problems;
  ShrunkPictures shrunk;
  PolygonCollector polygons(card.class_names);
  Index done = 0;
  for (const Read& next : Prefetcher<Read>(read, {0, turns, rank.workers})) {
    problems += next.problem;
    if (next.problem.empty()) {
      const Image& image = next.picture.image;
      shrunk.add(next.picture, next.job->image.string());
      try {
        const Prediction prediction = next.picture.predict(network);
        write_files(next.job->stem, image, prediction, card, options, outputs);
        if (options.polygons) polygons.add(next.job - jobs.data(), prediction);
      } catch (...) {
        rethrow_naming_image(
            text(next.job->image.string(), " at ", image.size, "; try a smaller --tile"));
      }
    }
    done = min_of(done + rank.ranks, total);
    progress.update(done);
  }
  progress.erase();
  if (options.polygons) {
    std::vector<std::string> names;
    for (const Job& job : jobs) names.push_back(job.name);
    polygons.write(polygons_file(options.out), names, outputs, rank.host);
  }
  shrunk.notice(rank);
  return problems;
}

inline Work predict(const PredictFilesOptions& options, const ProgramProcess& process) {
  const std::vector<Job> jobs = list_jobs(options);
  auto model = read_model(options, options.model, process);
  require(
      !options.submission || !model->card.dataset.empty(), model->file.string(),
      " does not say which benchmark it is for; write a submission with eval --dataset NAME --out");
  const Index channels = model->card.spec.in_channels;
  require(options.image.channels == 0 || options.image.channels == channels, model->file.string(),
          " takes ", channels, " channels, but --channels is ", options.image.channels);

  notice_idle_protocol_flags(options, protocol_of(options.protocol, model->card), process);
  notice_idle(options, process, {"--seed"}, "nothing in a prediction is random");
  const std::shared_ptr<const Outputs> outputs = checked_outputs(jobs, *model, options);

  return [&options, model, jobs, outputs](const DeviceRank& rank) {
    rank.agree("their number of images", text(jobs.size()));
    const auto network = load_network(*model, options.seed, rank);
    std::string problems;
    for (const std::string& own :
         gather(rank.host, run_jobs(*network, jobs, *model, options, *outputs, rank))) {
      problems += own;
    }
    const Index unread = std::ranges::count(problems, '\n');
    const Index written = std::ssize(jobs) - unread;
    const std::string protocol = protocol_of(options.protocol, model->card).describe();
    rank.say(text("predicted ", written, " of ", jobs.size(), " images into ", options.out.string(),
                  " (", protocol, ')'));
    require(unread == 0 || options.skip_bad, problems, "--skip-bad passes over such files");
    if (unread > 0) rank.say(text("notice: left out ", unread, " that cannot be read"));
    if (options.json && rank.leads) {
      print_json({{"images", written},
                  {"skipped", unread},
                  {"out", options.out.string()},
                  {"protocol", protocol}});
    }
  };
}

}  // namespace encoding::detail::program::segment
