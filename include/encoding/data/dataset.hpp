#pragma once

#include <algorithm>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "encoding/data/bad_sample_skipper.hpp"
#include "encoding/data/check/dataset_check.hpp"
#include "encoding/data/options.hpp"
#include "encoding/data/sample.hpp"

namespace encoding {
namespace detail {

struct OpenSplit {
  DatasetInfo info{};
  std::vector<Entry> entries;
  LabelReading reading;
  ImageOptions image;
  BadSampleSkipper skipper{};
  std::vector<ClassPixels> classes{};   ///< Of each entry; empty without the check.
  std::optional<PixelFormat> pixels{};  ///< What each image must fit.
  const char* pixels_are_of = "";
  int rules = data_rules;
  bool scenes_share_a_scale = false;
};

/// A hash of a split's samples. It leaves out folders and file times, which differ between the
/// copies on two machines.
inline std::string fingerprint(const OpenSplit& split) {
  Digest digest;
  digest.add(split.info.label_reading, split.info.channels, static_cast<Index>(split.image.exif));
  for (const std::string& name : split.info.class_names) digest.add(name);
  for (const Entry& entry : split.entries) {
    std::error_code absent;
    digest.add(entry.name, static_cast<Index>(std::filesystem::file_size(entry.image, absent)),
               static_cast<Index>(std::filesystem::file_size(entry.labels, absent)));
  }
  return digest.hex();
}

}  // namespace detail

/// One split of a data set on disk, from `open_dataset`. Copies are cheap and share all.
class SegmentationData {
 public:
  explicit SegmentationData(detail::OpenSplit split)
      : split_(std::make_shared<const detail::OpenSplit>(std::move(split))) {}

  [[nodiscard]] Index size() const { return std::ssize(split_->entries); }
  [[nodiscard]] Index class_count() const { return split_->reading.classes; }
  [[nodiscard]] const DatasetInfo& info() const { return split_->info; }
  /// A sample's name: its image's path within the split, less the extension.
  [[nodiscard]] const std::string& name(Index index) const { return entry(index).name; }
  [[nodiscard]] const std::string& image_file(Index index) const { return entry(index).image; }
  /// The sample's mask or annotation file; empty if it has none.
  [[nodiscard]] const std::string& label_file(Index index) const { return entry(index).labels; }

  /// Where the sample lies in its files, if it is a window of a large scene.
  [[nodiscard]] const std::optional<PixelBox>& window(Index index) const {
    return entry(index).part.window;
  }

  /// The classes in a sample's mask, each with its pixels. The set must have been checked.
  [[nodiscard]] const detail::ClassPixels& classes_in(Index index) const {
    return split_->classes.at(index);
  }

  /// Reads a sample. It is judged again, so no label outside the classes gets through unchecked.
  [[nodiscard]] Sample load(Index index) const {
    static_cast<void>(entry(index));  // A position outside the set gets no substitute.
    return split_->skipper.load(index, size(), [this](Index chosen) {
      return detail::naming_if_too_large(image_file(chosen), [&] { return read(entry(chosen)); });
    });
  }

  /// Reads a sample and flags the pixels that have no data, as `Picture::no_data` does.
  [[nodiscard]] Sample load(Index index, Image& no_data) const {
    return detail::naming_if_too_large(image_file(index),
                                       [&] { return read(entry(index), &no_data); });
  }

  /// Reads only a box of a sample that is a `window`.
  [[nodiscard]] Sample load_part(Index index, const PixelBox& box) const {
    detail::Entry where = entry(index);
    const PixelBox whole = where.part.window.value();
    detail::require(box.lies_in(whole.size), "the sample ", where.name, " has no such part");
    where.part.window = {whole.top + box.top, whole.left + box.left, box.size};
    return read(where);
  }
  /// Reads only the targets of a sample that is a `window`.
  [[nodiscard]] Mask load_targets(Index index) const {
    return targets_of(entry(index).read_labels(window(index).value().size));
  }

 private:
  [[nodiscard]] Sample read(const detail::Entry& where, Image* no_data = nullptr) const {
    const Exif exif = split_->image.exif;
    detail::SampleFiles files(where, split_->image, split_->rules);
    auto problems = detail::sample_problems(where, files.facts, split_->reading, exif);
    if (problems.empty() && split_->pixels) {
      const std::string reason =
          detail::misfit(files.facts.pixels, *split_->pixels, split_->pixels_are_of);
      if (auto problem = detail::pixel_problem(where, reason))
        problems.push_back(std::move(*problem));
    }
    if (!problems.empty()) throw InputError(summarize(problems));

    Picture picture = detail::upright(Picture(std::move(files.photograph)),
                                      detail::chosen_orientation(files.facts, exif));
    if (no_data != nullptr) *no_data = std::move(picture.no_data);
    const Size size = detail::size_of_image(picture);
    return {
        .image = std::move(picture.image),
        .mask = where.labels.empty() ? Mask(size, 1, ignored) : targets_of(std::move(files.mask)),
        .name = where.name,
        .deep_image = std::move(picture.deep_image),
        .scaled_as =
            split_->scenes_share_a_scale && files.facts.is_scene ? info().median_size : Size{}};
  }

  [[nodiscard]] Mask targets_of(detail::StoredMask mask) const {
    std::vector<std::uint16_t> targets;
    for (const detail::StoredLabel& label : mask.legend) {
      targets.push_back(split_->reading.target(label).value_or(ignored));
    }
    for (std::uint16_t& code : mask.codes.values) code = targets[code];
    return std::move(mask.codes);
  }

  [[nodiscard]] const detail::Entry& entry(Index index) const {
    detail::require(index >= 0 && index < size(), "there is no sample ", index, " among ", size());
    return split_->entries[index];
  }

  std::shared_ptr<const detail::OpenSplit> split_;
};

namespace detail {

inline std::vector<SegmentationData> open_checked(DatasetCheck checked) {
  require_no_problems(checked.problems);
  const DataOptions& options = checked.options;
  std::vector<SegmentationData> opened;
  for (CheckedSplit& split : checked.splits) {
    OpenSplit open{checked.info, std::move(split.listing.entries), checked.reading, options.image,
                   BadSampleSkipper(options, split.name)};
    DatasetInfo& info = open.info;
    open.pixels = checked.wanted_pixels();
    open.pixels_are_of = DatasetCheck::others_of(options);
    open.rules = label_rules(options);
    open.scenes_share_a_scale = options.scene_windows;
    info.are_scenes = std::ranges::all_of(split.facts.empty() ? split.spot_checks : split.facts,
                                          &SampleFacts::is_scene);
    if (open.pixels) open.image = open.pixels->applied_to(open.image, info.channels);
    if (info.pixels.is_deep()) info.bands = split.bands;
    info.labelled = !open.entries.front().labels.empty();
    info.label_reading = to_text(open.reading);
    info.fingerprint = fingerprint(open);
    info.median_size = split.sizes(options.image.exif).median;
    info.pixels_per_class = split.pixels_per_class;
    for (const SampleFacts& facts : split.facts)
      open.classes.push_back(class_pixels(facts, open.reading));
    info.notices = std::exchange(checked.notices, {});
    append(info.notices, split.listing.notices);
    opened.emplace_back(std::move(open));
  }
  return opened;
}

}  // namespace detail

/// Opens splits under one label reading. Unless `options.check` is off, every sample is read first,
/// or found in the cache. An InputError lists all problems. The first split carries the notices
/// that concern the whole set.
inline std::vector<SegmentationData> open_datasets(const DataOptions& options,
                                                   const std::vector<std::string>& splits) {
  detail::require(!splits.empty(), "open_datasets: no split is named");
  return detail::open_checked({options, splits});
}

/// Opens one split: `train`, `val`, `trainval`, `test`, or any other that the set has.
inline SegmentationData open_dataset(const DataOptions& options, std::string_view split) {
  return open_datasets(options, {std::string(split)}).front();
}

namespace detail {

inline DataOptions located(DataOptions options, std::string dataset, std::filesystem::path root) {
  options.dataset = std::move(dataset);
  options.root = std::move(root);
  return options;
}

}  // namespace detail

/// Own data: `images/SPLIT`, `masks/SPLIT` and `classes.txt`, or another layout of docs/data.md.
struct Folder : SegmentationData {
  Folder(const std::filesystem::path& root, std::string_view split, const DataOptions& options = {})
      : SegmentationData(open_dataset(detail::located(options, "folder", root), split)) {}
};

/// COCO with PASCAL VOC's 21 classes, or an export in its format with the categories that it has.
struct Coco : SegmentationData {
  Coco(const std::filesystem::path& root, std::string_view split, const DataOptions& options = {})
      : SegmentationData(open_dataset(detail::located(options, "coco", root), split)) {}
};

}  // namespace encoding
