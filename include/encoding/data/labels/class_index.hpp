#pragma once

// Finding a class by its name, in a time that does not grow with the list.

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "encoding/core/words.hpp"

namespace encoding::detail {

inline bool is_background(std::string_view name) {
  const std::string lower = lower_case(name);
  return lower == "background" || lower == "_background_" || lower == "__background__";
}

inline std::optional<Index> background_class(const std::vector<std::string>& names) {
  const auto found = std::ranges::find_if(names, is_background);
  return found == names.end() ? std::nullopt : std::optional<Index>(found - names.begin());
}

class ClassIndex {
 public:
  explicit ClassIndex(const std::vector<std::string>& names)
      : size_(std::ssize(names)), background_(background_class(names)) {
    for (Index i = 0; i < size_; ++i) {
      ++exact_.try_emplace(names[i], Uses{i}).first->second.count;
      ++in_any_case_.try_emplace(lower_case(names[i]), Uses{i}).first->second.count;
    }
  }

  [[nodiscard]] Index size() const { return size_; }
  [[nodiscard]] std::optional<Index> background() const { return background_; }

  /// How many classes have exactly this name.
  [[nodiscard]] Index count(std::string_view name) const {
    const auto found = exact_.find(std::string(name));
    return found == exact_.end() ? 0 : found->second.count;
  }

  /// The first class of exactly this name.
  [[nodiscard]] std::optional<Index> find_exactly(const std::string& name) const {
    const auto found = exact_.find(name);
    return found == exact_.end() ? std::nullopt : std::optional(found->second.first);
  }

  /// Case counts only among names that differ in nothing else, and the background's spellings are
  /// one name.
  [[nodiscard]] std::optional<Index> find(const std::string& name) const {
    if (const auto exact = find_exactly(name)) return exact;
    if (is_background(name)) return background_;
    const auto alike = in_any_case_.find(lower_case(name));
    if (alike == in_any_case_.end() || alike->second.count != 1) return std::nullopt;
    return alike->second.first;
  }

 private:
  struct Uses {
    Index first = 0;
    Index count = 0;
  };

  Index size_;
  std::optional<Index> background_;
  std::unordered_map<std::string, Uses> exact_;
  std::unordered_map<std::string, Uses> in_any_case_;
};

}  // namespace encoding::detail
