#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "encoding/data/cache.hpp"
#include "encoding/data/picture_facts.hpp"
#include "encoding/data/source.hpp"

// The pass that reads every file. It records facts and judges none, so that its cache outlives a
// change of --ignore-index or --label-map.
namespace encoding::detail {

struct LabelCount {
  StoredLabel label;
  Index pixels = 0;
};

struct SampleFacts {
  Size image_size;  ///< As stored.
  Size mask_size;
  int orientation = 1;
  Index stored_channels = 0;
  bool dim = false;
  bool lossy = false;
  int palette_hash = 0;
  Index pixel_hash = 0;  ///< Set only by `survey`.
  std::vector<LabelCount> counts;
  std::vector<Problem> problems;  ///< Files that could not be read.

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
inline std::vector<SampleFacts> survey(const std::vector<Entry>& entries, const DataSource& source,
                                       const std::string& split, const DataOptions& options,
                                       std::size_t most_labels) {
  const Cache cache(options, "check-" + options.dataset, source.root / split);
  Digest settings;
  settings.add(options.image.channels, Index{options.image.exif == Exif::ignore},
               label_rules(options));
  for (const std::string& name : source.info.class_names) settings.add(name);

  std::vector<Digest> keys(entries.size(), settings);
  const auto inspect = [&](Index i) {
    const Entry& entry = entries[i];
    // Two images of one annotation file may share a name, but not a position.
    keys[i].add(entry.draw ? i : 0).add_file(entry.image).add_file(entry.labels);
    if (entry.renumbering) {
      for (const int value : *entry.renumbering) keys[i].add(value);
    }
    if (const auto* const row = cache.find(keys[i])) return SampleFacts::from_row(*row);
    SampleFacts facts = naming_if_too_large(entry.image, [&] {
      SampleFiles files(entry, options.image);
      files.facts.pixel_hash = pixel_hash(files.photograph.image);
      return std::move(files.facts);
    });
    if (facts.counts.size() > most_labels) {
      facts.counts = {facts.counts.begin(), facts.counts.begin() + static_cast<Index>(most_labels)};
    }
    return facts;
  };
  auto all = parallel_map<SampleFacts>(std::ssize(entries), options, "checking " + split, inspect);

  Cache::Rows rows;
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (keys[i].settled() && all[i].problems.empty() && all[i].counts.size() < most_labels) {
      rows[keys[i].value()] = all[i].to_row();
    }
  }
  cache.replace(rows);
  return all;
}

}  // namespace encoding::detail
