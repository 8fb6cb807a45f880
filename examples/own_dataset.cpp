// A data set of your own is a size and a `load`; a transform is any callable. The loader shuffles,
// shares out between ranks, and prepares batches ahead on threads.

#include <algorithm>
#include <cstdint>
#include <iostream>
#include <string>

#include "encoding/data/geometric.hpp"
#include "encoding/data/loader.hpp"

using namespace encoding;

/// Image i has a bright stripe of i + 1 columns. Several threads call `load` at once.
struct Stripes {
  static Index size() { return 12; }

  static Sample load(Index index) {
    Sample sample{Image({32, 32}, 3), Mask({32, 32}), "stripe " + std::to_string(index)};
    for (Index y = 0; y < 32; ++y) {
      std::fill(sample.image.at(y), sample.image.at(y, index + 1), 200);
      std::fill(sample.mask.at(y), sample.mask.at(y, index + 1), 1);
    }
    return sample;
  }
};

int main() {
  // Drawing from `random` keeps a run the same for any number of workers and ranks.
  const auto add_noise = [most = 40](Sample sample, Random& random) {
    for (std::uint8_t& level : sample.image.values) level += random.integer(0, most);
    return sample;
  };

  Index stripe_pixels = 0;
  for (const Batch& batch : training_batches(Stripes{}, compose(RandomFlip{}, add_noise),
                                             {.batch_size = 4, .workers = 2, .epochs = 2})) {
    // batch.images and batch.labels are what `upload_images` and `Labels` take.
    std::cout << "step " << batch.step << ": " << batch.shape << ", from " << batch.names[0]
              << '\n';
    stripe_pixels += std::ranges::count(batch.labels, 1);
  }
  return stripe_pixels == 2 * 32 * (12 * 13 / 2) ? 0 : 1;  // Each sample came once an epoch.
}
