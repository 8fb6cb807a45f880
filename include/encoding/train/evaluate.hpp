#pragma once

#include <concepts>
#include <cstdio>
#include <functional>
#include <new>
#include <optional>
#include <string>

#include "encoding/comm/host_collectives.hpp"
#include "encoding/data/loader.hpp"
#include "encoding/inference/prediction.hpp"
#include "encoding/train/confusion.hpp"
#include "encoding/train/progress.hpp"

namespace encoding {

namespace detail {

/// For a `catch (...)`: throws the exception on, and names the image if memory ran out.
[[noreturn]] inline void rethrow_naming_image(const std::string& image) {
  try {
    throw;
  } catch (const OutOfMemory& error) {
    throw OutOfMemory(text(error.what(), ", for ", image));
  } catch (const std::bad_alloc&) {
    throw OutOfMemory("out of memory, for " + image);
  }
}

}  // namespace detail

struct EvaluateOptions {
  Index classes = 0;
  Index samples = 0;                    ///< on all ranks together, for the progress bar
  std::function<bool()> interrupted{};  ///< asked before each batch; one rank's yes stops all
  std::FILE* out = stderr;              ///< for rank 0's progress; null for silence
};

/// Scores `predictor(batch)` on every rank's `evaluation_batches`, and gives all ranks the sum;
/// nothing if interrupted. `host` serves host memory.
template <std::derived_from<Batch> Item, std::invocable<const Item&> Predictor>
std::optional<Confusion> evaluate(Prefetcher<Item> batches, CommunicatorRef host,
                                  Predictor predictor, const EvaluateOptions& options) {
  Confusion confusion(options.classes);
  Progress progress(
      {.unit = "image", .total = options.samples, .out = host.rank() == 0 ? options.out : nullptr});
  const auto interrupted = [&] { return options.interrupted && options.interrupted(); };
  Index done = 0;
  while (!interrupted()) {
    const std::optional<Item> batch = batches.next();
    if (!batch) break;
    try {
      const Prediction prediction = predictor(*batch);
      confusion.add(batch->labels, prediction.classes);
    } catch (...) {
      detail::rethrow_naming_image(
          detail::text("the image '", batch->names.front(), "' at ", batch->shape.size()));
    }
    done += batch->shape.batch * host.size();
    progress.update(min_of(done, options.samples));
  }
  if (any_rank(host, batches.remaining() > 0)) return std::nullopt;
  confusion.sum_over(host);
  return confusion;
}

}  // namespace encoding
