#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>
#include <memory>
#include <utility>

#include "common/idle_flags.hpp"
#include "common/output.hpp"
#include "encoding/comm/host_collectives.hpp"
#include "encoding/data/data_record_file.hpp"
#include "encoding/io/find_images.hpp"
#include "encoding/io/image_file.hpp"
#include "encoding/io/npy.hpp"
#include "encoding/io/outputs.hpp"
#include "encoding/io/png.hpp"
#include "encoding/nn/state.hpp"
#include "encoding/train/evaluate.hpp"
#include "encoding/train/progress.hpp"
#include "segment/commands.hpp"
#include "segment/model.hpp"
#include "segment/scoring.hpp"

namespace segment {
namespace {

namespace fs = std::filesystem;
using detail::require;
using detail::text;

struct Job {
  fs::path image;
  std::string stem;  // of the files to write, with their folder
};

std::vector<std::string> endings(const PredictFilesOptions& options) {
  std::vector<std::string> all{".png"};
  if (options.logits) all.emplace_back(".npy");
  if (options.overlay) all.emplace_back(".overlay.png");
  if (options.confidence) all.emplace_back(".confidence.png");
  return all;
}

fs::path resolved(const fs::path& path) { return fs::weakly_canonical(fs::absolute(path)); }

bool is_inside(const fs::path& path, const fs::path& folder) {
  return resolved(path).native().starts_with((resolved(folder) / "").native());
}

/// Refuses to write one file twice.
void require_distinct(const std::vector<Job>& jobs, const PredictFilesOptions& options) {
  std::map<fs::path, const Job*> writers;
  for (const Job& job : jobs) {
    for (const std::string& ending : endings(options)) {
      const fs::path file = resolved(job.stem + ending);
      const auto [writer, is_first] = writers.emplace(file, &job);
      require(is_first, writer->second->image.string(), " and ", job.image.string(),
              " would both give ", job.stem, ending, "; rename one, or predict them apart");
    }
  }
}

std::vector<Job> list_jobs(const PredictFilesOptions& options) {
  require(!fs::exists(options.out) || fs::is_directory(options.out), "--out wants a folder, but ",
          options.out.string(), " is a file");
  std::vector<Job> jobs;
  const auto add = [&](const fs::path& image, fs::path name) {
    jobs.push_back({image, (options.out / name.replace_extension()).string()});
  };
  for (const fs::path input : options.inputs) {  // NOLINT(performance-implicit-conversion-in-loop)
    require(fs::exists(input), "there is no image or folder ", input.string());
    if (!fs::is_directory(input)) {
      add(input, input.filename());
      continue;
    }
    const std::size_t before = jobs.size();
    const bool holds_out = is_inside(options.out, input) && !is_inside(input / "x", options.out);
    for (const fs::path& image : find_images(input)) {
      if (!holds_out || !is_inside(image, options.out)) add(image, image.lexically_relative(input));
    }
    require(jobs.size() > before, "there are no images in ", input.string());
  }
  require_distinct(jobs, options);
  return jobs;
}

std::shared_ptr<const Outputs> checked_outputs(const std::vector<Job>& jobs, const Model& model,
                                               const PredictFilesOptions& options) {
  OutputOptions rule{"predictions", options.overwrite, options.named_files};
  rule.inputs.push_back(model.file);
  for (const Job& job : jobs) rule.inputs.push_back(job.image);
  auto outputs = std::make_shared<const Outputs>(rule);
  for (const Job& job : jobs) {
    for (const std::string& ending : endings(options)) outputs->check(job.stem + ending);
  }
  return outputs;
}

Image overlay(const Image& image, const Prediction& prediction, const Palette& colors) {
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

void write_files(const std::string& stem, const Image& image, const Prediction& prediction,
                 const SegmenterCard& card, const PredictFilesOptions& options,
                 const Outputs& outputs) {
  const Shape shape = prediction.shape;
  const auto write_picture = [&](const char* ending, const Image& picture) {
    outputs.write(stem + ending, [&](const fs::path& draft) { write_png(draft, picture); });
  };
  outputs.write(stem + ".png", [&](const fs::path& draft) {
    write_mask(draft, prediction, card, options.submission);
  });
  if (options.logits) {
    outputs.write(stem + ".npy", [&](const fs::path& draft) {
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
std::string run_jobs(Network& network, const std::vector<Job>& jobs, const Model& model,
                     const PredictFilesOptions& options, const Outputs& outputs, const Rank& rank) {
  const SegmenterCard& card = model.card;
  ScoringProtocol protocol = protocol_of(options.protocol, card);
  protocol.predict.logits = options.logits;
  protocol.predict.confidence = options.confidence;
  ImageOptions reading =
      data_record_in(model.file, model.metadata).value_or(DataRecord{}).applied_to(options.image);
  if (card.spec.in_channels != 3) reading.channels = card.spec.in_channels;

  struct Read {
    const Job* job;
    PreparedPicture picture;
    std::string problem;
  };
  const auto read = [&](Index turn) {
    Read result{&jobs[turn * rank.ranks + rank.host.rank()]};
    try {
      result.picture = {read_image(result.job->image, reading), result.job->image, protocol};
    } catch (const InputError& error) {
      result.problem = text(error.what(), '\n');
    } catch (const std::bad_alloc&) {
      detail::rethrow_naming_image(result.job->image.string());
    }
    return result;
  };
  const Index total = std::ssize(jobs);
  const Index turns = (total + rank.ranks - 1 - rank.host.rank()) / rank.ranks;
  Progress progress({.unit = "image", .total = total, .out = rank.leads ? stderr : nullptr});
  std::string problems;
  ShrunkPictures shrunk;
  Index done = 0;
  for (const Read& next : Prefetcher<Read>(read, {0, turns, rank.workers})) {
    problems += next.problem;
    if (next.problem.empty()) {
      const Image& image = next.picture.image;
      shrunk.add(next.picture, next.job->image.string());
      try {
        write_files(next.job->stem, image, next.picture.predict(network), card, options, outputs);
      } catch (...) {
        detail::rethrow_naming_image(
            text(next.job->image.string(), " at ", image.size, "; try a smaller --tile"));
      }
    }
    done = min_of(done + rank.ranks, total);
    progress.update(done);
  }
  progress.erase();
  shrunk.notice(rank);
  return problems;
}

}  // namespace

Work predict(const PredictFilesOptions& options, const Process& process) {
  const std::vector<Job> jobs = list_jobs(options);
  auto model =
      std::make_shared<Model>(read_model(options.weights, options.model, process, options.given));
  require(
      !options.submission || !model->card.dataset.empty(), model->file.string(),
      " does not say which benchmark it is for; write a submission with eval --dataset NAME --out");
  const Index channels = model->card.spec.in_channels;
  require(options.image.channels == 0 || options.image.channels == channels, model->file.string(),
          " takes ", channels, " channels, but --channels is ", options.image.channels);

  notice_idle_protocol_flags(options, protocol_of(options.protocol, model->card), process);
  notice_idle(options, process, {"--seed"}, "nothing in a prediction is random");
  const std::shared_ptr<const Outputs> outputs = checked_outputs(jobs, *model, options);

  return [&options, model, jobs, outputs](const Rank& rank) {
    rank.agree("their number of images", text(jobs.size()));
    const auto network = rank.make_network<Network>(model->card.spec, options.seed);
    load_exactly(*network, *model, rank);
    release(*model, rank);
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

}  // namespace segment
