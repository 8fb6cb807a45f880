#include <doctest/doctest.h>

#include <cstring>
#include <functional>
#include <string>
#include <vector>

#include "encoding/cpu.hpp"
#include "encoding/io/png.hpp"
#include "encoding/train.hpp"
#include "support/refusals.hpp"
#include "support/scratch.hpp"
#include "train/watched_rank.hpp"

namespace encoding::testing {
namespace {

/// Its tensors' names are those of a bare ResNet's first layers, and must not be taken for one.
struct StripeNet {
  Conv2d conv1{{.in = 3, .out = 8, .kernel = 3}};
  SyncBatchNorm bn1{8};
  Conv2d classifier;
  std::string body;

  explicit StripeNet(Index classes = 2, std::string body_name = "")
      : classifier({.in = 8, .out = classes, .bias = true}), body(std::move(body_name)) {}

  template <Backend B>
  Segmentation operator()(Tape<B>& tape, const Variable& images) {
    const Variable features = relu(tape, bn1(tape, conv1(tape, images)));
    return {.main = {classifier(tape, features), images.shape().size()}};
  }
  void visit(const Visitor& visitor) {
    visitor(body + "conv1", conv1);
    visitor(body + "bn1", bn1);
    visitor("classifier", classifier);
  }
};

/// Pictures with a red stripe, which is class 1, on blue.
struct Stripes : Scratch {
  Stripes() {
    for (Index i = 0; i < 10; ++i) {
      const std::string name = detail::text(i < 8 ? "train/" : "val/", i, ".png");
      const Sample sample = draw({24, 32}, 2 * i);
      write_png(path() / "data/images" / name, sample.image);
      write_png(path() / "data/masks" / name, sample.mask, voc_palette());
    }
    write_file(path() / "data/classes.txt", "sea\nstripe\n");
  }

  static Sample draw(Size size, Index left) {
    Sample sample{Image(size, 3, 40), Mask(size)};
    for (Index i = 0; i < size.area(); ++i) {
      const bool is_stripe = i % size.width >= left && i % size.width < left + size.width / 3;
      sample.image.values[3 * i + (is_stripe ? 0 : 2)] = 220;
      sample.mask.values[i] = is_stripe ? 1 : 0;
    }
    return sample;
  }

  [[nodiscard]] SegmentationTask task() const {
    return {.data = {.root = path() / "data"}, .augment = {.crop = {16, 16}, .base_size = 32}};
  }
  [[nodiscard]] TrainingOptions options(const char* out) const {
    return {.epochs = 6, .batch_size = 4, .lr = 0.1, .out = path() / out};
  }
  [[nodiscard]] StateDict checkpoint(const char* out) const {
    return read_checkpoint(path() / out / "checkpoint.safetensors").weights.state;
  }
};

RunResult fit_stripes(StripeNet net, const SegmentationTask& task, const TrainingOptions& options,
                      CommunicatorRef world = {}) {
  Context<Cpu> context({.threads = 1});
  return Trainer(context, world, net, task, options).fit();
}

std::vector<float> values_in(const StateDict& state, std::string_view prefix = "") {
  std::vector<float> values;
  for (const NamedArray& array : state) {
    if (array.name.starts_with(prefix))
      values.insert(values.end(), array.values.begin(), array.values.end());
  }
  return values;
}

TEST_CASE("Trainer: an own network learns, and its weights say what it is") {
  const Stripes set;
  const RunResult result = fit_stripes(StripeNet(), set.task(), set.options("run"));
  CHECK(result.end == RunEnd::finished);
  CHECK(result.state.step == 12);
  CHECK(result.validation.value().record["miou"].get<double>() > 0.9);
  CHECK(content_of(set / "run/report.html").find("stripenet, 2 classes") != std::string::npos);

  const std::filesystem::path best = set / "run/model_best.safetensors";
  const Predictor<Cpu> predictor(best,
                                 [](const SegmenterSpec& spec) { return StripeNet(spec.classes); });
  CHECK(predictor.card().spec.model == "stripenet");
  CHECK(predictor.card().spec.backbone.empty());
  CHECK(predictor.card().class_names == std::vector<std::string>{"sea", "stripe"});
  const Mask mask = predictor(Stripes::draw({48, 64}, 30).image);
  CHECK(*mask.at(20, 40) == 1);
  CHECK(*mask.at(20, 10) == 0);
  check_mentions(refusal([&] { Predictor<Cpu>(best, ModelRegistry<Cpu>()); }),
                 {"model_best", "needs the model 'stripenet'"});
}

template <Backend B>
Variable only_dice(Tape<B>& tape, const Segmentation& output, const Labels& labels) {
  return dice_loss(tape, output.main, labels);
}

TEST_CASE("Trainer: an own loss replaces the task's") {
  const Stripes set;
  SegmentationTask dice = set.task();
  dice.loss = {.cross_entropy_weight = 0, .dice_weight = 1};
  fit_stripes(StripeNet(), dice, set.options("built-in"));
  Context<Cpu> context({.threads = 1});
  StripeNet net;
  Trainer(context, {}, net, set.task(), set.options("own"), only_dice).fit();
  CHECK(values_in(set.checkpoint("own")) == values_in(set.checkpoint("built-in")));

  const auto no_mean = [](auto& /*tape*/, const Segmentation& output, const Labels& /*labels*/) {
    return output.main.coarse;
  };
  Trainer wrong(context, {}, net, set.task(), set.options("wrong"), no_mean);
  check_mentions(refusal([&] { wrong.fit(); }), {"the loss must be one value"});
}

TEST_CASE("Trainer: `layer_decay` lowers the backbone's learning rate, and needs a backbone") {
  const Stripes set;
  for (const OptimizerKind optimizer : {OptimizerKind::sgd, OptimizerKind::adamw}) {
    TrainingOptions decayed = set.options("decayed");
    decayed.epochs = 1;
    decayed.optimizer = optimizer;
    decayed.overwrite = true;
    TrainingOptions by_hand = decayed;
    by_hand.out = set / "by-hand";
    by_hand.groups = {{.prefix = "pretrained", .rate = 0.5F}};
    decayed.layer_decay = 0.5F;
    fit_stripes(StripeNet(2, "pretrained."), set.task(), decayed);
    fit_stripes(StripeNet(2, "pretrained."), set.task(), by_hand);
    CHECK(values_in(set.checkpoint("decayed")) == values_in(set.checkpoint("by-hand")));
    check_mentions(refusal([&] { fit_stripes(StripeNet(), set.task(), decayed); }),
                   {"`layer_decay` needs a backbone"});
  }
}

TEST_CASE("Trainer: a weight average is what is scored and saved, and changes no step") {
  const Stripes set;
  const auto fit = [&](const char* out, float ema, Index max_steps) {
    TrainingOptions options = set.options(out);
    options.ema = ema;
    options.max_steps = max_steps;
    return fit_stripes(StripeNet(), set.task(), options);
  };
  std::vector<float> wanted;
  RunResult plain;
  for (Index step = 0; step < 12; ++step) {
    plain = fit("plain", 0, step + 1);
    const std::vector<float> live = values_in(set.checkpoint("plain"));
    if (step == 0) wanted.resize(live.size());
    const float share = std::max(0.5F, 9 / static_cast<float>(step + 10));
    for (std::size_t i = 0; i < live.size(); ++i) wanted[i] += share * (live[i] - wanted[i]);
  }
  fit("averaged", 0.5F, 5);
  const RunResult averaged = fit("averaged", 0.5F, 0);
  CHECK(averaged.loss == plain.loss);
  CHECK(averaged.validation->record["val_loss"] != plain.validation->record["val_loss"]);
  const std::vector<float> saved = values_in(set.checkpoint("averaged"));
  REQUIRE(saved.size() == wanted.size());
  // The first weights, for which `wanted` has zeros, keep a share of 4e-7.
  for (std::size_t i = 0; i < saved.size(); ++i) CHECK(saved[i] == doctest::Approx(wanted[i]));
  check_mentions(refusal([&] { fit("averaged", 0, 0); }), {"another `optimizer` or `ema`"});
}

TEST_CASE("Trainer: a second fit resumes bit for bit, and two ranks give one rank's run") {
  const Stripes set;
  const double loss = fit_stripes(StripeNet(), set.task(), set.options("whole")).loss.value();
  TrainingOptions options = set.options("paused");
  options.max_steps = 5;
  CHECK(fit_stripes(StripeNet(), set.task(), options).end == RunEnd::paused);
  CHECK(fit_stripes(StripeNet(), set.task(), set.options("paused")).loss == loss);
  CHECK(values_in(set.checkpoint("paused")) == values_in(set.checkpoint("whole")));

  options.overwrite = true;
  options.max_steps = 2;
  CHECK(fit_stripes(StripeNet(), set.task(), options).state.step == 2);

  options = set.options("ranks");
  options.batch_size = 2;
  options.lr = 0.05;
  std::vector<double> losses(2);
  run_ranks(2, [&](ThreadRank& world) {
    losses[world.rank()] = fit_stripes(StripeNet(), set.task(), options, world).loss.value();
  });
  CHECK(losses[0] == losses[1]);
  CHECK(losses[0] == doctest::Approx(loss).epsilon(1e-4));
}

/// The CPU, which the trainer takes for a back end that runs ahead as a GPU does.
struct CpuAhead : Cpu {
  using Cpu::Cpu;

  static std::function<void(void*)> start_download(const void* from, std::size_t bytes) {
    return [copy = std::string(static_cast<const char*>(from), bytes)](void* to) {
      std::memcpy(to, copy.data(), copy.size());
    };
  }
};

TEST_CASE("Trainer: ranks that run ahead meet only when they must, and train as others do") {
  const Stripes set;
  // Three batches of each rank in four make a step, so each epoch skips one.
  const auto options_for = [&](const char* out) {
    return TrainingOptions{.epochs = 8,
                           .batch_size = 1,
                           .accumulate = 3,
                           .lr = 0.02,
                           .no_val = true,
                           .checkpoint_steps = 100,
                           .workers = 0,
                           .out = set / out};
  };
  run_ranks(2, [&](ThreadRank& world) {
    fit_stripes(StripeNet(), set.task(), options_for("meeting"), world);
  });
  std::vector<Index> meetings;  // of rank 1, by the start of each step
  std::function<void()> before_step = [] {};
  const auto fit_ahead = [&](const char* out) {
    run_ranks(2, [&](ThreadRank& ranks) {
      SteppingRank world{{&ranks}, {&ranks}};
      if (ranks.rank() == 1) {
        world.on_step = [&] {
          meetings.push_back(world.host().calls);
          before_step();
        };
      }
      Context<CpuAhead> context({.threads = 1});
      StripeNet net;
      Trainer(context, world, net, set.task(), options_for(out)).fit();
    });
  };

  SUBCASE("with nothing amiss") {
    fit_ahead("ahead");
    REQUIRE(meetings.size() == 8);
    CHECK(meetings[1] > meetings[0]);
    CHECK(meetings[7] == meetings[1]);
  }
  SUBCASE("with a mask that goes bad") {
    const std::filesystem::path mask = set / "data/masks/train/4.png";  // Rank 1 reads it next.
    const std::string good = content_of(mask);
    before_step = [&] {
      if (meetings.size() != 2) return;
      write_png(set / "bad.png", Mask({24, 32}, 1, 7), voc_palette());
      std::filesystem::rename(set / "bad.png", mask);
    };
    check_mentions(refusal([&] { fit_ahead("ahead"); }), {"rank 1: ", "4.png", "is saved"});
    CHECK(read_checkpoint(set / "ahead/checkpoint.safetensors").run->step == std::ssize(meetings));
    write_file(mask, good);
    fit_ahead("ahead");
  }
  CHECK(values_in(set.checkpoint("ahead")) == values_in(set.checkpoint("meeting")));
}

TEST_CASE("Trainer: pretrained weights, groups and a frozen backbone reach an own network") {
  const Stripes set;
  Context<Cpu> context({.threads = 1});
  StripeNet donor;
  const StateDict start = state_dict(context, initialize(context, donor, 7));
  write_safetensors(set / "backbone.safetensors", StateDict(start.begin(), start.end() - 2));

  TrainingOptions options = set.options("frozen");
  options.pretrained = set / "backbone.safetensors";
  options.freeze_backbone = true;
  fit_stripes(StripeNet(2, "pretrained."), set.task(), options);
  CHECK(values_in(set.checkpoint("frozen"), "pretrained.conv1") == values_in(start, "conv1"));
  options.out = set / "bare";
  check_mentions(refusal([&] { fit_stripes(StripeNet(), set.task(), options); }),
                 {"`pretrained`", "has none"});

  // Values that a network already has are its start.
  options = set.options("groups");
  options.groups = {{.prefix = "classifier", .rate = 0}};
  Trainer(context, {}, donor, set.task(), options).fit();
  const StateDict end = state_dict(context, parameters_of(donor));
  CHECK(values_in(end, "classifier") == values_in(start, "classifier"));
  CHECK(values_in(end, "conv1") != values_in(start, "conv1"));
}

TEST_CASE("Trainer: fine-tuning an own network moves its classifier's rows with the class names") {
  const Stripes set;
  fit_stripes(StripeNet(), set.task(), set.options("run"));
  write_file(set / "data/classes.txt", "stripe\nsea\n");
  TrainingOptions options = set.options("tuned");
  options.lr = 0;
  options.weights = set / "run/checkpoint.safetensors";
  fit_stripes(StripeNet(), set.task(), options);
  const std::vector<float> bias = values_in(set.checkpoint("run"), "classifier.bias");
  CHECK(values_in(set.checkpoint("tuned"), "classifier.bias") == std::vector{bias[1], bias[0]});
  CHECK(values_in(set.checkpoint("tuned"), "conv1") == values_in(set.checkpoint("run"), "conv1"));
}

TEST_CASE("Trainer: errors come before step 1, and name fields") {
  const Stripes set;
  const auto refused = [&](const TrainingOptions& options, Index classes = 2) {
    const std::string message =
        refusal([&] { fit_stripes(StripeNet(classes), set.task(), options); });
    CHECK(message.find(" --") == std::string::npos);
    CHECK_FALSE(exists(set / "run/log.jsonl"));
    return message;
  };
  check_mentions(refused({.batch_size = 9, .out = set / "run"}), {"8 training", "`batch_size`"});
  check_mentions(refused({.epochs = 0, .out = set / "run"}), {"`epochs` is 0"});
  check_mentions(refused({.lr = NAN, .out = set / "run"}), {"`lr` is nan"});
  check_mentions(refused(set.options("run"), 5), {"scores 5 classes", "the data has 2"});
  write_png(set / "data/masks/train/3.png", Mask({24, 32}, 1, 7), voc_palette());
  check_mentions(refused(set.options("run")), {"3.png", "`ignore_index = N`"});
}

TEST_CASE("Trainer: an own classifier trains and resumes") {
  const Scratch folder;
  for (Index i = 0; i < 12; ++i) {
    write_png(folder / detail::text("data/", i < 8 ? "train/" : "val/", i % 2, '/', i, ".png"),
              Image({12, 12}, 3, static_cast<std::uint8_t>(i % 2 * 200 + i)));
  }
  const auto fit = [&](Index max_steps) {
    Context<Cpu> context({.threads = 1});
    auto net = Sequential{Conv2d({.in = 3, .out = 2, .bias = true}), GlobalAvgPool2d{}}.named(
        {"conv1", ""});
    const ClassificationTask task{.data = {.root = folder / "data"},
                                  .model = {.name = "greys", .crop_size = 8}};
    return Trainer(context, {}, net, task,
                   {.epochs = 8,
                    .batch_size = 4,
                    .lr = 0.1,
                    .max_steps = max_steps,
                    .out = folder / "run"})
        .fit();
  };
  CHECK(fit(3).end == RunEnd::paused);
  CHECK(fit(0).state.best_score == 1);
}

}  // namespace
}  // namespace encoding::testing
