#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <utility>

#include "encoding/core/error.hpp"
#include "encoding/data/options.hpp"

namespace encoding::detail {

/// Lets training go on when a sample goes bad after the set was opened: the next good one stands in
/// for it. Validation never does that, as a score must count each image once.
class BadSampleSkipper {
 public:
  BadSampleSkipper() = default;
  BadSampleSkipper(const DataOptions& options, const std::string& split) {
    if (!options.skip_bad || !options.skipped || split == "val") return;
    state_ = std::make_shared<State>();
    state_->tell = options.skipped;
  }

  /// `read(index)`, or that of its substitute among `size` samples.
  template <class Read>
  auto load(Index index, Index size, const Read& read) const {
    constexpr Index most_tries = 100;  // Past that, the disk has gone and not a file.
    for (Index tries = 1;; ++tries, index = (index + 1) % size) {
      try {
        return read(index);
      } catch (const InputError& error) {
        if (!state_ || tries >= min_of(size, most_tries)) throw;
        const std::lock_guard lock(state_->mutex);
        if (state_->told.insert(index).second)
          state_->tell(text("`skip_bad` passes over a sample that has gone bad: ", error.what()));
      }
    }
  }

 private:
  struct State {
    std::function<void(const std::string&)> tell;
    std::mutex mutex{};
    std::set<Index> told;
  };
  std::shared_ptr<State> state_;
};

}  // namespace encoding::detail
