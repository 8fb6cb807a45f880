// Times a segmenter from images to the class of each pixel, and prints each pass's seconds as JSON.
//
//     build/bench/inference MODEL BACKBONE BATCH SIDE THREADS PASSES [WEIGHTS PICTURE]
//
// WEIGHTS are the backbone's. Without those two, the weights and the images are random.

#include <chrono>
#include <iostream>
#include <random>
#include <string>
#include <vector>

#include "encoding/cpu.hpp"
#include "encoding/data/batch.hpp"
#include "encoding/data/resample.hpp"
#include "encoding/encoding.hpp"
#include "encoding/io/hub.hpp"
#include "encoding/io/image_file.hpp"
#include "encoding/io/read_weights.hpp"
#include "encoding/models/foreign_names.hpp"
#include "encoding/train/transfer.hpp"

namespace {

using namespace encoding;

std::vector<float> noise(Shape shape) {
  std::mt19937 generator(1);
  std::normal_distribution<float> normal;
  std::vector<float> pixels(static_cast<std::size_t>(shape.count()));
  for (float& pixel : pixels) pixel = normal(generator);
  return pixels;
}

std::vector<float> copies_of(const std::string& picture, Shape shape) {
  const std::vector<float> one = normalize(resize(read_image(picture), shape.size()));
  std::vector<float> pixels;
  for (Index i = 0; i < shape.batch; ++i) pixels.insert(pixels.end(), one.begin(), one.end());
  return pixels;
}

void time_inference(const SegmenterSpec& spec, const std::string& weights, Shape shape,
                    const std::vector<float>& pixels, int threads, int passes) {
  Context<Cpu> context({.threads = threads});
  auto net = make_segmenter<Cpu>(spec);
  initialize(context, net);
  if (!weights.empty()) {
    StateDict state = read_weights(fetch_weights(weights)).state;
    to_own_segmenter_names(state);
    load_state_dict(context, match_weights(parameters_of(net), state).loaded, state);
  }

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
  const bool is_trained = words.size() == 8;
  if (words.size() != 6 && !is_trained) {
    throw InputError("usage: inference MODEL BACKBONE BATCH SIDE THREADS PASSES [WEIGHTS PICTURE]");
  }
  SegmenterSpec spec = default_segmenter_spec(words[0]);
  spec.backbone = words[1];
  const Index side = std::stol(words[3]);
  const Shape shape{std::stol(words[2]), side, side, 3};
  time_inference(spec, is_trained ? words[6] : "", shape,
                 is_trained ? copies_of(words[7], shape) : noise(shape), std::stoi(words[4]),
                 std::stoi(words[5]));
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
