// Batches for f-BRS, with a scale function of your own. Workers are threads, so it may be any
// callable, such as this lambda with its captures.

#include <algorithm>
#include <iostream>
#include <string>
#include <vector>

#include "encoding/interactive/augmentation.hpp"
#include "encoding/interactive/loader.hpp"

using namespace encoding;

/// Squares of growing size, each with one object. `open_objects` gives real data.
struct Squares {
  static Index size() { return 8; }

  static Sample load(Index index) {
    const Index side = 40 * (index + 1);
    Sample sample{Image({side, side}, 3), Mask({side, side}), "square " + std::to_string(index)};
    for (Index y = side / 4; y < 3 * side / 4; ++y) {
      std::fill_n(sample.image.at(y, side / 4), 3 * side / 2, 200);
      std::fill_n(sample.mask.at(y, side / 4), side / 2, 1);
    }
    return sample;
  }
};

int main() {
  const std::vector<double> sides{48, 56, 64};
  const auto to_some_side = [&sides](Size size, Random& random) {
    return sides[random.integer(0, std::ssize(sides) - 1)] / static_cast<double>(size.width);
  };
  const ClickAugmentation transform{.crop = {64, 64}, .scale = to_some_side};

  const auto all_clicks = [&](Index workers) {
    std::vector<float> clicks;
    for (const ClickBatch& batch : click_training_batches(
             Squares{}, transform, {{.batch_size = 4, .workers = workers, .epochs = 3}})) {
      // An `Fbrs` takes batch.images and batch.clicks, and its loss batch.labels.
      std::cout << workers << " workers, step " << batch.step << ": " << batch.shape << '\n';
      clicks.insert(clicks.end(), batch.clicks.values.begin(), batch.clicks.values.end());
    }
    return clicks;
  };
  return all_clicks(4) == all_clicks(0) ? 0 : 1;
}
