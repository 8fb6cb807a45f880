#include <doctest/doctest.h>

#include <string>
#include <vector>

#include "encoding/cpu.hpp"
#include "encoding/io/png.hpp"
#include "encoding/train.hpp"
#include "support/refusals.hpp"
#include "support/scratch.hpp"
#include "train/tiny_model.hpp"

namespace encoding::testing {
namespace {

/// It has maps of two strides, and counts its calls.
struct CountedBackbone {
  Conv2d fine{{.in = 3, .out = 8, .kernel = 3, .stride = 2}};
  Conv2d coarse{{.in = 8, .out = 8, .kernel = 3, .stride = 2}};
  Index calls = 0;

  [[nodiscard]] static FeatureChannels channels() { return {0, 0, 8, 8}; }
  [[nodiscard]] static FeatureStrides strides() { return {0, 0, 2, 4}; }
  template <Backend B>
  Features operator()(Tape<B>& tape, const Variable& images) {
    ++calls;
    const Variable c3 = fine(tape, images);
    return {{}, {}, c3, coarse(tape, c3)};
  }
  void visit(const Visitor& visitor) {
    visitor("fine", fine);
    visitor("coarse", coarse);
  }
};

/// Six pictures to train on and three to validate on, of several sizes, each with a red box on blue
/// and an ignored row. The first is smaller than a crop.
struct Boxes : Scratch {
  Boxes() {
    for (Index i = 0; i < 9; ++i) {
      const Size size = i == 0 ? Size{14, 48} : Size{33 + i, 48 - i};
      Image image(size, 3, 40);
      Mask mask(size);
      for (Index pixel = 0; pixel < size.area(); ++pixel) {
        const Index x = pixel % size.width - 2 * i;
        const bool is_box = x >= 0 && x < 20 && pixel / size.width > 2 + i;
        image.values[3 * pixel + (is_box ? 0 : 2)] = 220;
        mask.values[pixel] = pixel < size.width ? 255 : (is_box ? 1 : 0);
      }
      const std::string name = detail::text(i < 6 ? "train/" : "val/", i, ".png");
      write_png(path() / "data/images" / name, image);
      write_png(path() / "data/masks" / name, mask, voc_palette());
    }
    write_file(path() / "data/classes.txt", "sea\nbox\n");
  }

  [[nodiscard]] SegmentationTask task() const {
    return {.data = {.root = path() / "data"},
            .augment = {.pipeline = Pipeline::patches,
                        .crop = {20, 20},
                        .scale = {{48, 48}, 0.75, 1.33},
                        .rare_crops = 0.5},
            .feature_cache = {.enabled = true, .views = 18}};
  }
  [[nodiscard]] TrainingOptions options(const char* out) const {
    return {.iters = 30,
            .batch_size = 4,
            .lr = 0.002,
            .optimizer = OptimizerKind::adamw,
            .val_steps = 10,
            .checkpoint_steps = 100,
            .out = path() / out};
  }
  [[nodiscard]] std::vector<float> weights(const char* out, std::string_view prefix = "") const {
    std::vector<float> values;
    const StateDict state = read_checkpoint(path() / out / "checkpoint.safetensors").weights.state;
    for (const NamedArray& array : state) {
      if (array.name.starts_with(prefix))
        values.insert(values.end(), array.values.begin(), array.values.end());
    }
    return values;
  }
};

auto light_network() {
  return Segmenter(CountedBackbone(),
                   LightHead({.channels = CountedBackbone::channels(), .classes = 2, .width = 8}),
                   std::optional<LightHead>(), {.align_corners = false});
}

struct CachedRun {
  RunResult result;
  Index backbone_calls;
};

CachedRun fit_boxes(const SegmentationTask& task, const TrainingOptions& options,
                    CommunicatorRef world = {}) {
  Context<Cpu> context({.threads = 1});
  auto net = light_network();
  RunResult result = Trainer(context, world, net, task, options).fit();
  return {std::move(result), net.backbone().calls};
}

double miou_of(const CachedRun& run) { return run.result.validation.value().record["miou"]; }

TEST_CASE("feature cache: the backbone runs once for each view, and the head learns") {
  const Boxes set;
  const CachedRun run = fit_boxes(set.task(), set.options("run"));
  CHECK(run.backbone_calls == 1 + 18 + 3);  // The first is on a blank image.
  CHECK(miou_of(run) > 0.9);

  TrainingOptions brief = set.options("brief");
  brief.max_steps = 1;
  CHECK(fit_boxes(set.task(), brief).backbone_calls <= 1 + 4);
  CHECK(set.weights("brief", "pretrained.") == set.weights("run", "pretrained."));
  CHECK(set.weights("brief", "head.") != set.weights("run", "head."));
}

TEST_CASE("feature cache: its validation is that of the whole network") {
  const Boxes set;
  const CachedRun run = fit_boxes(set.task(), set.options("run"));
  const Predictor<Cpu> predictor(set / "run/checkpoint.safetensors",
                                 [](const SegmenterSpec& /*spec*/) { return light_network(); });
  const Folder val(set / "data", "val");
  double right = 0;
  double labelled = 0;
  for (Index i = 0; i < val.size(); ++i) {
    const Sample sample = val.load(i);
    const Mask mask = predictor(sample.image);
    for (Index pixel = 0; pixel < mask.size.area(); ++pixel) {
      right += mask.values[pixel] == sample.mask.values[pixel] ? 1 : 0;
      labelled += sample.mask.values[pixel] == ignored ? 0 : 1;
    }
  }
  CHECK(run.result.validation.value().record["pix_acc"].get<double>() ==
        doctest::Approx(right / labelled).epsilon(1e-9));
}

TEST_CASE("feature cache: neither its bound nor a pause changes a bit") {
  const Boxes set;
  const auto averaged = [&](const char* out) {
    TrainingOptions options = set.options(out);
    options.ema = 0.9F;
    return options;
  };
  const CachedRun whole = fit_boxes(set.task(), averaged("whole"));

  SegmentationTask bounded = set.task();
  bounded.feature_cache.gigabytes = 50e-6;
  const CachedRun slow = fit_boxes(bounded, averaged("bounded"));
  CHECK(slow.backbone_calls > 2 * whole.backbone_calls);
  CHECK(slow.backbone_calls < 30 * 4);
  CHECK(set.weights("bounded") == set.weights("whole"));
  CHECK(miou_of(slow) == miou_of(whole));

  TrainingOptions paused = averaged("paused");
  paused.max_steps = 13;
  CHECK(fit_boxes(set.task(), paused).result.end == RunEnd::paused);
  fit_boxes(set.task(), averaged("paused"));
  CHECK(set.weights("paused") == set.weights("whole"));
}

TEST_CASE("feature cache: ranks share the backbone's work, and train as one does") {
  const Boxes set;
  SegmentationTask task = set.task();
  task.feature_cache.views = 5;
  task.val_samples = 2;
  const CachedRun alone = fit_boxes(task, set.options("alone"));
  CHECK(alone.backbone_calls == 1 + 5 + 2);
  check_mentions(alone.result.validation.value().summary, {"on 2 images"});

  TrainingOptions options = set.options("ranks");
  options.batch_size = 2;
  options.lr = *options.lr / 2;
  std::vector<CachedRun> runs(2);
  run_ranks(2, [&](ThreadRank& world) { runs[world.rank()] = fit_boxes(task, options, world); });
  for (const CachedRun& run : runs) {
    CHECK(run.backbone_calls == 1 + 3 + 1);
    CHECK(run.result.loss.value() == doctest::Approx(alone.result.loss.value()).epsilon(1e-4));
  }
}

TEST_CASE("feature cache: views are the pictures, then their mirror images, then zoomed ones") {
  const Boxes set;
  const Folder train(set / "data", "train");
  const detail::PictureViews views(train, set.task().augment, 20, 1);
  CHECK(views.size() == 18);
  CHECK(detail::PictureViews(train, set.task().augment, 0, 1).size() == 12);
  Sample plain = views.load(1, 4);
  CHECK(plain.mask.size == Size{36, 48});
  detail::mirror(plain.mask);
  CHECK(views.load(7, 4).mask.values == plain.mask.values);
  Index zoomed = 0;
  for (Index i = 0; i < 6; ++i)
    zoomed += views.load(12 + i, 4).mask.size != views.load(i, 4).mask.size ? 1 : 0;
  CHECK(zoomed >= 3);

  AugmentOptions large = set.task().augment;
  large.scale.frame = {1500, 1500};
  CHECK(detail::PictureViews(train, large, 0, 1).load(0, 14).mask.size == Size{448, 1512});
  CHECK(detail::PictureViews(train, large, 0, 1).load(1, 14).mask.size == Size{1036, 1036});
}

TEST_CASE("feature cache: it names what it needs") {
  const Boxes set;
  SegmentationTask task = set.task();
  Context<Cpu> context({.threads = 1});
  TinyModel whole;
  check_mentions(refusal([&] { Trainer(context, {}, whole, task, set.options("run")).fit(); }),
                 {"`feature_cache`", "Segmenter"});
  task.feature_cache.views = 0;
  check_mentions(refusal([&] { fit_boxes(task, set.options("run")); }),
                 {"`feature_cache.views` is 0"});
  task.augment.pipeline = Pipeline::encoding;
  check_mentions(refusal([&] { fit_boxes(task, set.options("run")); }), {"Pipeline::patches"});
}

}  // namespace
}  // namespace encoding::testing
