// Times the opening of a data set, without its check, and then the making of training samples.
//
//     build/bench/data DATASET ROOT [SAMPLES]

#include "encoding/data.hpp"

#include <sys/resource.h>

#include <chrono>
#include <ctime>
#include <iostream>
#include <optional>
#include <string>

namespace {

using namespace encoding;

template <class Work>
void report(const std::string& what, const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  const std::clock_t processor = std::clock();
  work();
  const std::chrono::duration<double> wall = std::chrono::steady_clock::now() - start;
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  std::cout << what << ": " << wall.count() << " s, "
            << static_cast<double>(std::clock() - processor) / CLOCKS_PER_SEC << " CPU s, peak "
            << usage.ru_maxrss / 1024 << " MiB\n";
}

}  // namespace

int main(int count, char** arguments) try {
  detail::require(count == 3 || count == 4, "usage: data DATASET ROOT [SAMPLES]");
  std::optional<SegmentationData> data;
  report("open", [&] {
    data = open_dataset({.dataset = arguments[1], .root = arguments[2], .check = false}, "train");
  });
  std::cout << data->size() << " images\n";
  const Index samples = count == 4 ? std::stol(arguments[3]) : 0;
  if (samples == 0) return 0;
  for (const AugmentOptions& options :
       {AugmentOptions{}, AugmentOptions{.pipeline = Pipeline::mmseg}}) {
    report(detail::text(samples, " samples (", describe(options), ")"), [&] {
      Loader loader =
          training_batches(*data, train_transform(options), {.workers = 0, .epochs = samples});
      for (Index i = 0; i < samples; ++i) loader.next();
    });
  }
  return 0;
} catch (const Error& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
