// Times whole clicks, from the image to its mask, on a 400 x 400 zoom with flip, and prints them as
// JSON. time_clicks.py sets them beside PyTorch.
//
//     build/bench/click WEIGHTS THREADS PASSES

#include <ctime>
#include <iostream>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "encoding/cpu.hpp"
#include "encoding/interactive/fbrs_engine.hpp"
#include "encoding/interactive/predictor.hpp"
#include "encoding/io/read_weights.hpp"
#include "encoding/nn/state.hpp"
#include "encoding/train/progress.hpp"

namespace {

using namespace encoding;

struct CountingEngine : FbrsEngine<Cpu, BatchNorm> {
  using FbrsEngine::FbrsEngine;
  Index gradients = 0;

  std::vector<float> backward(std::span<const float> d_logits) {
    ++gradients;
    return FbrsEngine::backward(d_logits);
  }
};

void time_clicks(const std::string& weights, int threads, int passes) {
  Context<Cpu> context({.threads = threads});
  Fbrs<BatchNorm> net({});
  load_state_dict(context, allocate(context, net), read_weights(weights).state);
  CountingEngine engine(context, net);
  Image image({480, 640}, 3);
  Random random{RandomKey(1)};
  for (std::uint8_t& level : image.values)
    level = static_cast<std::uint8_t>(random.integer(0, 255));

  nlohmann::json clicks = nlohmann::json::array();
  for (const Refinement refinement : {Refinement::none, Refinement::fbrs_b}) {
    for (int pass = -1; pass < passes; ++pass) {  // The first one packs the weights.
      ClickPredictor predictor(engine, image, {.refinement = refinement});
      predictor.restore({.clicks = {{320, 240}}, .object = PixelBox{140, 220, {201, 201}}});
      engine.gradients = 0;
      const detail::Stopwatch watch;
      const std::clock_t start = std::clock();
      predictor.click({240, 170, false});
      const double cpu = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
      const std::string name =
          refinement == Refinement::none
              ? "unrefined click"
              : detail::text("f-BRS-B click, with ", engine.gradients, " gradients");
      if (pass >= 0) clicks.push_back({{"name", name}, {"wall", watch.seconds()}, {"cpu", cpu}});
    }
  }
  std::cout << clicks << '\n';
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.size() != 3) throw InputError("usage: click WEIGHTS THREADS PASSES");
  time_clicks(words[0], std::stoi(words[1]), std::stoi(words[2]));
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
