#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "encoding/data/check/check_samples.hpp"
#include "encoding/data/check/picture_facts.hpp"
#include "encoding/data/sources/source.hpp"

// What an image and its mask hold. These facts are recorded before any label is interpreted, so
// that the cache stays valid when `ignore_index` or `label_map` changes.
namespace encoding::detail {

struct LabelCount {
  StoredLabel label;
  Index pixels = 0;
};

struct SampleFacts {
  Size image_size;  ///< As stored.
  Size mask_size{};
  int orientation = 1;
  Index stored_channels = 0;
  bool dim = false;
  bool lossy = false;
  int palette_hash = 0;
  Index pixel_hash = 0;  ///< Only the check computes it.
  std::vector<LabelCount> counts{};
  std::vector<Problem> problems{};  ///< Files that could not be read.

  bool has_all_labels = true;

  [[nodiscard]] bool is_complete() const { return problems.empty() && has_all_labels; }

  [[nodiscard]] std::vector<Index> to_row() const {
    std::vector<Index> row{image_size.height, image_size.width, mask_size.height, mask_size.width,
                           orientation,       stored_channels,  Index{dim},       Index{lossy},
                           palette_hash,      pixel_hash};
    for (const auto& [label, pixels] : counts)
      row.insert(row.end(), {label.value, label.color, pixels});
    return row;
  }

  static SampleFacts from_row(const std::vector<Index>& row) {
    const auto narrow = [&](std::size_t i) { return static_cast<int>(row.at(i)); };
    SampleFacts facts{{narrow(0), narrow(1)}, {narrow(2), narrow(3)}, narrow(4), narrow(5),
                      narrow(6) != 0,         narrow(7) != 0,         narrow(8), row.at(9)};
    for (std::size_t i = 10; i + 2 < row.size(); i += 3) {
      facts.counts.push_back({{narrow(i), narrow(i + 1)}, row[i + 2]});
    }
    return facts;
  }
};

/// A sample's two files, decoded, and what they show.
struct SampleFiles {
  Photograph photograph;
  StoredMask mask;
  SampleFacts facts;

  SampleFiles(const Entry& entry, const ImageOptions& options) {
    attempt(entry.image, [&] { photograph = read_photograph(entry.image, options.channels); });
    const Size shown = upright_size(photograph.image.size,
                                    options.exif == Exif::ignore ? 1 : photograph.orientation);
    if (!entry.labels.empty() && (!entry.draw || facts.problems.empty())) {
      attempt(entry.labels, [&] { mask = entry.read_labels(shown); });
    }
    if (options.exif != Exif::ignore) mask.codes = upright(std::move(mask.codes), mask.orientation);
    facts.image_size = photograph.image.size;
    facts.mask_size = mask.codes.size;
    facts.orientation = photograph.orientation;
    facts.stored_channels = photograph.stored_channels;
    facts.dim = photograph.dim;
    facts.lossy = mask.lossy;
    facts.palette_hash = mask.palette_hash;
    std::vector<Index> pixels(mask.legend.size());
    const std::vector<std::uint16_t>& codes = mask.codes.values;
    for (std::size_t begin = 0, end = 0; begin < codes.size(); begin = end) {
      while (end < codes.size() && codes[end] == codes[begin]) ++end;
      pixels[codes[begin]] += static_cast<Index>(end - begin);
    }
    for (std::size_t code = 0; code < pixels.size(); ++code) {
      if (pixels[code] > 0) facts.counts.push_back({mask.legend[code], pixels[code]});
    }
    std::ranges::sort(facts.counts, {}, &LabelCount::label);
  }

 private:
  template <class Read>
  void attempt(const std::string& file, const Read& read) {
    try {
      read();
    } catch (const InputError& error) {
      facts.problems.push_back(
          bad_sample("unreadable file", file, error.what(), "replace the file"));
    }
  }
};

/// The facts of each entry, from the cache where its files have not changed. Of a mask with more
/// than `most_labels` labels, which must be a photograph, only that many are kept.
inline std::vector<SampleFacts> read_sample_facts(const std::vector<Entry>& entries,
                                                  const DataSource& source,
                                                  const std::string& split,
                                                  const DataOptions& options,
                                                  std::size_t most_labels) {
  Digest settings;
  settings.add(options.image.channels, Index{options.image.exif == Exif::ignore},
               label_rules(options));
  for (const std::string& name : source.info.class_names) settings.add(name);
  const auto key = [&](Index i) {
    const Entry& entry = entries[i];
    Digest digest = settings;
    // Two images of one annotation file may share a name, but not a position.
    digest.add(entry.draw ? i : 0).add_file(entry.image).add_file(entry.labels);
    if (entry.is_thresholded) digest.add("in greys");
    if (entry.renumbering) {
      for (const int value : *entry.renumbering) digest.add(value);
    }
    return digest;
  };
  const auto read = [&](Index i) {
    SampleFacts facts = naming_if_too_large(entries[i].image, [&] {
      SampleFiles files(entries[i], options.image);
      files.facts.pixel_hash = pixel_hash(files.photograph.image);
      return std::move(files.facts);
    });
    facts.has_all_labels = facts.counts.size() < most_labels;
    if (!facts.has_all_labels) {
      facts.counts = {facts.counts.begin(), facts.counts.begin() + static_cast<Index>(most_labels)};
    }
    return facts;
  };
  return check_samples<SampleFacts>({.split = split,
                                     .count = std::ssize(entries),
                                     .file = [&](Index i) { return entries[i].image; },
                                     .read = read,
                                     .cache_name = "check-" + options.dataset,
                                     .folder = source.root / split,
                                     .key = key},
                                    options);
}

}  // namespace encoding::detail
