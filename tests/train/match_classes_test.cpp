#include "encoding/train/match_classes.hpp"

#include <doctest/doctest.h>

namespace encoding::testing {
namespace {

TEST_CASE("match_classes: a classifier's rows follow their names") {
  StateDict state{{"pretrained.bn1.bias", {3}, {7, 8, 9}},
                  {"fc.weight", {3, 2}, {1, 1, 2, 2, 3, 3}},
                  {"fc.bias", {3}, {1, 2, 3}}};
  match_classes(state, {}, {"a", "b", "c"});
  match_classes(state, {"b", "a", "c"}, {"a", "b", "d"});
  CHECK(state[2].values == std::vector<float>{1, 2, 3});
  match_classes(state, {"b", "c", "a"}, {"a", "b", "c"});
  CHECK(state[0].values == std::vector<float>{7, 8, 9});
  CHECK(state[1].values == std::vector<float>{3, 3, 1, 1, 2, 2});
  CHECK(state[2].values == std::vector<float>{3, 1, 2});
}

TEST_CASE("match_classes: a segmenter's heads follow, but no norm that is as wide") {
  StateDict state{{"head.conv5.1.bias", {2}, {1, 2}},
                  {"head.conv5.4.bias", {2}, {1, 2}},
                  {"auxlayer.conv5.4.bias", {2}, {1, 2}},
                  {"head.conv5.4.weight", {2, 2, 1, 1}, {1, 2, 3, 4}}};
  match_classes(state, {"road", "sky"}, {"sky", "road"});
  CHECK(state[0].values == std::vector<float>{1, 2});
  CHECK(state[1].values == std::vector<float>{2, 1});
  CHECK(state[2].values == std::vector<float>{2, 1});
  CHECK(state[3].values == std::vector<float>{3, 4, 1, 2});
}

TEST_CASE("match_classes: the last layer of a user's network follows, and no hidden one") {
  StateDict state{{"stem.weight", {1, 2}, {1, 2}}, {"last.weight", {2, 1}, {1, 2}}};
  match_classes(state, {"road", "sky"}, {"sky", "road"});
  CHECK(state[0].values == std::vector<float>{1, 2});
  CHECK(state[1].values == std::vector<float>{2, 1});

  state = {{"hidden.weight", {2, 1}, {1, 2}}, {"last.weight", {2, 2}, {1, 2, 3, 4}}};
  match_classes(state, {"road", "sky"}, {"sky", "road"});
  CHECK(state[0].values == std::vector<float>{1, 2});
}

}  // namespace
}  // namespace encoding::testing
