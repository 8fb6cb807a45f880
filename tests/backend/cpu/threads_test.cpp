#include <doctest/doctest.h>
#include <omp.h>

#include <thread>
#include <vector>

#include "encoding/cpu.hpp"
#include "encoding/encoding.hpp"
#include "support/array.hpp"

namespace encoding::testing {
namespace {

Tensor noise(Context<Cpu>& context, Shape shape, std::uint64_t seed) {
  return context.upload(shape, random_array(shape, seed).floats());
}

/// The weight gradient of a convolution that oneDNN computes, whose threads meet at a barrier.
std::vector<float> onednn_weight_gradient(int threads) {
  Context<Cpu> context({.threads = threads, .onednn_only = true});
  Conv2d conv({.in = 32, .out = 32, .kernel = 3, .stride = 2});
  const Parameters parameters = initialize(context, conv);
  Tape tape(context);
  const Variable y = conv(tape, noise(context, {2, 96, 96, 32}, 1));
  const Labels labels(context, y.shape(), std::vector<std::int32_t>(y.shape().rows(), 1), 32);
  const Gradients gradients = tape.gradients(cross_entropy(tape, {y, y.shape().size()}, labels));
  return context.download(gradients.of(parameters.front().parameter.value()));
}

double largest_difference(const std::vector<float>& one, const std::vector<float>& other) {
  const Shape shape{.channels = std::ssize(one)};
  return largest_error({shape, {one.begin(), one.end()}}, {shape, {other.begin(), other.end()}});
}

}  // namespace

TEST_CASE("threads with a context each predict with one network") {
  Context<Cpu> home({.threads = 1});
  Sequential net{conv_unit<BatchNorm>({.in = 3, .out = 16, .kernel = 3, .stride = 2}),
                 conv_unit<BatchNorm>({.in = 16, .out = 16, .kernel = 3}),
                 Conv2d({.in = 16, .out = 4, .bias = true})};
  initialize(home, net);
  const auto predict = [&](Context<Cpu>& context, Index round) {
    Tape tape(context, inference);
    const Tensor images = noise(context, {1, 12 + 4 * (round % 3), 16, 3}, round % 3);
    return context.download(net(tape, images).value());
  };
  const std::vector<std::vector<float>> wanted{predict(home, 0), predict(home, 1),
                                               predict(home, 2)};
  std::vector<int> right(3);
  {
    std::vector<std::jthread> threads;
    for (int& count : right) {
      threads.emplace_back([&, first = &count - right.data()] {
        Context<Cpu> context({.threads = 1});
        for (Index round = first; round < first + 12; ++round)
          count += int{predict(context, round) == wanted[round % 3]};
      });
    }
  }
  CHECK(right == std::vector{12, 12, 12});
  CHECK(predict(home, 0) == wanted[0]);
}

TEST_CASE("training ends when OpenMP gives fewer threads than were asked for") {
  const std::vector<float> wanted = onednn_weight_gradient(1);
  std::vector<float> got;
  SUBCASE("inside a user's parallel region") {
#pragma omp parallel num_threads(2)
#pragma omp master
    got = onednn_weight_gradient(4);
  }
  SUBCASE("with a dynamic count") {
    omp_set_dynamic(1);
    got = onednn_weight_gradient(2 * omp_get_num_procs());
    CHECK(omp_get_dynamic() == 1);
    omp_set_dynamic(0);
  }
  CHECK(largest_difference(got, wanted) < 1e-4);
}

TEST_CASE("a convolution whose kernel equals its stride cuts its input into patches") {
  Context<Cpu> context({.threads = 1});
  const auto output_side = [&](Conv2dOptions options) {
    options.in = options.out = 2;
    Conv2d conv(options);
    initialize(context, conv);
    Tape tape(context);
    return conv(tape, context.zeros({1, 14, 14, 2})).shape().width;
  };
  CHECK(output_side({.kernel = 4, .stride = 4}) == 3);
  CHECK(output_side({.kernel = 3, .stride = 3}) == 4);
  CHECK(output_side({.kernel = 4, .stride = 4, .padding = 1}) == 4);
  CHECK(output_side({.kernel = 3, .stride = 2}) == 7);
}

}  // namespace encoding::testing
