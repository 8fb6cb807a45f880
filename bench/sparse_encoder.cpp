// Times SECOND's sparse encoder from voxels to the dense map, index pairs included, and prints
// JSON. It writes its weights, input and result to FILE, for bench/sparse_peer.py.
//
//     build/bench/sparse_encoder SCAN MOST_VOXELS THREADS PASSES FILE

#include <chrono>
#include <cstdint>
#include <ctime>
#include <iostream>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "encoding/cpu.hpp"
#include "encoding/detection/scan_file.hpp"
#include "encoding/detection/second.hpp"
#include "encoding/io/safetensors.hpp"
#include "encoding/nn/state.hpp"

namespace {

using namespace encoding;

void time_encoder(const PointCloud& scan, Index max_voxels, int threads, int passes,
                  const std::string& file) {
  Context<Cpu> context({.threads = threads});
  SparseEncoder<BatchNorm> encoder;
  const Parameters parameters = initialize(context, encoder);
  const Voxels voxels = voxelize(context, std::span(&scan, 1), {.max_voxels = max_voxels});
  // With the scan's own statistics, activations keep the size that they have in a trained network.
  Tape calibration(context, {.gradients = false, .norm_momentum = 1});
  Tensor map = encoder(calibration, voxels).value();

  nlohmann::json report;
  for (int pass = 0; pass < passes; ++pass) {
    const auto start = std::chrono::steady_clock::now();
    const std::clock_t ticks = std::clock();
    Tape tape(context, inference);
    map = encoder(tape, voxels).value();
    report["cpu_seconds"].push_back(static_cast<double>(std::clock() - ticks) / CLOCKS_PER_SEC);
    report["seconds"].push_back(
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  for (const SparseLevel& level : encoder.levels())
    report["sites"].push_back(level.sites().count());
  std::cout << report << '\n';

  StateDict state = state_dict(context, parameters);
  const std::vector<std::int32_t> indices = context.download_integers(voxels.sites.indices);
  const Shape shape = map.shape();
  state.push_back({"indices", {voxels.sites.count(), 4}, {indices.begin(), indices.end()}});
  state.push_back({"features", {voxels.sites.count(), 4}, context.download(voxels.features)});
  state.push_back({"map", {shape.height, shape.width, shape.channels}, context.download(map)});
  write_safetensors(file, state, {});
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.size() != 5) {
    throw InputError("usage: sparse_encoder SCAN MOST_VOXELS THREADS PASSES FILE");
  }
  time_encoder(read_scan(words[0]).points, std::stol(words[1]), std::stoi(words[2]),
               std::stoi(words[3]), words[4]);
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
