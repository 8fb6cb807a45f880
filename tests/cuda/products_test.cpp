// The matrix products and the attention that are handed to cuDNN.

#include <doctest/doctest.h>

#include "cuda/emulator/cudnn.hpp"

#include "encoding/ops/attention.hpp"
#include "encoding/ops/matmul.hpp"
#include "support/operation.hpp"

namespace encoding::testing {
namespace {

TEST_CASE("large dense products run as convolutions, in both directions") {
  const Array a = random_array({1, 1, 260, 256}, 1);
  const Array b = random_array({1, 1, 256, 264}, 2);
  const Array upstream = random_array({1, 1, 260, 264}, 3);
  TestContext context;
  TestTape tape(context);
  const Variable left = tape.watch(upload(context, a));
  const Variable right = tape.watch(upload(context, b));
  const Variable y = matmul(tape, left, right);
  backpropagate(tape, {{y, upload(context, upstream)}});
  CHECK(detail::gpu::suits_convolutions(
      {1, 1, 260, 264, 256, {left.source()}, {right.source()}, {y.value().sink()}}));

  const Array result = download(context, y.value());
  const Array diagonal = tabulate({.channels = 260}, [&](Index, Index, Index, Index i) {
    double sum = 0;
    for (Index k = 0; k < 256; ++k) sum += a(0, 0, i, k) * b(0, 0, k, i);
    return sum;
  });
  CHECK(largest_error(tabulate(diagonal.shape,
                               [&](Index, Index, Index, Index i) { return result(0, 0, i, i); }),
                      diagonal) <= 1e-5);
  // The product is linear in each operand, so both gradients give one and the same number.
  const auto wanted = doctest::Approx(dot(result, upstream)).epsilon(1e-4);
  CHECK(dot(download(context, tape.gradient_of(left)), a) == wanted);
  CHECK(dot(download(context, tape.gradient_of(right)), b) == wanted);
}

TEST_CASE("cuDNN's fused attention gives the results of attention by products") {
  // The output, the input's gradient, and how many softmaxes of our own ran forward.
  struct Results {
    Array y;
    Array dx;
    Index softmaxes;
  };
  const auto attended = [](const char* switches, Index heads) {
    Profile profile;
    TestContext context({.profile = &profile, .switches = detail::parse_switches(switches)});
    TestTape tape(context);
    const Tensor all = upload(context, random_array({2, 1, 9, 48}, 1), ElementType::bfloat16);
    const Variable keys = tape.watch(all.channels(16, 16));
    const Variable y = attend(tape, all.channels(0, 16), keys, all.channels(32, 16), {heads});
    backpropagate(tape, {{y, upload(context, random_array(y.shape(), 2), y.type())}});
    return Results{download(context, y.value()), download(context, tape.gradient_of(keys)),
                   profile["AttentionWeights"].launches};
  };
  const Results plain = attended("cudnn_attention=0", 2);
  const Results fused = attended("cudnn_attention=1", 2);
  CHECK(largest_error(fused.y, plain.y) <= 1e-2);
  CHECK(largest_error(fused.dx, plain.dx) <= 1e-2);
  CHECK(plain.softmaxes == 1);
  CHECK(attended("cudnn_attention=1", 4).softmaxes == 1);  // Heads of 4 channels are too narrow.
#if defined(ENCODING_EMULATED_DEVICE) && CUDNN_VERSION >= 91301
  CHECK(fused.softmaxes == 0);
  emulator::engines.attention = false;
  CHECK(attended("cudnn_attention=1", 2).y.values == plain.y.values);
  emulator::engines = {};
#endif
}

}  // namespace
}  // namespace encoding::testing
