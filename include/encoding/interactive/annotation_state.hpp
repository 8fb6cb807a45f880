#pragma once

// What training would make of a folder that is being labelled, at one moment.

#include <algorithm>
#include <filesystem>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "encoding/data/dataset.hpp"
#include "encoding/interactive/annotation_pictures.hpp"
#include "encoding/interactive/label_writing.hpp"

namespace encoding::detail {

struct AnnotationState {
  /// Refuses a data set that training refuses even with `--skip-bad`.
  AnnotationState(DataOptions options, CopyFinder& copies) : classes(find_class_names(options)) {
    require(classes.size() > 1, find_class_list(options).string(), " names only '", classes[0],
            "', which stands for the background; give `more_classes`");
    // The weights' class names only stand in for a missing class list. Beside a list, they would
    // renumber its classes.
    if (!find_class_list(options).empty()) options.recorded_classes.clear();
    PictureFinder found(options, copies);
    pictures = std::move(found.pictures);
    outsiders = found.outsiders;
    train_folders = found.splits[0].folders;
    Names labelled;
    for (const AnnotationSplit& split : found.splits) {
      if (!split.listing.entries.empty()) labelled.push_back(split.name);
      for (const Entry& entry : split.listing.entries)
        samples.emplace(split.name, entry.image, entry.labels);
    }
    if (labelled.empty()) {
      DataSource source{.root = options.root, .info = plain_classes(classes)};
      source.color_list = find_color_list(options);
      convention.reading = ReadingChoice(source, options).choose({});
      return;
    }
    options.skip_bad = true;
    const DatasetCheck checked(options, labelled);
    require_no_problems(checked.problems);
    convention.reading = checked.reading;
    for (const CheckedSplit& split : checked.splits) {
      for (const Entry& entry : split.listing.entries) {
        require(!entry.renumbering, entry.labels,
                " is numbered by a class list of its own, which annotate cannot keep up; copy the "
                "pictures to label into another folder");
      }
      for (const SampleFacts& facts : split.facts) add_labels(facts);
      if (example_mask.empty()) example_mask = split.listing.entries.front().labels;
    }
  }

  /// Refuses a later state in which training loses a sample, or reads a label as another class.
  void require_kept_in(const AnnotationState& later) const {
    for (const auto& sample : samples) {
      const auto& [split, image, mask] = sample;
      require(later.samples.contains(sample), image, " with its mask ", mask,
              " would drop out of the split ", split);
    }
    for (const StoredLabel& label : later.convention.labels) {
      require(!convention.labels.contains(label) ||
                  convention.reading.target(label) == later.convention.reading.target(label),
              "the label ", label,
              " would change its meaning in all masks; say what it means with "
              "`label_map` or `ignore_index`");
    }
  }

  Names classes;
  std::vector<AnnotationPicture> pictures;
  Index outsiders = 0;
  PairedFolders train_folders;
  /// The split, the image and the mask of each.
  std::set<std::tuple<std::string, std::string, std::string>> samples;
  MaskConvention convention;
  std::filesystem::path example_mask;  ///< Empty if there is no mask.

 private:
  void add_labels(const SampleFacts& facts) {
    for (const LabelCount& count : facts.counts) {
      convention.labels.insert(count.label);
      if (facts.palette_hash != 0)
        convention.palette_colors.try_emplace(count.label.value, count.label.color);
    }
  }
};

}  // namespace encoding::detail
