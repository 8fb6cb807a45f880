#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "encoding/data/check/label_counts.hpp"
#include "encoding/data/labels/label_files.hpp"
#include "encoding/data/labels/recorded_reading.hpp"
#include "encoding/data/sources/source.hpp"

namespace encoding::detail {

inline bool explains(const LabelReading& reading, const LabelSet& labels) {
  return std::ranges::all_of(labels,
                             [&](const auto& label) { return reading.target(label).has_value(); });
}

inline bool agree_on(const LabelReading& one, const LabelReading& other, const LabelSet& labels) {
  return std::ranges::all_of(
      labels, [&](const auto& label) { return one.target(label) == other.target(label); });
}

/// Chooses the label reading of a whole data set, from the options and what its masks hold.
class ReadingChoice {
 public:
  ReadingChoice(const DataSource& source, const DataOptions& options)
      : classes_(std::ssize(source.info.class_names)), ignore_index_(options.ignore_index) {
    const Names& names = source.info.class_names;
    const Index ignore = ignore_index_.value_or(0);
    require(ignore >= 0 && ignore <= ignored, "`ignore_index` is ", ignore,
            ", but masks hold values from 0 to 65535");
    require(!options.reduce_zero_label || options.label_map.empty(),
            "`reduce_zero_label` and `label_map` both say how labels are read; pass one");
    const bool has_threshold = options.mask_threshold && !source.reading;
    given_ =
        ignore_index_ || options.reduce_zero_label || !options.label_map.empty() || has_threshold;
    if (has_threshold) {
      add(threshold_reading(names, options));
    } else if (!options.label_map.empty()) {
      add(mapped_reading(names, options));
    } else if (options.reduce_zero_label) {
      LabelReading reading = LabelReading::counting_from(1, classes_);
      reading.values[0] = ignored;
      require(!source.reading || source.reading->target({1}) == 0, "`dataset` ", options.dataset,
              " has its own numbering here; drop `reduce_zero_label`");
      add(std::move(reading));
    } else if (source.reading) {
      candidates_.push_back(*source.reading);
      if (ignore_index_) candidates_[0].values[static_cast<int>(ignore)] = ignored;
    } else {
      add_recorded_or_defaults(source, options);
    }
  }

  /// Whether a flag, the weights or the format fix the reading, so that no mask can change it.
  [[nodiscard]] bool stated() const { return stated_; }
  /// Whether options gave the reading, now or when the weights were trained.
  [[nodiscard]] bool given() const { return given_; }
  /// Whether the rule for decoding the masks comes from the weights.
  [[nodiscard]] bool is_recorded() const { return is_recorded_; }
  /// The rule under which each mask value is its own class.
  [[nodiscard]] LabelReading plain() const {
    return with_ignored(LabelReading::counting_from(0, classes_));
  }

  /// A number of distinct labels that is larger than any candidate rule can decode.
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
    if (classes_ == 2 && is_binary(labels)) return black_and_white_reading();
    if (const auto found = explanation(labels, candidates_.size())) return candidates_[*found];
    const bool colored = std::ranges::count(labels, -1, &StoredLabel::value) > 0;
    return colored && plain_ > 0 ? candidates_[0] : candidates_.back();
  }

  /// As `choose`, but a few stray pixels never change what the others mean. They are left without a
  /// class instead, so that the check names their files.
  [[nodiscard]] LabelReading choose_by_weight(const LabelCounts& label_counts) const {
    const LabelSet substantial = label_counts.substantial();
    const LabelReading of_most = choose(substantial);
    const LabelReading of_all = choose(label_counts.all());
    return explains(of_most, substantial) && !agree_on(of_most, of_all, substantial) ? of_most
                                                                                     : of_all;
  }

 private:
  [[nodiscard]] std::optional<std::size_t> explanation(const LabelSet& labels,
                                                       std::size_t end) const {
    for (std::size_t i = 0; i < end; ++i) {
      if (explains(candidates_[i], labels)) return i;
    }
    return std::nullopt;
  }

  /// White among colours is a colour like any other, so it is not ignored unasked.
  [[nodiscard]] LabelReading with_ignored(LabelReading reading) const {
    if (ignore_index_) {
      reading.values[static_cast<int>(*ignore_index_)] = ignored;
    } else if (reading.colors.empty()) {
      reading.values.try_emplace(classes_ > 255 ? ignored : 255, ignored);
    }
    return reading;
  }
  void add(LabelReading reading) { candidates_.push_back(with_ignored(std::move(reading))); }

  void add_recorded_or_defaults(const DataSource& source, const DataOptions& options) {
    const Names& names = source.info.class_names;
    const auto recorded = ignore_index_ ? std::nullopt : recorded_reading_for(names, options);
    if (recorded && recorded->force == RecordedReading::Force::binding) {
      candidates_.push_back(recorded->reading);
      given_ = was_given(recorded->reading, options);
      is_recorded_ = true;
      return;
    }
    stated_ = false;
    if (!source.color_list.empty()) {
      const std::vector<ColoredClass> colored = read_color_list(source.color_list);
      add(naming_file(source.color_list, [&] { return color_reading(colored, names); }));
    }
    if (recorded) candidates_.push_back(recorded->reading);
    plain_ = candidates_.size();
    candidates_.push_back(plain());
  }

  static LabelReading mapped_reading(const Names& names, const DataOptions& options) {
    return parse_lines(options.label_map,
                       [&](const auto& lines) { return parse_label_map(lines, names); });
  }

  static LabelReading threshold_reading(const Names& names, const DataOptions& options) {
    const Index threshold = options.mask_threshold.value_or(0);
    require(threshold >= 1 && threshold <= 65535, "`mask_threshold` is ", threshold,
            ", but must be a mask value from 1 to 65535, such as 128");
    require(!options.reduce_zero_label && options.ignore_index != 0 && options.ignore_index != 255,
            "`mask_threshold` makes 0 and 255 the two classes; drop ",
            options.reduce_zero_label ? "`reduce_zero_label`" : "`ignore_index`");
    require(names.size() == 2 || !options.label_map.empty(),
            "`mask_threshold` tells two classes apart, but there are ", names.size(),
            "; say which of them 0 and 255 are with `label_map = FILE`");
    LabelReading reading =
        options.label_map.empty() ? black_and_white_reading() : mapped_reading(names, options);
    reading.threshold = static_cast<int>(threshold);
    return reading;
  }

  static LabelReading color_reading(const std::vector<ColoredClass>& colored, const Names& names) {
    const ClassIndex classes(names);
    LabelReading reading{classes.size()};
    for (const auto& [name, color] : colored) {
      const std::optional<Index> found = classes.find(name);
      const bool unlabelled = name == "ignored" || name == "ignore" || name == "void";
      require(found || unlabelled, "'", name, "' is not in the class list; add it there");
      const auto target = static_cast<std::uint16_t>(found.value_or(ignored));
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
  bool given_ = false;
  bool is_recorded_ = false;
};

}  // namespace encoding::detail
