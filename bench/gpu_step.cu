// Times a training step of DeepLabV3 + ResNeSt-50 on one GPU, with its uploads and its loss read.

#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <exception>
#include <functional>
#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include "encoding/cuda.hpp"
#include "encoding/encoding.hpp"
#include "encoding/train/profile_table.hpp"
#include "encoding/train/progress.hpp"
#include "encoding/train/train_step.hpp"

namespace {

using namespace encoding;

constexpr Index classes = 21;
constexpr Index warm_up_steps = 10;
constexpr Index timed_steps = 30;

void time_steps(const CudaOptions& options, const Shape& shape) {
  Context<Cuda> context(options);
  ResNet<SyncBatchNorm> body(resnest_options(50, 8));
  Segmenter net(body, DeepLabHead<SyncBatchNorm>({body.channels(), classes}),
                FcnHead<SyncBatchNorm>({body.channels(), classes, 2}));
  Sgd sgd(context, initialize(context, net));

  std::vector<float> pixels;
  std::vector<std::int32_t> truth;
  Random random{RandomKey(1)};
  for (Index i = 0; i < shape.count(); ++i) pixels.push_back(RandomKey(2).normal(i));
  for (Index i = 0; i < shape.rows(); ++i) {
    truth.push_back(static_cast<std::int32_t>(random.integer(0, classes - 1)));
  }

  std::function<std::vector<float>()> last_loss = [] { return std::vector{0.0F}; };
  const auto run = [&](Index first, Index count) {
    for (Index step = first; step < first + count; ++step) {
      const Tensor images = context.upload_images(shape, pixels);
      const Labels labels(context, shape, truth, classes);
      const Tensor loss =
          train_step(context, {}, sgd, {.step = step, .rate = 1e-3F}, [&](Tape<Cuda>& tape, Index) {
            return segmentation_loss(tape, net(tape, images), labels);
          });
      const float value = std::exchange(last_loss, context.download_later(loss))().front();
      if (!std::isfinite(value)) throw Error("the loss is not finite");
    }
    context.backend().synchronize();
  };
  run(0, warm_up_steps);
  if (options.profile != nullptr) options.profile->clear();
  const detail::Stopwatch watch;
  run(warm_up_steps, timed_steps);
  std::cout << watch.seconds() * 1000 / timed_steps << " ms a step, "
            << (context.backend().allocator()->peak_bytes_in_use() >> 20U) << " MiB of tensors\n";
  if (options.profile != nullptr) std::cout << profile_table(*options.profile);
}

}  // namespace

int main(int count, char** arguments) try {
  const char* const usage = "usage: gpu_step fp32|tf32|bf16 BATCH [autotune|no-graphs|profile]";
  const std::vector<std::string> words(arguments + 1, arguments + count);
  detail::require(words.size() == 2 || words.size() == 3, usage);
  const std::string mode = words.size() == 3 ? words[2] : "";
  const Index batch = std::strtol(words[1].c_str(), nullptr, 10);
  Profile profile;
  const CudaOptions options{.precision = words[0] == "bf16"   ? Precision::bf16
                                         : words[0] == "tf32" ? Precision::tf32
                                                              : Precision::fp32,
                            .autotune = mode == "autotune",
                            .graphs = mode != "no-graphs",
                            .profile = mode == "profile" ? &profile : nullptr};
  detail::require((options.precision != Precision::fp32 || words[0] == "fp32") && batch > 1 &&
                      (mode.empty() || options.autotune || !options.graphs || options.profile),
                  usage);
  time_steps(options, {batch, 480, 480, 3});
} catch (...) {
  return encoding::detail::Failure::of(std::current_exception()).print();
}
