#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "encoding/data/sample.hpp"

namespace encoding::detail {

/// How well the last proposals matched the masks that were then saved.
class ProposalScores {
 public:
  static constexpr std::size_t most_pictures = 5;

  /// A picture that is saved again replaces its score. Labels are below 256, or `ignored`.
  void set(const std::string& id, const Mask& proposal, const Mask& saved) {
    Counts counts(256);
    for (std::size_t i = 0; i < saved.values.size(); ++i) {
      const std::uint16_t truth = saved.values[i];
      if (truth == ignored) continue;
      ++counts.at(truth).either;
      ++(proposal.values[i] == truth ? counts[truth].both : counts.at(proposal.values[i]).either);
    }
    std::erase_if(pictures_, [&](const auto& picture) { return picture.first == id; });
    if (pictures_.size() == most_pictures) pictures_.erase(pictures_.begin());
    pictures_.emplace_back(id, std::move(counts));
  }

  [[nodiscard]] std::size_t pictures() const { return pictures_.size(); }
  /// Over their pixels together, and the classes that occur on either side.
  [[nodiscard]] double mean_iou() const {
    double sum = 0;
    Index classes = 0;
    for (std::size_t label = 0; label < 256; ++label) {
      Overlap all;
      for (const auto& [id, counts] : pictures_)
        all = {all.both + counts[label].both, all.either + counts[label].either};
      if (all.either == 0) continue;
      sum += static_cast<double>(all.both) / static_cast<double>(all.either);
      ++classes;
    }
    return sum / static_cast<double>(max_of<Index>(classes, 1));
  }

 private:
  struct Overlap {
    Index both = 0;
    Index either = 0;
  };
  using Counts = std::vector<Overlap>;

  std::vector<std::pair<std::string, Counts>> pictures_;  // the oldest first
};

}  // namespace encoding::detail
