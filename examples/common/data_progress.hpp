#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "encoding/train/progress.hpp"

namespace program {

/// Shows each pass over the data that takes a while.
class DataProgress {
 public:
  void operator()(std::string_view what, encoding::Index done, encoding::Index total) {
    if (!progress_ || what != what_) {
      what_ = what;
      progress_ = std::make_shared<encoding::Progress>(
          encoding::ProgressOptions{.unit = "sample", .total = total, .done = done, .delay = 2});
    }
    progress_->update(done, what);
    if (done == total) progress_.reset();
  }

 private:
  std::string what_;
  std::shared_ptr<encoding::Progress> progress_;  // Options hold this object, and are copied.
};

}  // namespace program
