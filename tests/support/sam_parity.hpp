#pragma once

#include <doctest/doctest.h>

#include <cmath>
#include <string>
#include <vector>

#include "encoding/interactive/sam/predictor.hpp"
#include "encoding/interactive/sam/sam_on.hpp"
#include "encoding/io/safetensors.hpp"

namespace encoding::testing {

inline StateDict sam_case(const std::string& name = "sam-tiny") {
  return read_safetensors(std::string(ENCODING_TESTS_DIR) + "/parity/cases/" + name +
                          ".safetensors")
      .state;
}

/// The picture of tests/scripts/make_sam_case.py.
inline Image sam_picture() {
  Image picture({37, 53}, 3);
  for (Index y = 0; y < 37; ++y) {
    for (Index x = 0; x < 53; ++x) {
      for (Index c = 0; c < 3; ++c)
        picture.at(y, x)[c] = static_cast<std::uint8_t>(x * x + 7 * y * (c + 1) + 90 * c);
    }
  }
  return picture;
}

inline void check_sam_parity(SamEngine& sam) {
  const StateDict results = sam_case("sam-tiny-results");
  const auto check = [&](const std::string& name, const std::vector<float>& got) {
    INFO(name);
    const std::vector<float>& wanted = find_array(results, name)->values;
    REQUIRE(got.size() == wanted.size());
    Index wrong = 0;
    for (std::size_t i = 0; i < got.size(); ++i)
      wrong += std::abs(got[i] - wanted[i]) <= 1e-4F ? 0 : 1;
    CHECK(wrong == 0);
  };
  const Image picture = sam_picture();
  check("embedding", SamPredictor::embedding_of(sam, picture));

  SamPredictor predictor(sam, picture);
  const Clicks clicks{{30, 11}, {4, 33, false}};
  const PixelBox box{3, 7, {27, 38}};
  check("click", predictor.logits({clicks[0]}).values);
  check("box", predictor.logits({}, box).values);
  check("box_and_clicks", predictor.logits(clicks, box).values);
  for (const Click& click : clicks) predictor.click(click);
  check("second_click", predictor.state().logits);
}

}  // namespace encoding::testing
