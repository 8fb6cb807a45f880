// Times a training step on GPUs, with its uploads and its loss read.

#include <charconv>
#include <cmath>
#include <exception>
#include <iostream>
#include <map>
#include <string>
#include <vector>

#include "encoding/comm/thread_ranks.hpp"
#include "encoding/cuda.hpp"
#include "encoding/train/profile_table.hpp"
#include "encoding/train/progress.hpp"
#include "headline_training.hpp"

namespace {

using namespace encoding;

constexpr const char* usage =
    R"(usage: gpu_step fp32|tf32|bf16 BATCH [NETWORK] [MODE] [NAME=NUMBER...]
       gpu_step switches    lists what ENCODING_CUDA_SWITCHES takes, with the defaults
  NETWORK: headline (the default), efficientnet or convnext (under U-Net), or dinov2 (under light)
  MODE: autotune, no-graphs, profile (a table of launches), or layers (a plain run, and then a line
        for each kind of launch: its name, launches a step and ms a step, between tabs)
  NAME: ranks (1), crop (480), warm-up (10), steps (30))";

/// Launches are timed one by one, so a few steps suffice.
constexpr Index profiled_steps = 5;

struct Benchmark {
  CudaOptions options{};
  std::string network = "headline";
  std::string mode{};
  Index batch = 0;
  Index ranks = 1;
  Index crop = 480;
  Index warm_up = 10;
  Index steps = 30;
};

using Network = AnySegmentationModel<Cuda>;

template <Backbone Body>
Network under_unet(Body body) {
  const UNetHead<SyncBatchNorm> head({.channels = body.channels(),
                                      .classes = bench::classes,
                                      .stem_channels = stem_channels_of(body)});
  return Network(Segmenter(body, head));
}

const std::map<std::string, Network (*)()> networks{
    {"headline", [] { return Network(bench::headline_network()); }},
    {"efficientnet",
     [] { return under_unet(EfficientNet<SyncBatchNorm>(efficientnet_options(0))); }},
    {"convnext", [] { return under_unet(ConvNext(convnext_options("tiny"))); }},
    {"dinov2", [] {
       const Dinov2 body(dinov2_options("small"));
       return Network(Segmenter(body, LightHead({body.channels(), bench::classes})));
     }}};

Index positive_number(const std::string& word) {
  Index number = 0;
  const char* const end = word.data() + word.size();
  detail::require(std::from_chars(word.data(), end, number).ptr == end && number > 0, "'", word,
                  "' is not a positive number\n", usage);
  return number;
}

Benchmark parse(const std::vector<std::string>& words) {
  const std::map<std::string, Precision> precisions{
      {"fp32", Precision::fp32}, {"tf32", Precision::tf32}, {"bf16", Precision::bf16}};
  detail::require(words.size() >= 2 && precisions.contains(words[0]), usage);
  Benchmark run{.options = {.precision = precisions.at(words[0])},
                .batch = positive_number(words[1])};
  const std::map<std::string, Index*> numbers{
      {"ranks", &run.ranks}, {"crop", &run.crop}, {"warm-up", &run.warm_up}, {"steps", &run.steps}};
  for (auto word = words.begin() + 2; word != words.end(); ++word) {
    const std::string name = word->substr(0, word->find('='));
    if (name != *word && numbers.contains(name)) {
      *numbers.at(name) = positive_number(word->substr(name.size() + 1));
      continue;
    }
    if (networks.contains(*word)) {
      run.network = *word;
      continue;
    }
    const bool is_mode =
        *word == "autotune" || *word == "no-graphs" || *word == "profile" || *word == "layers";
    detail::require(is_mode && run.mode.empty(), "'", *word, "' was not expected\n", usage);
    run.mode = *word;
  }
  run.options.autotune = run.mode == "autotune";
  run.options.graphs = run.mode != "no-graphs";
  return run;
}

/// Trains on this rank's GPU, and says how the timed steps went.
std::string time_steps(const Benchmark& run, ThreadRank& host) {
  CudaOptions options = run.options;
  options.device = host.rank();
  if (host.rank() != 0) options.profile = nullptr;
  Context<Cuda> context(options);
  NcclRank world(context.backend(), host);
  bench::HeadlineTraining<Cuda, Network> training(context, world, run.batch, run.crop,
                                                  networks.at(run.network)());

  const auto checked = [](float loss) {
    if (!std::isfinite(loss)) throw Error("the loss is not finite");
    return loss;
  };
  const auto last_loss_of = [&](Index steps) {
    for (Index step = 0; step < steps; ++step) checked(training.step());
    return checked(training.finish());
  };
  const float first = last_loss_of(1);
  last_loss_of(run.warm_up - 1);
  if (options.profile != nullptr) options.profile->clear();
  const detail::Stopwatch watch;
  const float last = last_loss_of(run.steps);
  return detail::text(watch.seconds() * 1000 / static_cast<double>(run.steps), " ms a step, ",
                      context.backend().allocator()->peak_bytes_in_use() >> 20U,
                      " MiB of tensors, loss from ", first, " to ", last, "\n");
}

std::string time_on_ranks(const Benchmark& run) {
  std::string result;
  run_ranks(static_cast<int>(run.ranks), [&](ThreadRank& host) {
    const std::string own = time_steps(run, host);
    if (host.rank() == 0) result = own;
  });
  return result;
}

void print_layers(Benchmark run) {
  Profile profile;
  run.options.profile = &profile;
  run.warm_up = min_of<Index>(run.warm_up, 2);
  run.steps = min_of(run.steps, profiled_steps);
  time_on_ranks(run);
  const auto steps = static_cast<double>(run.steps);
  for (const auto& [name, totals] : profile) {
    std::cout << name << '\t' << static_cast<double>(totals.launches) / steps << '\t'
              << totals.seconds * 1000 / steps << '\n';
  }
}

}  // namespace

int main(int count, char** arguments) try {
  const std::vector<std::string> words(arguments + 1, arguments + count);
  if (words.size() == 1 && words[0] == "switches") {
    for (const auto& [name, value] : detail::named_switches) {
      std::cout << name << '=' << detail::Switches{}.*value << '\n';
    }
    return 0;
  }
  Benchmark run = parse(words);
  Profile profile;
  if (run.mode == "profile") run.options.profile = &profile;
  std::cout << time_on_ranks(run) << std::flush;
  if (run.mode == "profile") std::cout << profile_table(profile);
  if (run.mode == "layers") print_layers(run);
  return 0;
} catch (...) {
  return encoding::detail::Failure::of(std::current_exception()).print();
}
