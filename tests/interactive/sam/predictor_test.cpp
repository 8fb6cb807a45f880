#include <doctest/doctest.h>

#include "encoding/cpu.hpp"
#include "support/refusals.hpp"
#include "support/sam_parity.hpp"

namespace encoding::testing {
namespace {

TEST_CASE("SAM: a tiny one gives transformers' embedding and logits") {
  const StateDict state = sam_case();
  CHECK(infer_sam_spec(state) == SamSpec{4, 10, 24, 3, 40, {4, 10}, 32, 20, 12});
  SamOn<Cpu> sam(state);
  check_sam_parity(sam);
}

TEST_CASE(
    "SAM: a mask is where the logits pass the threshold, and a refused prompt changes nothing") {
  SamOn<Cpu> sam(sam_case());
  SamPredictor predictor(sam, sam_picture(), 0.6);
  const Image first = predictor.click({30, 11});
  const Raster<float> logits = predictor.logits({{30, 11}});
  for (std::size_t i = 0; i < logits.values.size(); ++i)
    REQUIRE(first.values[i] == (logits.values[i] > std::log(1.5F) ? 1 : 0));

  const SamState before = predictor.state();
  const Image second = predictor.click({4, 33, false});
  CHECK(second != first);
  predictor.restore(before);
  check_mentions(refusal([&] { predictor.click({53, 0}); }), {"53,0", "53x37"});
  check_mentions(refusal([&] { predictor.box({30, 2, {8, 4}}); }), {"2,30,5,37", "53x37"});
  CHECK(predictor.click({4, 33, false}) == second);
}

TEST_CASE("SAM: two engines with a half each equal a whole one") {
  const StateDict state = sam_case();
  SamOn<Cpu> whole(state);
  SamOn<Cpu> encoder(state, {}, SamParts::encoder);
  SamOn<Cpu> decoder(state, {}, SamParts::decoder);
  const Image picture = sam_picture();
  CHECK(SamPredictor(decoder, picture.size, SamPredictor::embedding_of(encoder, picture))
            .click({9, 9}) == SamPredictor(whole, picture).click({9, 9}));
  check_mentions(refusal([&] { SamPredictor(decoder, picture); }), {"no encoder"});
  CHECK(encoder.encode(std::vector<float>(std::size_t{3} * 40 * 40), [] { return true; }).empty());
}

TEST_CASE("SAM: weights with a tensor more or less are refused by name") {
  StateDict state = sam_case();
  state.push_back({"mask_decoder.hq_token.weight", {1, 32}, std::vector<float>(32)});
  check_mentions(refusal([&] { const SamOn<Cpu> sam(state); }), {"hq_token"});
  state.pop_back();
  std::erase_if(state,
                [](const NamedArray& array) { return array.name.ends_with("neck.conv2.weight"); });
  check_mentions(refusal([&] { const SamOn<Cpu> sam(state, {}, SamParts::decoder); }),
                 {"neck.conv2"});
  check_mentions(refusal([&] { const SamOn<Cpu> sam(StateDict{}); }), {"facebook/sam-vit-base"});
}

}  // namespace
}  // namespace encoding::testing
