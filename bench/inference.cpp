// Times DeepLabV3 from images to the class of each pixel, and prints each pass's seconds as JSON.
//
//     build/bench/inference BACKBONE BATCH SIDE THREADS PASSES

#include <chrono>
#include <iostream>
#include <random>
#include <string>
#include <vector>

#include "encoding/cpu.hpp"
#include "encoding/encoding.hpp"

namespace {

using namespace encoding;

void time_inference(const std::string& backbone, Shape shape, int threads, int passes) {
  Context<Cpu> context({.threads = threads});
  auto net = make_segmenter<Cpu>({.model = "deeplab", .backbone = backbone, .classes = 21});
  initialize(context, net);
  std::mt19937 generator(1);
  std::normal_distribution<float> normal;
  std::vector<float> pixels(static_cast<std::size_t>(shape.count()));
  for (float& pixel : pixels) pixel = normal(generator);

  for (int pass = 0; pass < passes; ++pass) {
    const auto start = std::chrono::steady_clock::now();
    Tape tape(context, inference);
    argmax(context, net(tape, context.upload_images(shape, pixels)).main);
    const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
    std::cout << (pass == 0 ? "[" : ", ") << seconds.count();
  }
  std::cout << "]\n";
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.size() != 5) throw InputError("usage: inference BACKBONE BATCH SIDE THREADS PASSES");
  const Index side = std::stol(words[2]);
  time_inference(words[0], {std::stol(words[1]), side, side, 3}, std::stoi(words[3]),
                 std::stoi(words[4]));
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
