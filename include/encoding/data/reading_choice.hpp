#pragma once

#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "encoding/data/label_files.hpp"
#include "encoding/data/source.hpp"

namespace encoding::detail {

/// Every label that occurs in some masks.
using LabelSet = std::set<StoredLabel>;

/// Chooses the label reading of a whole data set, from the options and what its masks hold.
class ReadingChoice {
 public:
  ReadingChoice(const DataSource& source, const DataOptions& options)
      : classes_(std::ssize(source.info.class_names)), ignore_index_(options.ignore_index) {
    const Names& names = source.info.class_names;
    const Index ignore = ignore_index_.value_or(0);
    require(ignore >= 0 && ignore <= ignored, "--ignore-index is ", ignore,
            ", but masks hold values from 0 to 65535");
    require(!options.reduce_zero_label || options.label_map.empty(),
            "--reduce-zero-label and --label-map both say how labels are read; pass one");
    if (!options.label_map.empty()) {
      add(parse_lines(options.label_map,
                      [&](const auto& lines) { return parse_label_map(lines, names); }));
    } else if (options.reduce_zero_label) {
      LabelReading reading = LabelReading::counting_from(1, classes_);
      reading.values[0] = ignored;
      require(!source.reading || source.reading->target({1}) == 0, "--dataset ", options.dataset,
              " has its own numbering here; drop --reduce-zero-label");
      add(std::move(reading));
    } else if (source.reading) {
      candidates_.push_back(*source.reading);
      if (ignore_index_) candidates_[0].values[static_cast<int>(ignore)] = ignored;
    } else {
      stated_ = false;
      add_defaults(source, options);
    }
  }

  /// Whether a flag or the format fixes the reading, so that no mask can change it.
  [[nodiscard]] bool stated() const { return stated_; }
  /// More distinct labels than any of the readings knows.
  [[nodiscard]] std::size_t label_bound() const {
    std::size_t bound = 1024;
    for (const auto& reading : candidates_) bound += reading.values.size() + reading.colors.size();
    return bound;
  }
  /// Whether 255 may yet be a class and not the ignore value, which only all masks can tell.
  [[nodiscard]] bool may_be_binary(const LabelSet& labels) const {
    return !stated_ && !ignore_index_ && classes_ <= 255 && !explanation(labels, plain_) &&
           std::ranges::all_of(labels,
                               [](auto label) { return label.value == 0 || label.value == 255; });
  }
  [[nodiscard]] bool is_binary(const LabelSet& labels) const {
    return may_be_binary(labels) && std::ranges::count(labels, 255, &StoredLabel::value) > 0;
  }

  /// The first reading that explains all labels, or else the one whose complaints will help most.
  [[nodiscard]] LabelReading choose(const LabelSet& labels) const {
    if (classes_ == 2 && is_binary(labels)) return {2, {{0, 0}, {255, 1}}};
    if (const auto found = explanation(labels, candidates_.size())) return candidates_[*found];
    const bool colored = std::ranges::count(labels, -1, &StoredLabel::value) > 0;
    return colored && plain_ > 0 ? candidates_[plain_ - 1] : candidates_.back();
  }

 private:
  [[nodiscard]] std::optional<std::size_t> explanation(const LabelSet& labels,
                                                       std::size_t end) const {
    for (std::size_t i = 0; i < end; ++i) {
      const auto explained = [&](const auto& label) {
        return candidates_[i].target(label).has_value();
      };
      if (std::ranges::all_of(labels, explained)) return i;
    }
    return std::nullopt;
  }

  /// White among colours is a colour like any other, so it is not ignored unasked.
  void add(LabelReading reading) {
    if (ignore_index_) {
      reading.values[static_cast<int>(*ignore_index_)] = ignored;
    } else if (reading.colors.empty()) {
      reading.values.try_emplace(classes_ > 255 ? ignored : 255, ignored);
    }
    candidates_.push_back(std::move(reading));
  }

  void add_defaults(const DataSource& source, const DataOptions& options) {
    if (!options.recorded_reading.empty() && !ignore_index_) {
      LabelReading recorded = reading_from_text(options.recorded_reading);
      if (recorded.classes == classes_) candidates_.push_back(std::move(recorded));
    }
    if (!source.color_list.empty()) {
      const std::vector<ColoredClass> colored = read_color_list(source.color_list);
      add(naming_file(source.color_list,
                      [&] { return color_reading(colored, source.info.class_names); }));
    }
    plain_ = candidates_.size();
    add(LabelReading::counting_from(0, classes_));
  }

  static LabelReading color_reading(const std::vector<ColoredClass>& colored, const Names& names) {
    LabelReading reading{std::ssize(names)};
    for (const auto& [name, color] : colored) {
      const auto found = std::ranges::find(names, name);
      const bool unlabelled = name == "ignored" || name == "ignore" || name == "void";
      require(found != names.end() || unlabelled, "'", name,
              "' is not in the class list; add it there");
      const auto target =
          found == names.end() ? ignored : static_cast<std::uint16_t>(found - names.begin());
      require(reading.colors.try_emplace(color, target).second, "'", name, "' has the colour ",
              Color::from_hex(color), " of an earlier class; give each its own, and export again");
    }
    return reading;
  }

  Index classes_;
  std::optional<Index> ignore_index_;
  std::vector<LabelReading> candidates_;
  std::size_t plain_ = 0;  ///< The position of "each value is its class" among them.
  bool stated_ = true;
};

}  // namespace encoding::detail
