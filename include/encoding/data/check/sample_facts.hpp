#pragma once

#include <algorithm>
#include <bit>
#include <concepts>
#include <string>
#include <utility>
#include <vector>

#include "encoding/data/check/check_samples.hpp"
#include "encoding/data/check/picture_facts.hpp"
#include "encoding/data/sources/source.hpp"
#include "encoding/io/geotiff.hpp"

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
  PixelFacts pixels{};
  bool is_scene = false;             ///< A GeoTIFF, or a window of a large scene.
  bool mask_lies_elsewhere = false;  ///< On the map. Only the check finds that out.
  bool lossy = false;
  int palette_hash = 0;
  Index pixel_hash = 0;                 ///< Only the check computes it.
  std::vector<BandStatistics> bands{};  ///< Of a deep image. Only the check computes them.
  std::vector<LabelCount> counts{};     ///< Without the pixels that have no data or no label.
  std::vector<Problem> problems{};      ///< Files that could not be read.

  bool has_all_labels = true;

  [[nodiscard]] bool is_complete() const { return problems.empty() && has_all_labels; }

  [[nodiscard]] std::vector<Index> to_row() const {
    std::vector<Index> row{std::ssize(bands), std::ssize(counts)};
    for_each_number(*this, [&]<class Number>(Number number) {
      if constexpr (std::same_as<Number, double>) {
        row.push_back(std::bit_cast<Index>(number));
      } else {
        row.push_back(static_cast<Index>(number));
      }
    });
    return row;
  }

  static SampleFacts from_row(const std::vector<Index>& row) {
    SampleFacts facts;
    facts.bands.resize(row.at(0));
    facts.counts.resize(row.at(1));
    std::size_t next = 2;
    for_each_number(facts, [&]<class Number>(Number& number) {
      if constexpr (std::same_as<Number, double>) {
        number = std::bit_cast<double>(row.at(next++));
      } else {
        number = static_cast<Number>(row.at(next++));
      }
    });
    return facts;
  }

 private:
  /// Calls `use` with each number that the cache keeps.
  template <class Facts, class Use>
  static void for_each_number(Facts& facts, const Use& use) {
    const auto use_all = [&](auto&... numbers) { (use(numbers), ...); };
    use_all(facts.image_size.height, facts.image_size.width, facts.mask_size.height,
            facts.mask_size.width, facts.orientation, facts.pixels.stored_channels,
            facts.pixels.channels, facts.is_scene, facts.mask_lies_elsewhere, facts.pixels.type,
            facts.pixels.bands, facts.pixels.needs_depth, facts.lossy, facts.palette_hash,
            facts.pixel_hash);
    for (auto& band : facts.bands)
      use_all(band.count, band.mean, band.squares, band.least, band.most);
    for (auto& count : facts.counts) use_all(count.label.value, count.label.color, count.pixels);
  }
};

/// The orientation in which an image is used.
inline int chosen_orientation(const SampleFacts& facts, Exif exif) {
  const bool only_stored_fits =
      facts.mask_size == facts.image_size &&
      facts.mask_size != upright_size(facts.image_size, facts.orientation);
  return exif == Exif::ignore || (exif == Exif::automatic && only_stored_fits) ? 1
                                                                               : facts.orientation;
}

inline PixelFacts pixel_facts(const Photograph& photograph) {
  return {photograph.kind.type, photograph.kind.bands.without_alpha(), photograph.needs_depth,
          photograph.kind.bands.count, channels_of_image(photograph)};
}

/// A sample's two files, decoded, and what they show. Where the image has no data, the mask has no
/// label.
struct SampleFiles {
  Photograph photograph;
  StoredMask mask;
  SampleFacts facts;

  /// `rules` is the version of `data_rules`. Those before 3 know no no-data in images.
  SampleFiles(const Entry& entry, const ImageOptions& options, int rules) {
    attempt(entry.image, [&] {
      photograph = read_photograph(entry.image, options, entry.part);
      facts.pixels = pixel_facts(photograph);
    });
    facts.image_size = size_of_image(photograph);
    facts.orientation = photograph.kind.orientation;
    facts.is_scene = photograph.kind.is_on_a_map || entry.part.window;
    const Size shown =
        upright_size(facts.image_size, options.exif == Exif::ignore ? 1 : facts.orientation);
    if (!entry.labels.empty() && (!entry.draw || facts.problems.empty())) {
      attempt(entry.labels, [&] { mask = entry.read_labels(shown); });
    }
    if (options.exif != Exif::ignore) mask.codes = upright(std::move(mask.codes), mask.orientation);
    facts.mask_size = mask.codes.size;
    facts.lossy = mask.lossy;
    facts.palette_hash = mask.palette_hash;
    const Image no_data = upright(photograph.no_data, chosen_orientation(facts, options.exif));
    if (rules >= 3 && no_data.size == facts.mask_size) mask.leave_unlabelled(no_data);
    count_labels();
  }

 private:
  void count_labels() {
    std::vector<Index> pixels(mask.legend.size());
    const std::vector<std::uint16_t>& codes = mask.codes.values;
    for (std::size_t begin = 0, end = 0; begin < codes.size(); begin = end) {
      while (end < codes.size() && codes[end] == codes[begin]) ++end;
      pixels[codes[begin]] += static_cast<Index>(end - begin);
    }
    for (std::size_t code = 0; code < pixels.size(); ++code) {
      if (pixels[code] > 0 && mask.legend[code] != StoredLabel{}) {
        facts.counts.push_back({mask.legend[code], pixels[code]});
      }
    }
    std::ranges::sort(facts.counts, {}, &LabelCount::label);
  }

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

inline bool has_windows(const std::vector<Entry>& entries) {
  return std::ranges::any_of(entries,
                             [](const Entry& entry) { return entry.part.window.has_value(); });
}

/// The facts of each entry, from the cache where its files have not changed. Of a mask with more
/// than `most_labels` labels, which must be a photograph, only that many are kept.
inline std::vector<SampleFacts> read_sample_facts(const std::vector<Entry>& entries,
                                                  const DataSource& source,
                                                  const std::string& split,
                                                  const DataOptions& options,
                                                  std::size_t most_labels) {
  Digest settings;
  settings.add(options.image.channels, Index{options.image.exif == Exif::ignore},
               label_rules(options), static_cast<Index>(options.image.depth),
               std::bit_cast<Index>(options.image.no_data.value_or(not_a_number)));
  for (const Index band : options.image.bands) settings.add(band);
  for (const std::string& name : source.info.class_names) settings.add(name);
  const auto key = [&](Index i) {
    const Entry& entry = entries[i];
    Digest digest = settings;
    // Two images of one annotation file may share a name, but not a position.
    digest.add(entry.draw ? i : 0).add_file(entry.image).add_file(entry.labels);
    if (const auto& window = entry.part.window) {
      digest.add(window->top, window->left, window->size.height, window->size.width);
    }
    if (entry.is_thresholded) digest.add("in greys");
    if (entry.renumbering) {
      for (const int value : *entry.renumbering) digest.add(value);
    }
    return digest;
  };
  const auto read = [&](Index i) {
    SampleFacts facts = naming_if_too_large(entries[i].image, [&] {
      SampleFiles files(entries[i], options.image, label_rules(options));
      const Photograph& photograph = files.photograph;
      files.facts.pixel_hash =
          with_image(photograph, [](const auto& image) { return pixel_hash(image); });
      const Image& no_data = photograph.no_data;
      if (!no_data.values.empty() && std::ranges::count(no_data.values, 0) == 0) {
        files.facts.pixel_hash = key(i).value();  // Blank pictures are no copies of each other.
      }
      files.facts.mask_lies_elsewhere =
          photograph.kind.is_on_a_map && lie_apart(entries[i].image, entries[i].labels);
      if (is_deep(photograph)) files.facts.bands = measure_bands(photograph.deep_image);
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
                                     .key = key,
                                     .shares_blocks = has_windows(entries)},
                                    options);
}

}  // namespace encoding::detail
