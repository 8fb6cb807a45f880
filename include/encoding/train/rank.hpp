#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "encoding/comm/host_collectives.hpp"
#include "encoding/core/standard_error.hpp"
#include "encoding/data/loader.hpp"
#include "encoding/train/progress.hpp"

namespace encoding::detail {

/// What is known of a job before its ranks start.
struct Process {
  int ranks = 1;      ///< Of the whole job.
  bool leads = true;  ///< Whether this process prints for the job.

  /// A line on standard error, once for the job.
  void say(const std::string& line) const {
    if (leads) print_error_line(line);
  }
  void say_notices(const std::vector<std::string>& notices) const {
    for (const std::string& notice : notices) say("notice: " + notice);
  }
};

/// One rank of a job.
struct Rank : Process {
  CommunicatorRef host;  ///< Joins the ranks, for host memory.
  Index workers = 0;     ///< Its loader threads.
  int threads = 0;       ///< Its compute threads, if they are known.
  /// Whether it may free what was read for the ranks of its process, once all have used it.
  bool owns_weights = true;

  /// Refuses to go on unless all ranks give the same value.
  void agree(const std::string& what, const std::string& value) const {
    const std::vector<std::string> all = gather(host, value);
    for (std::size_t other = 1; other < all.size(); ++other) {
      require(all[other] == all[0], "the ranks differ in ", what, ": rank 0 has ", all[0],
              ", and rank ", other, " has ", all[other], "; give all the same");
    }
  }
};

/// How many loader threads a rank with so many cores gets. A GPU leaves most of them free.
inline Index default_workers(int cores, bool on_gpu) {
  return on_gpu ? std::clamp(cores - 1, 1, 16) : std::clamp(cores / 4, 1, 8);
}

/// The loader's options for a rank's share of the samples, one at a time.
inline LoaderOptions share_of(const Rank& rank, const Normalization& normalization = {}) {
  return {.rank = rank.host.rank(),
          .ranks = rank.ranks,
          .workers = rank.workers,
          .normalization = normalization};
}

/// A progress bar for each pass over the data that takes a while, as `DataOptions::progress`.
class DataProgress {
 public:
  void operator()(std::string_view what, Index done, Index total) {
    if (!progress_ || what != what_) {
      what_ = what;
      progress_ = std::make_shared<Progress>(
          ProgressOptions{.unit = "sample", .total = total, .done = done, .delay = 2});
    }
    progress_->update(done, what);
    if (done == total) progress_.reset();
  }

 private:
  std::string what_;
  std::shared_ptr<Progress> progress_;  // Options hold this object, and are copied.
};

}  // namespace encoding::detail
