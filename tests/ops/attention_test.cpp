#include <doctest/doctest.h>

#include <cmath>
#include <vector>

#include "encoding/ops/attention.hpp"
#include "support/operation.hpp"
#include "support/reference.hpp"

namespace encoding::testing {
namespace {

/// The keys and values are one line of pixels. A fourth input is the bias.
Array plain_attention(const Arrays& inputs, Index heads, Index parts) {
  const Array& queries = inputs[0];
  const Array& keys = inputs[1];
  const Array& values = inputs[2];
  const Index key_width = keys.shape.channels / heads / parts;
  const Index value_width = values.shape.channels / heads;
  const Shape shape = queries.shape.with_channels(parts * values.shape.channels);
  return tabulate(shape, [&](Index n, Index y, Index x, Index out) {
    const Index channel = out % values.shape.channels;
    const Index first = (channel / value_width * parts + out / values.shape.channels) * key_width;
    const Array shares = reference::softmax(
        tabulate({.channels = keys.shape.width}, [&](Index, Index, Index, Index key) {
          double score = 0;
          for (Index c = first; c < first + key_width; ++c) {
            score += queries(n, y, x, c) * keys(n, 0, key, c);
          }
          score /= std::sqrt(key_width * parts);
          if (inputs.size() < 4) return score;
          const Array& bias = inputs[3];
          return score + bias(n % bias.shape.batch, channel / value_width % bias.shape.height,
                              y * shape.width + x, key);
        }));
    double sum = 0;
    for (Index key = 0; key < keys.shape.width; ++key)
      sum += shares[key] * values(n, 0, key, channel);
    return sum;
  });
}

TEST_CASE("attend matches its reference, in whole and in blocks") {
  for (const Index parts : {1, 2}) {
    const AttentionOptions options{
        .heads = 3, .parts = parts, .block_elements = parts == 1 ? 80 : 999};
    check_operation({{random_array({2, 2, 3, 9 * parts}, 1), random_array({2, 1, 19, 9 * parts}, 2),
                      random_array({2, 1, 19, 6}, 3)},
                     [&](TestTape& tape, const Variables& v) {
                       return attend(tape, v[0], v[1], v[2], options);
                     },
                     [&](const Arrays& a) { return plain_attention(a, 3, parts); },
                     3});
  }
}

TEST_CASE("attend adds a bias, which images or heads may share") {
  for (const Size shared : {Size{2, 2}, Size{1, 2}, Size{2, 1}, Size{1, 1}}) {
    const Index parts = shared.area() == 1 ? 2 : 1;
    check_operation(
        {{random_array({2, 1, 5, 4}, 1), random_array({2, 1, 6, 4}, 2),
          random_array({2, 1, 6, 2}, 3), random_array({shared.height, shared.width, 5, 6}, 4)},
         [&](TestTape& tape, const Variables& v) {
           return attend(tape, v[0], v[1], v[2],
                         {.heads = 2, .parts = parts, .block_elements = 48, .bias = v[3]});
         },
         [&](const Arrays& a) { return plain_attention(a, 2, parts); },
         4});
  }
}

TEST_CASE("attend hides keys whose bias is minus infinity") {
  TestContext context;
  TestTape tape(context);
  // The first query sees only the last key, which is in a later tile, and the second sees none.
  const Array bias = tabulate({1, 1, 2, 100}, [](Index, Index, Index query, Index key) {
    return query == 0 && key == 99 ? -200 : -HUGE_VAL;
  });
  const Array values = random_array({1, 1, 100, 1}, 1);
  const Variable queries = tape.watch(upload(context, random_array({1, 1, 2, 1}, 2)));
  const Variable keys = tape.watch(upload(context, values));
  const Variable y = attend(tape, queries, keys, keys, {.bias = upload(context, bias)});
  CHECK(largest_error(download(context, y.value()), {y.shape(), {values[99], 0}}) <= 1e-6);
  backpropagate(tape, {{y, upload(context, {y.shape(), {1, 1}})}});
  Array wanted{values.shape};
  wanted[99] = 1;
  CHECK(largest_error(download(context, tape.gradient_of(keys)), wanted) <= 1e-4);
  CHECK(context.download(tape.gradient_of(queries))[1] == 0);
}

TEST_CASE("attend takes no images and no queries, and refuses a bias of another shape") {
  TestContext context;
  for (const Index images : {0, 1}) {
    TestTape tape(context);
    const Variable keys = tape.watch(context.zeros({images, 1, 3, 2}));
    const Variable y = attend(tape, context.zeros({images, 1, 1 - images, 2}), keys, keys);
    backpropagate(tape, {{y, context.zeros(y.shape())}});
    CHECK(context.download(tape.gradient_of(keys)) == std::vector<float>(images * 6));
  }
  TestTape tape(context);
  const Tensor x = context.zeros({2, 1, 3, 2});
  CHECK_THROWS_WITH_AS(attend(tape, x, x, x, {.bias = x}),
                       doctest::Contains("the shape of the scores, [N 2, H 1, W 3, C 3]"),
                       InputError);
}

TEST_CASE("attend drops the same weights in both directions, by the image's place in the batch") {
  TestContext context;
  const Arrays inputs{random_array({2, 2, 3, 4}, 1), random_array({2, 1, 9, 4}, 2),
                      random_array({2, 1, 9, 4}, 3)};
  const AttentionOptions options{.heads = 2, .dropout = 0.5F, .block_elements = 20};
  const auto attended = [&](const Arrays& a, Index first_sample) {
    TestTape tape(context, {.first_sample = first_sample});
    return download(context, attend(tape, upload(context, a[0]), upload(context, a[1]),
                                    upload(context, a[2]), options)
                                 .value());
  };
  const Array whole = attended(inputs, 0);
  CHECK(largest_error(whole, plain_attention(inputs, 2, 1)) > 0.1);
  const Arrays second{images_of(inputs[0], 1, 1), images_of(inputs[1], 1, 1),
                      images_of(inputs[2], 1, 1)};
  CHECK(largest_error(attended(second, 1), images_of(whole, 1, 1)) <= 1e-6);

  TestTape tape(context);
  Variables watched;
  for (const Array& input : inputs) watched.push_back(tape.watch(upload(context, input)));
  const Array upstream = random_array(whole.shape, 4);
  backpropagate(tape, {{attend(tape, watched[0], watched[1], watched[2], options),
                        upload(context, upstream)}});
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Array gradient = download(context, tape.gradient_of(watched[i]));
    const auto moved = [&](double step) {
      Arrays others = inputs;
      others[i] = plus(inputs[i], gradient, step);
      return dot(attended(others, 0), upstream);
    };
    CHECK((moved(1e-3) - moved(-1e-3)) / 2e-3 ==
          doctest::Approx(dot(gradient, gradient)).epsilon(1e-3));
  }
}

}  // namespace
}  // namespace encoding::testing
