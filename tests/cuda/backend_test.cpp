// What holds on a GPU and on the emulator alike.

#include <doctest/doctest.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <vector>

#include "cuda/small_network.hpp"
#include "encoding/ops/convolution.hpp"
#include "encoding/ops/sort.hpp"
#include "support/reference.hpp"

namespace encoding::testing {
namespace {

struct WritePlace {
  Sink to;

  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    const Index pixel = ((at.image * 10 + at.y) * 10 + at.x) * 1000;
    to.store(at, Pack<W>::generate(
                     [&](int lane) { return static_cast<float>(pixel + at.channel + lane); }));
  }
};

TEST_CASE("map visits every element once, at each pack width") {
  TestContext context({.precision = Precision::bf16});
  for (const Index channels : {1, 3, 12, 40, 261}) {
    const Tensor sums = context.zeros({3, 5, 7, channels});
    Sink adding = sums.sink();
    adding.accumulate = true;
    context.backend().map(sums.shape(), WritePlace{adding});
    const Array wanted = tabulate(sums.shape(), [](Index n, Index y, Index x, Index c) {
      return static_cast<double>(((n * 10 + y) * 10 + x) * 1000 + c);
    });
    CHECK(download(context, sums).values == wanted.values);
  }
}

TEST_CASE("sum_rows is exact for whole numbers, in one piece or many, and then finishes each sum") {
  for (const char* const switches : {"one_launch_sums=0", "one_launch_sums=1"}) {
    TestContext context(
        {.precision = Precision::bf16, .switches = detail::parse_switches(switches)});
    for (const Shape shape : {Shape{2, 1, 1, 1}, Shape{2, 71, 67, 1}, Shape{3, 9, 31, 12},
                              Shape{2, 13, 11, 37}, Shape{1, 9, 15, 264}, Shape{2, 0, 3, 5}}) {
      CAPTURE(shape);
      Array x = random_array(shape, 1, 0, 20);
      Array wanted{{shape.batch, 1, 1, shape.channels}};
      for_elements(shape, [&](Index n, Index y, Index column, Index c) {
        wanted(n, 0, 0, c) += x(n, y, column, c) = std::round(x(n, y, column, c));
      });
      const Tensor values = upload(context, x);
      const Tensor sums = context.empty(wanted.shape);
      const Tensor finished = context.zeros(wanted.shape);
      context.backend().sum_rows(shape, shape.batch, detail::Sum{values.source()},
                                 sums.mutable_data(),
                                 detail::StoreSum{sums.data(), detail::adding_to(finished)});
      CHECK(download(context, sums).values == wanted.values);
      CHECK(download(context, finished).values == wanted.values);
    }
  }
}

TEST_CASE("uploads and downloads keep their place among the kernels") {
  TestContext context;
  const Shape shape{.channels = 600'000};  // more than one of an upload's slots
  const Tensor values = context.empty(shape);
  std::vector<float> host(shape.count());
  std::vector<std::function<std::vector<float>()>> copies;
  for (const float first : {0.0F, 1.0F, 2.0F, 3.0F, 4.0F, 5.0F}) {
    std::iota(host.begin(), host.end(), first);
    context.upload(values, host);
    copies.push_back(context.download_later(values.part(shape.count() - 2, {.channels = 2})));
    copies.push_back(context.download_later(context.clone(values.part(0, {}), values.type())));
  }
  for (std::size_t i = 0; i < copies.size(); i += 2) {
    const float first = static_cast<float>(i) / 2;
    CHECK(copies[i]() == std::vector{first + 599'998, first + 599'999});
    CHECK(copies[i + 1]() == std::vector{first});
  }
}

TEST_CASE("small uploads keep their place, however many come in one run") {
  TestContext context;
  const Tensor value = context.empty({});
  const Tensor total = context.zeros({});
  Sink adding = total.sink();
  adding.accumulate = true;
  for (int i = 1; i <= 200; ++i) {
    context.upload(value, std::vector{static_cast<float>(i)});
    context.backend().map({}, detail::Copy{value.source(), adding});
  }
  CHECK(context.download(total) == std::vector{20'100.0F});
}

TEST_CASE("work aside sees all earlier work, keeps its operands, and is waited for") {
  for (const bool graphs : {false, true}) {
    TestContext context({.graphs = graphs, .cache_memory = true});
    Cuda& backend = context.backend();
    const Shape shape{.channels = 1000};
    const Tensor copy = context.zeros(shape);
    const auto filled = [&](float value) {
      Tensor tensor = context.empty(shape);
      backend.map(shape, detail::Fill{tensor.sink(), value});
      return tensor;
    };
    for (int repeat = 0; repeat < 5; ++repeat) {
      {
        const Tensor ones = filled(1);
        backend.aside({ones},
                      [&] { backend.map(shape, detail::Copy{ones.source(), copy.sink()}); });
      }
      static_cast<void>(filled(2));  // it would get the same memory
      backend.join_aside();
      backend.map(shape, detail::Copy{copy.source(), copy.sink(), 3});
      CHECK(context.download(copy) == std::vector(1000, 3.0F));
    }
  }
}

TEST_CASE("a sum aside keeps the memory of its pieces") {
  TestContext context({.cache_memory = true});
  Cuda& backend = context.backend();
  const Tensor ones = context.empty({1, 100, 100, 4});
  const Tensor sums = context.empty({.channels = 4});
  backend.map(ones.shape(), detail::Fill{ones.sink(), 1});
  backend.aside({ones}, [&] {
    backend.sum_rows(ones.shape(), 1, detail::Sum{ones.source()}, sums.mutable_data());
  });
  const Tensor later = context.zeros(sums.shape());  // it would get that memory
  backend.join_aside();
  CHECK(context.download(sums) == std::vector(4, 10'000.0F));
  CHECK(context.download(later) == std::vector(4, 0.0F));
}

TEST_CASE("segments are sorted by their keys alone, and equals keep their order") {
  using detail::SortItem;
  constexpr Index length = 20'011;
  std::vector<SortItem> items;
  Random random{RandomKey(1)};
  for (std::uint32_t i = 0; i < 3 * length; ++i) {
    items.push_back({static_cast<std::uint32_t>(random.integer(0, 999)) * 4'000'000U, ~i});
  }
  TestContext context;
  const Tensor sorted = detail::sort_items(context, 3, length);
  context.backend().upload(sorted.mutable_data<void>(), items.data(), sorted.bytes());
  detail::sort_segments(context, sorted, {length, nullptr});
  for (auto first = items.begin(); first != items.end(); first += length) {
    std::stable_sort(first, first + length, [](SortItem a, SortItem b) { return a.key < b.key; });
  }
  CHECK(std::memcmp(context.download_integers(sorted).data(), items.data(), sorted.bytes()) == 0);
}

/// The largest error of a convolution with a tail, and of its two gradients.
double convolution_error(const CudaOptions& options, const Convolution& convolution) {
  TestContext context(options);
  const ElementType type = context.activation_type();
  const ConvolutionOptions geometry{convolution.stride, convolution.padding, convolution.dilation,
                                    convolution.groups};
  const Array x = random_array(convolution.input, 1);
  const Array weights = random_array(convolution.weights(), 2);
  const Array bias = random_array({.channels = convolution.out_channels}, 3);
  const Array other = random_array(convolution.output(), 4);
  const Tensor input = upload(context, x, type);
  const Tensor filter = upload(context, weights);
  const Tensor added = upload(context, bias);
  const Tensor residual = upload(context, other, type);

  const Tensor y = context.empty(convolution.output(), type);
  context.backend().convolve(convolution, input.source(), filter.data(), y.sink(),
                             {added.data(), residual.source(), Activation::relu()}, nullptr);
  const Array plain = reference::conv2d(x, weights, geometry);
  const double forward = largest_error(
      download(context, y), reference::activate(plus(reference::add_bias(plain, bias), other)));

  // The convolution is linear in each operand, so both gradients give one and the same product.
  const Tensor dx = context.empty(convolution.input, type);
  const Tensor d_weights = context.zeros(convolution.weights());
  const Tensor dy = upload(context, plain, type);
  context.backend().convolve_backward_data(convolution, dy.source(), filter.data(), dx.sink());
  context.backend().convolve_backward_weights(convolution, input.source(), dy.source(),
                                              d_weights.mutable_data());
  const double product = dot(plain, plain);
  return std::max({forward, std::abs(dot(download(context, dx), x) / product - 1),
                   std::abs(dot(download(context, d_weights), weights) / product - 1)});
}

void check_precisions(const Convolution& convolution) {
  INFO(convolution.input, " with ", convolution.weights(), ", dilation ", convolution.dilation);
  CHECK(convolution_error({.precision = Precision::fp32}, convolution) <= 1e-5);
  CHECK(convolution_error({.precision = Precision::tf32}, convolution) <= 2e-3);
  CHECK(convolution_error({.precision = Precision::bf16}, convolution) <= 1e-2);
  CHECK(convolution_error({.autotune = true}, convolution) <= 1e-5);
}

TEST_CASE("convolutions are as exact as their precision") {
  for (const auto& [out, groups] : {std::pair<Index, Index>{16, 1}, {32, 2}, {5, 1}}) {
    check_precisions({{2, 6, 5, 16}, out, 3, 1, 2, 2, groups});
  }
}

TEST_CASE("convolutions are right where taps never touch the map") {
  check_precisions({{2, 6, 5, 16}, 16, 3, 1, 5, 5});     // a column of taps is left
  check_precisions({{2, 5, 6, 16}, 32, 3, 1, 5, 5, 2});  // a row, of groups that may be joined
  check_precisions({{2, 6, 5, 7}, 5, 3, 2, 6, 6});       // one tap, with a stride
  check_precisions({{2, 7, 4, 4}, 8, 7, 1, 9, 3});       // 5 x 3 of 7 x 7
  check_precisions({{2, 4, 4, 8}, 8, 3, 1, 7, 5});       // more padding lets the outer taps in
}

TEST_CASE("kept weights follow the size of the map") {
  TestContext context;
  const Array weights = random_array({8, 3, 3, 4}, 1);
  const Tensor filter = upload(context, weights);
  PackedWeights kept;
  for (const Size size : {Size{3, 3}, Size{3, 6}, Size{6, 3}, Size{6, 6}, Size{3, 3}}) {
    CAPTURE(size);
    const Convolution convolution{{1, size.height, size.width, 4}, 8, 3, 1, 4, 4};
    const Array x = random_array(convolution.input, 2);
    const Tensor input = upload(context, x);
    const Tensor y = context.empty(convolution.output());
    context.backend().convolve(convolution, input.source(), filter.data(), y.sink(), {}, &kept);
    CHECK(largest_error(download(context, y),
                        reference::conv2d(x, weights, {.padding = 4, .dilation = 4})) <= 1e-5);
  }
}

Array train_alone(const CudaOptions& options, int steps) {
  TestContext context(options);
  return SmallTraining(context).results_of(steps);
}

TEST_CASE("graphs and cached memory change no bit of a training run") {
  const Array plain = train_alone({.graphs = false, .cache_memory = false}, 6);
  TestContext context({.graphs = true, .cache_memory = true});
  CHECK(SmallTraining(context).results_of(6).values == plain.values);
  CHECK(detail::gpu::StreamAccess::of(context.backend())->replayed_calls() > 0);
}

TEST_CASE("training in TF32 and in bf16 stays near fp32") {
  const Array exact = train_alone({}, 2);
  CHECK(largest_error(train_alone({.precision = Precision::tf32}, 2), exact) <= 2e-3);
  CHECK(largest_error(train_alone({.precision = Precision::bf16}, 2), exact) <= 2e-2);
}

TEST_CASE("three ranks train as one does") {
  std::vector<Array> results(3);
  on_ranks(3,
           [&](TestContext& context, CommunicatorRef world) {
             results.at(world.rank()) = SmallTraining(context, world).results_of(5);
           },
           {.cache_memory = true});
  CHECK(largest_error(results[0], train_alone({}, 5)) <= 1e-5);
  CHECK(results[1].values == results[0].values);
  CHECK(results[2].values == results[0].values);
}

TEST_CASE("out of memory names the GPU and the amount, and the back end goes on") {
  for (const bool cached : {false, true}) {
    TestContext context({.cache_memory = cached});
    CHECK_THROWS_WITH_AS(static_cast<void>(context.empty({.channels = Index{1} << 40U})),
                         doctest::Contains("GPU 0: 4398046511104"), OutOfMemory);
    CHECK(context.download(context.zeros({})) == std::vector{0.0F});
  }
}

TEST_CASE("a GPU that is not there is refused") {
  CHECK_THROWS_WITH_AS(Cuda({.device = 99}), doctest::Contains("no GPU 99"), InputError);
}

}  // namespace
}  // namespace encoding::testing
