#pragma once

#include <algorithm>
#include <filesystem>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "encoding/data/check/dataset_check.hpp"

namespace encoding {

/// Counts over the samples that training would use, at their own size.
struct SplitReport {
  std::string name{};
  Index images = 0;
  std::vector<Index> pixels_per_class{};
  Index ignored = 0;
  std::string images_from{};  ///< The folder that holds all its images.
  std::string labels_from{};  ///< That of its masks, or its annotation file; empty if it has none.
  SizeRange sizes{};
  Index windows = 0;                    ///< The samples that its large scenes are cut into.
  std::vector<BandStatistics> bands{};  ///< Of each channel, if the images are deep.
};

/// What `check_dataset` found. The data can be trained on if there are no problems.
struct CheckReport {
  std::vector<std::string> class_names{};
  std::string label_reading{};
  std::vector<SplitReport> splits{};
  std::vector<Problem> problems{};
  std::vector<std::string> notices{};
  std::string layout{};  ///< Its name in docs/data.md.
  PixelFormat pixels{};
  Index channels = 0;
};

namespace detail {

/// The deepest folder that holds one file of each entry. Annotations that all share stand for it.
inline std::string common_place(const std::vector<Entry>& entries, std::string Entry::* file) {
  if (entries.empty()) return {};
  std::string_view common = entries.front().*file;
  for (const Entry& entry : entries)
    common = {common.begin(), std::ranges::mismatch(common, entry.*file).in1};
  const bool is_shared = file == &Entry::labels && entries.front().draw && is_file(common);
  return is_shared ? std::string(common) : std::filesystem::path(common).parent_path().string();
}

}  // namespace detail

/// Reads every sample, in parallel and through the cache, and reports all problems at once. With no
/// splits named, it takes those of `train` and `val` that there are.
inline CheckReport check_dataset(DataOptions options, const std::vector<std::string>& splits = {}) {
  options.check = true;
  try {
    detail::DatasetCheck checked(options, splits);
    CheckReport report{
        checked.info.class_names,    to_text(checked.reading),   {},
        std::move(checked.problems), std::move(checked.notices), checked.source().layout_name,
        checked.info.pixels,         checked.info.channels};
    for (detail::CheckedSplit& split : checked.splits) {
      split.pixels_per_class.resize(report.class_names.size());
      const std::vector<detail::Entry>& entries = split.listing.entries;
      Index windows = 0;
      std::set<std::string> scenes;
      for (const detail::Entry& entry : entries) {
        if (!entry.part.window) continue;
        ++windows;
        scenes.insert(entry.image);
      }
      report.splits.push_back(
          {split.name, std::ssize(entries) - windows + std::ssize(scenes),
           std::move(split.pixels_per_class), split.ignored_pixels,
           detail::common_place(entries, &detail::Entry::image),
           detail::common_place(entries, &detail::Entry::labels),
           split.sizes(checked.options.image.exif), windows,
           report.pixels.is_deep() ? split.bands : std::vector<BandStatistics>()});
      detail::append(report.notices, std::move(split.listing.notices));
    }
    return report;
  } catch (const InputError& error) {
    const std::string message = error.what();
    const std::string first = message.substr(0, message.find(": "));
    const std::string file = detail::is_file(first) ? first : options.root.string();
    return {.problems = {{"cannot open the data set", file, message}}};
  }
}

}  // namespace encoding
