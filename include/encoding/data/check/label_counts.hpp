#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <vector>

#include "encoding/data/check/sample_facts.hpp"

namespace encoding::detail {

/// Every label that occurs in some masks.
using LabelSet = std::set<StoredLabel>;

/// How much of some masks each label covers.
class LabelCounts {
 public:
  /// Past `most_colors` labels, the masks are photographs, and further colours are not counted.
  void add(const SampleFacts& facts, std::size_t most_colors) {
    for (const auto& [label, pixels] : facts.counts) {
      if (label.value < 0 && uses_.size() >= most_colors && !uses_.contains(label)) continue;
      uses_[label].pixels += pixels;
      ++uses_[label].masks;
    }
  }

  [[nodiscard]] LabelSet all() const {
    LabelSet labels;
    for (const auto& [label, use] : uses_) labels.insert(label);
    return labels;
  }

  /// Without the labels that may be slips of a brush or an export: those that cover next to nothing
  /// beside the second largest, and come as specks or in few masks.
  [[nodiscard]] LabelSet substantial() const {
    std::vector<Use> largest;
    for (const auto& [label, use] : uses_) largest.push_back(use);
    if (largest.size() < 3) return all();
    std::ranges::sort(largest, std::greater(), &Use::pixels);
    const Use second = largest[1];
    LabelSet labels;
    for (const auto& [label, use] : uses_) {
      const bool is_specks = 20 * use.pixels < second.pixels && use.pixels <= 16 * use.masks;
      const bool is_rare = 100 * use.pixels < second.pixels && 2 * use.masks < second.masks;
      if (!is_specks && !is_rare) labels.insert(label);
    }
    return labels;
  }

  [[nodiscard]] Index pixels_of(int value) const {
    Index pixels = 0;
    for (const auto& [label, use] : uses_) pixels += label.value == value ? use.pixels : 0;
    return pixels;
  }

 private:
  struct Use {
    Index pixels = 0;
    Index masks = 0;
  };
  std::map<StoredLabel, Use> uses_;
};

}  // namespace encoding::detail
