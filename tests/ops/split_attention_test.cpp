#include <doctest/doctest.h>

#include <cmath>

#include "encoding/ops/convolution.hpp"
#include "encoding/ops/split_attention.hpp"
#include "support/operation.hpp"
#include "support/reference.hpp"

namespace encoding::testing {
namespace {

Array plain_split_attention(const Array& splits, const Array& gate, Index radix, Index groups) {
  const Index channels = splits.shape.channels / radix;
  const Index width = channels / groups;
  const auto mixed = [&](auto weight) {
    return tabulate(splits.shape.with_channels(channels), [&](Index n, Index y, Index x, Index c) {
      double sum = 0;
      for (Index r = 0; r < radix; ++r) sum += weight(n, r, c) * splits(n, y, x, r * channels + c);
      return sum;
    });
  };
  const Array sum = mixed([](Index, Index, Index) { return 1.0; });
  const Array scores = reference::conv2d(reference::image_means(sum), gate);
  return mixed([&](Index n, Index r, Index c) {
    const auto odds = [&](Index split) {
      return std::exp(scores(n, 0, 0, (c / width * radix + split) * width + c % width));
    };
    double total = radix == 1 ? 1 : 0;
    for (Index split = 0; split < radix; ++split) total += odds(split);
    return odds(r) / total;
  });
}

TEST_CASE("split_attention matches its reference") {
  constexpr Index channels = 21;
  for (const Index radix : {1, 2, 3}) {
    for (const Index groups : {1, 3}) {
      INFO("radix ", radix, ", groups ", groups);
      check_operation(
          {{random_array({2, 3, 2, radix * channels}, 1),
            random_array({radix * channels, 1, 1, channels}, 2, 0, 0.4F)},
           [&](TestTape& tape, const Variables& v) {
             return split_attention(tape, v[0], {radix, groups}, [&](const Variable& mean) {
               return conv2d(tape, mean, v[1], {});
             });
           },
           [&](const Arrays& a) { return plain_split_attention(a[0], a[1], radix, groups); }});
    }
  }
}

TEST_CASE("split_attention reaches the splits when the gate ignores them") {
  check_operation(
      {{random_array({1, 2, 3, 2}, 1)},
       [](TestTape& tape, const Variables& v) {
         return split_attention(tape, v[0], {}, [&](const Variable&) {
           return Variable(tape.context().zeros({.channels = 2}));
         });
       },
       [](const Arrays& a) { return plain_split_attention(a[0], {{2, 1, 1, 1}}, 2, 1); }});
}

}  // namespace
}  // namespace encoding::testing
