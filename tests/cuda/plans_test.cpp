// The real cuDNN plans without a GPU if it is given a description of one. That shows that it
// accepts a convolution, and says nothing of results or speed.

#include <doctest/doctest.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <fstream>
#include <memory>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "encoding/backend/cuda/cudnn/planner.hpp"
#include "encoding/backend/cuda/cudnn/recast.hpp"
#include "encoding/core/switches.hpp"
#include "encoding/encoding.hpp"

namespace encoding::testing {
namespace {

namespace cudnn = detail::cudnn;

/// Notes the convolutions that it is asked for, and computes nothing.
struct Recorder : detail::AnyBackend {
  std::vector<cudnn::Problem> problems;
  std::shared_ptr<CachingAllocator> addresses = std::make_shared<CachingAllocator>(MemorySource{
      "no device",
      [](std::size_t bytes) { return mmap(nullptr, bytes, 0, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); },
      munmap, std::size_t{1} << 30U});
  Precision chosen = Precision::fp32;
  detail::Switches turned = detail::parse_switches("all=0");

  [[nodiscard]] Precision precision() const { return chosen; }
  [[nodiscard]] const detail::Switches& switches() const { return turned; }
  [[nodiscard]] std::shared_ptr<CachingAllocator> allocator() const { return addresses; }
  static void for_each_team(const auto&... /*unused*/) {}

  void convolve(const Convolution& convolution, Source x, auto /*weights*/, Sink /*y*/,
                const ConvolutionTail& /*tail*/, PackedWeights* /*packed*/) {
    note(convolution, cudnn::Pass::forward, x.type);
  }
  void convolve_backward_data(const Convolution& convolution, Source dy, auto /*weights*/,
                              Sink /*dx*/) {
    note(convolution, cudnn::Pass::backward_data, dy.type);
  }
  void convolve_backward_weights(const Convolution& convolution, Source x, Source /*dy*/,
                                 auto /*d_weights*/) {
    note(convolution, cudnn::Pass::backward_weights, x.type);
  }
  void note(const Convolution& convolution, cudnn::Pass pass, ElementType type) {
    const cudnn::Problem problem{detail::gpu::Recast(convolution, chosen).geometry, pass, type};
    if (std::ranges::find(problems, problem) == problems.end()) problems.push_back(problem);
  }
};

void record_step(Context<Recorder>& context, const SegmenterSpec& spec, Index crop) {
  auto net = make_segmenter<Recorder>(spec);
  initialize(context, net);
  const Shape shape{2, crop, crop, 3};
  const Labels labels(context, shape, std::vector<std::int32_t>(shape.rows()), spec.classes);
  Tape tape(context);
  const Tensor images = context.empty(shape, context.activation_type());
  tape.gradients(segmentation_loss(tape, net(tape, images), labels));
}

cudnn::Target described_gpu(const std::string& gpu) {
  std::ifstream file(ENCODING_TESTS_DIR "/cuda/" + gpu + ".json");
  return cudnn::Target(nlohmann::json::parse(file).dump());
}
cudnn::Target h100() { return described_gpu("h100"); }

/// Without tensor cores, cuDNN's heuristics list no deterministic engine for some passes.
bool may_fall_back(const std::string& gpu, Precision precision, const cudnn::Problem& problem) {
  if (precision != Precision::fp32) return false;
  const cudnn::Geometry& geometry = problem.geometry;
  const bool strided_data_gradient =
      geometry.stride > 1 && problem.pass == cudnn::Pass::backward_data;
  const bool is_on_grids = geometry.input.batch > 2;  // It stands for a dilated one.
  const bool dilated = (geometry.dilation != Size{1, 1} || is_on_grids) &&
                       problem.pass != cudnn::Pass::backward_weights;
  return (strided_data_gradient && gpu != "t4") || (dilated && gpu != "h100");
}

void check_plans(const std::vector<SegmenterSpec>& specs, Index crop) {
  for (const Precision precision : {Precision::fp32, Precision::tf32, Precision::bf16}) {
    Context<Recorder> context;
    context.backend().chosen = precision;
    for (const SegmenterSpec& spec : specs) record_step(context, spec, crop);
    const std::size_t plain = context.backend().problems.size();
    REQUIRE(plain > 100);
    context.backend().turned = detail::parse_switches("all=1");
    for (const SegmenterSpec& spec : specs) record_step(context, spec, crop);
    REQUIRE(context.backend().problems.size() > plain + 9);  // ASPP's grids, and dense groups
    for (const std::string gpu : {"h100", "rtx3090", "t4"}) {
      if (gpu == "t4" && precision != Precision::fp32) continue;  // It has no other.
      const cudnn::Target target = described_gpu(gpu);
      for (const cudnn::Problem& problem : context.backend().problems) {
        const std::optional<cudnn::Plan> plan =
            cudnn::Candidates(target, {precision}, problem).next();
        INFO(problem.name(), ", at precision ", static_cast<int>(precision), " on ", gpu);
        CHECK((plan && (!plan->is_fallback || may_fall_back(gpu, precision, problem))));
      }
    }
    MESSAGE(context.backend().problems.size(), " convolution passes, ", plain,
            " with no switch on");
  }
}

/// Each head with its optional parts on its usual backbone, and each backbone under one head.
std::vector<SegmenterSpec> all_models(Index classes) {
  std::vector<SegmenterSpec> specs;
  for (const std::string& model : segmenter_names()) {
    SegmenterSpec& spec = specs.emplace_back(default_segmenter_spec(model));
    spec.se_loss = spec.lateral = model == "encnet" || model == "atten";
  }
  for (const std::string& backbone : backbone_names()) {
    specs.push_back(default_segmenter_spec("deeplab", backbone));
  }
  for (const char* backbone :
       {"efficientnet_b0", "smp_efficientnet_b0", "convnext_tiny", "convnext_base"}) {
    specs.push_back(default_segmenter_spec("unet", backbone));
  }
  for (SegmenterSpec& spec : specs) {
    spec.classes = classes;
    spec.aux = true;
  }
  return specs;
}

/// Each head on each backbone at each output stride, where the library has that network.
std::vector<SegmenterSpec> all_combinations() {
  std::vector<SegmenterSpec> specs;
  for (const std::string& model : segmenter_names()) {
    for (const std::string& backbone : backbone_names()) {
      for (const Index stride : {8, 14, 16, 32}) {
        const SegmenterSpec spec{model, backbone, 150, stride, 3, true};
        try {
          validate(spec);
        } catch (const InputError&) {
          continue;
        }
        specs.push_back(spec);
      }
    }
  }
  return specs;
}

TEST_CASE("cuDNN has a fast, deterministic engine for every convolution of every model") {
  check_plans(all_models(21), 480);
}

TEST_CASE("cuDNN has them for every combination, at an odd size" * doctest::test_suite("full")) {
  check_plans(all_combinations(), 513);
}

TEST_CASE("cuDNN has engines for the depthwise convolutions that only inference gives it") {
  const cudnn::Target target = h100();
  for (const Precision precision : {Precision::fp32, Precision::tf32, Precision::bf16}) {
    Context<Recorder> context;
    context.backend().chosen = precision;
    for (const char* backbone : {"efficientnet_b0", "tf_efficientnet_b0", "convnext_tiny"}) {
      auto net = make_segmenter<Recorder>(default_segmenter_spec("unet", backbone));
      initialize(context, net);
      Tape tape(context, inference);
      net(tape, context.empty({1, 360, 481, 3}, context.activation_type()));
    }
    for (const cudnn::Problem& problem : context.backend().problems) {
      INFO(problem.name(), ", at precision ", static_cast<int>(precision));
      CHECK(cudnn::Candidates(target, {precision}, problem).next().has_value());
    }
  }
}

TEST_CASE("cuDNN has them for what is left of ASPP's filters on a small map") {
  const cudnn::Target target = h100();
  for (const Precision precision : {Precision::fp32, Precision::tf32, Precision::bf16}) {
    for (const Size size : {Size{32, 64}, Size{64, 32}, Size{32, 32}}) {
      const detail::gpu::Recast recast({{2, size.height, size.width, 2048}, 256, 3, 1, 36, 36},
                                       precision);
      REQUIRE(recast.moves_weights());
      for (const auto pass :
           {cudnn::Pass::forward, cudnn::Pass::backward_data, cudnn::Pass::backward_weights}) {
        const cudnn::Problem problem{recast.geometry, pass, activation_type(precision)};
        const std::optional<cudnn::Plan> plan =
            cudnn::Candidates(target, {precision}, problem).next();
        INFO(problem.name(), ", at precision ", static_cast<int>(precision));
        CHECK((plan && !plan->is_fallback));
      }
    }
  }
}

TEST_CASE("cuDNN fuses bias, residual and ReLU into a convolution") {
  for (const Precision precision : {Precision::fp32, Precision::tf32, Precision::bf16}) {
    for (const bool residual : {false, true}) {
      const cudnn::Problem problem{
          .geometry = {{1, 60, 60, 512}, {2048, 1, 1, 512}, {1, 60, 60, 2048}},
          .type = activation_type(precision),
          .bias = true,
          .residual = residual,
          .relu = true};
      const cudnn::Target target = h100();
      CHECK_MESSAGE(cudnn::Candidates(target, {precision}, problem).next().has_value(),
                    "precision ", static_cast<int>(precision), ", residual ", residual);
    }
  }
}

// Its engines compile at run time, which needs a driver, so this shows only that the graph is
// valid.
TEST_CASE("cuDNN takes the graph of fused attention on slices of one projection") {
  const cudnn::Target target = h100();
  const cudnn::AttentionProblem problem{2, 6, 1370, 1370, 64, {1152, 1152, 1152, 384}};
  CHECK_NOTHROW(cudnn::Candidates(target, problem).next());
}

TEST_CASE("cuDNN refuses an output that is one pixel too large") {
  for (const auto pass :
       {cudnn::Pass::forward, cudnn::Pass::backward_data, cudnn::Pass::backward_weights}) {
    const cudnn::Problem problem{{{2, 60, 60, 64}, {64, 3, 3, 64}, {2, 60, 60, 64}, 1, {1, 1}},
                                 pass};
    const cudnn::Descriptor y = cudnn::tensor(cudnn::Id::y, {2, 61, 61, 64}, problem.type);
    CHECK_THROWS_WITH_AS(cudnn::convolution_operation(problem, y), doctest::Contains("BAD_PARAM"),
                         Error);
  }
}

}  // namespace
}  // namespace encoding::testing
