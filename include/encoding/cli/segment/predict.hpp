#pragma once

#include <algorithm>
#include <filesystem>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "encoding/cli/output.hpp"
#include "encoding/cli/segment/input_check.hpp"
#include "encoding/cli/segment/model.hpp"
#include "encoding/cli/segment/predict_scene.hpp"
#include "encoding/cli/segment/protocol.hpp"

namespace encoding::detail::program::segment {

inline std::shared_ptr<const Outputs> checked_outputs(const std::vector<Job>& jobs,
                                                      const Model& model,
                                                      const PredictFilesOptions& options) {
  OutputOptions rule{"predictions", options.overwrite, options.named_files};
  rule.inputs.push_back(model.file);
  for (const Job& job : jobs) rule.inputs.push_back(job.image);
  auto outputs = std::make_shared<const Outputs>(rule);
  for (const Job& job : jobs) {
    for (const std::string& file : job.files(options)) outputs->check(file);
  }
  if (options.polygons) outputs->check(polygons_file(options.out));
  return outputs;
}

/// Predicts this rank's share, and returns a line for each image that could not be read.
inline std::string run_jobs(SegmenterNetwork& network, const std::vector<Job>& jobs,
                            const Model& model, const PredictFilesOptions& options,
                            const Outputs& outputs, const Rank& rank) {
  const SegmenterCard& card = model.card;
  ScoringProtocol protocol = protocol_of(options.protocol, card);
  protocol.predict.logits = options.logits;
  protocol.predict.confidence = options.confidence;
  const ImageOptions reading = card.image_options(
      data_record_in(model.file, model.metadata).value_or(DataRecord{}).applied_to(options.image));
  const auto is_streamed = [&](const Job& job) {
    return job.is_large() && !options.logits && !options.overlay;
  };

  struct Read {
    const Job* job;
    PreparedPicture picture{};
    std::string problem{};
    std::string doubt{};
  };
  const auto read = [&](Index turn) {
    Read result{&jobs[turn * rank.ranks + rank.host.rank()]};
    const Job& job = *result.job;
    if (is_streamed(job)) return result;
    try {
      Photograph photograph = read_photograph(job.image, reading);
      InputCheck check(card, options.image, job.image);
      check.add(photograph);
      result.doubt = check.doubt();
      result.picture = {upright(std::move(photograph), reading.exif), job.is_scene(), protocol};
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
  const PredictionFiles files{&card, &options, &outputs, &polygons};
  const auto stream = [&](const Job& job, const SceneHeader& header) {
    SceneReader reader(job.image, header, reading);
    Progress rows(
        {.unit = "row", .total = header.size.height, .out = rank.leads ? stderr : nullptr});
    InputCheck check(card, options.image, job.image);
    std::string doubt;
    bool is_unreadable = false;
    const auto read_tile = [&](const PixelBox& tile) -> Picture {
      rows.update(tile.top, job.name);
      is_unreadable = true;
      Photograph photograph = reader.read(tile);
      check.add(photograph);
      is_unreadable = false;
      return {std::move(photograph.image), std::move(photograph.deep_image),
              std::move(photograph.no_data)};
    };
    try {
      files.write_rows(job, &job - jobs.data(), header.size, [&](const TakeRows& take) {
        predict_scene(network, header.size, protocol, read_tile, take);
        is_unreadable = true;
        doubt = check.doubt();
        is_unreadable = false;
      });
    } catch (const InputError& error) {
      if (!is_unreadable) throw;
      polygons.forget(&job - jobs.data());
      problems += text(error.what(), '\n');
    }
    rows.erase();
    if (!doubt.empty()) print_error_line("notice: " + doubt);
  };
  Index done = 0;
  for (const Read& next : Prefetcher<Read>(read, {0, turns, rank.workers})) {
    const Job& job = *next.job;
    problems += next.problem;
    if (!next.doubt.empty()) print_error_line("notice: " + next.doubt);
    try {
      if (is_streamed(job)) {
        stream(job, job.header.value());
      } else if (next.problem.empty()) {
        shrunk.add(next.picture, job.image.string());
        files.write(job, &job - jobs.data(), next.picture, next.picture.predict(network));
      }
    } catch (...) {
      const Size size = job.header ? job.header->size : next.picture.size();
      rethrow_naming_image(text(job.image.string(), " at ", size, "; try a smaller --tile"));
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

inline std::string describe_for(const std::vector<Job>& jobs, const Protocol& protocol) {
  const Index scenes = std::ranges::count_if(jobs, &Job::is_scene);
  const std::string of_scenes = describe(protocol.for_scene());
  if (scenes == 0 || of_scenes == describe(protocol)) return describe(protocol);
  return scenes == std::ssize(jobs) ? of_scenes : describe(protocol) + "; scenes in " + of_scenes;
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
  const std::vector<Index>& bands = options.image.bands;
  require(bands.empty() || std::ssize(bands) == channels, model->file.string(), " takes ", channels,
          " channels, but --bands gives ", bands.size());
  for (const Job& job : jobs) {
    if (!options.polygons || !job.place || job.has_geojson()) continue;
    process.say(
        text("notice: ", job.image.string(),
             " has no EPSG code or no transform, which GeoJSON "
             "needs, so its outlines are only in polygons.json; gdalwarp -t_srs gives it both"));
  }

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
    const std::string protocol = describe_for(jobs, protocol_of(options.protocol, model->card));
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
