#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "encoding/data/check/picture_facts.hpp"
#include "encoding/data/check/sample_problems.hpp"

namespace encoding::detail {

/// The classes that a mask has, each with its pixels.
using ClassPixels = std::vector<std::pair<std::uint16_t, Index>>;

inline ClassPixels class_pixels(const SampleFacts& facts, const LabelReading& reading) {
  std::map<std::uint16_t, Index> sums;
  for (const auto& [label, pixels] : facts.counts)
    sums[reading.target(label).value_or(ignored)] += pixels;
  sums.erase(ignored);
  return {sums.begin(), sums.end()};
}

/// A split's usable samples, and what they hold if they were read.
struct CheckedSplit {
  std::string name;
  Listing listing;
  std::vector<SampleFacts> facts{};        ///< Of each entry; empty without the check.
  std::vector<SampleFacts> spot_checks{};  ///< Without the check, of `a_few_entries`.
  std::vector<Index> pixels_per_class{};
  Index ignored_pixels = 0;
  std::vector<BandStatistics> bands{};  ///< Of its deep images.

  [[nodiscard]] std::vector<Entry> a_few_entries() const {
    std::vector<Entry> few;
    for (std::size_t i = 0; i < listing.entries.size(); i += listing.entries.size() / 16 + 1)
      few.push_back(listing.entries[i]);
    return few;
  }

  /// The range of the pictures' sizes, after EXIF rotation.
  [[nodiscard]] SizeRange sizes(Exif exif) const {
    std::vector<Size> all;
    for (const SampleFacts& one : facts.empty() ? spot_checks : facts) {
      if (one.problems.empty())
        all.push_back(upright_size(one.image_size, chosen_orientation(one, exif)));
    }
    return size_range(std::move(all));
  }

  [[nodiscard]] HashedSplit hashed() const {
    HashedSplit result{name};
    for (std::size_t i = 0; i < listing.entries.size(); ++i) {
      const std::string& image = listing.entries[i].image;
      result.pictures.emplace_back(
          facts.empty() ? Digest().add(image).value() : facts[i].pixel_hash, image);
    }
    return result;
  }

  /// Whether a class occurs, or the masks were not read.
  [[nodiscard]] bool may_show(std::size_t label) const {
    return pixels_per_class.empty() || pixels_per_class[label] > 0;
  }

  void renumber(const std::vector<std::optional<Index>>& positions, Index classes) {
    if (pixels_per_class.empty()) return;
    const std::vector<Index> earlier = std::exchange(pixels_per_class, std::vector<Index>(classes));
    for (std::size_t i = 0; i < earlier.size(); ++i)
      pixels_per_class[positions[i].value_or(0)] += earlier[i];
  }

  /// Moves each sample with a fault to the problems, and counts the pixels of the others. A window
  /// with no label has nothing to teach or to score, and is dropped.
  template <std::invocable<const Entry&, const SampleFacts&> PixelProblem>
  void keep_sound_samples(const LabelReading& reading, const DataOptions& options,
                          PaletteCheck* palettes, const PixelProblem& pixel_problem) {
    for (const SampleFacts& one : spot_checks) add_bands(bands, one.bands);
    if (facts.empty()) return;
    pixels_per_class.resize(reading.classes);
    std::vector<Entry> entries = std::exchange(listing.entries, {});
    std::vector<SampleFacts> all = std::exchange(facts, {});
    for (std::size_t i = 0; i < entries.size(); ++i) {
      std::vector<Problem> own = sample_problems(entries[i], all[i], reading, options.image.exif);
      if (auto problem = own.empty() ? pixel_problem(entries[i], all[i]) : std::nullopt) {
        own.push_back(std::move(*problem));
      }
      if (options.skip_bad && !own.empty() && own[0].skippable) own.resize(1);
      if (own.empty() && palettes != nullptr) {
        if (auto clash = palettes->add(entries[i].labels, all[i])) own.push_back(std::move(*clash));
      }
      if (!own.empty()) {
        append(listing.problems, std::move(own));
        continue;
      }
      Index labelled = 0;
      for (const auto& [label, pixels] : class_pixels(all[i], reading)) {
        pixels_per_class[label] += pixels;
        labelled += pixels;
      }
      ignored_pixels += all[i].mask_size.area() - labelled;
      add_bands(bands, all[i].bands);
      if (labelled == 0 && entries[i].part.window && !entries[i].labels.empty()) continue;
      listing.entries.push_back(std::move(entries[i]));
      facts.push_back(std::move(all[i]));
    }
    for (const std::string& notice : image_notices(facts, options.image))
      listing.notices.push_back(name + ": " + notice);
  }

  /// Finds a split with no sample, no label or one class.
  void judge_as_a_whole(const DataSource& source, bool was_empty, bool is_divided) {
    if (!listing.problems.empty()) return;
    if (listing.entries.empty()) {
      listing.problems.push_back(
          {"empty split", listing.place,
           text(listing.place, " gives no ", was_empty ? "" : "usable ", "sample for ", name,
                listing.notices.empty() ? "" : " (" + listed(listing.notices, 3, "; ") + ")",
                is_divided ? "; `val_fraction` needs two different photographs"
                           : layout_help(source.root, source.layout)),
           name == "val" ? "add samples, or train with `no_val`" : "add samples"});
    } else if (!bands.empty() && bands.front().count == 0) {
      listing.problems.push_back(
          {"no data", listing.place,
           text("no pixel in the images of ", listing.place, " has data in all its bands"),
           "leave an empty band out with `bands`, or check the files' no-data value"});
    } else if (ignored_pixels > 0 && std::ranges::max(pixels_per_class) == 0) {
      listing.problems.push_back(
          {"nothing is labelled", listing.place,
           text("every pixel in the masks of ", listing.place, " is ignored"),
           "check `ignore_index` and `label_map` against the masks' values"});
    } else if (std::ranges::count(pixels_per_class, 0) + 1 == std::ssize(pixels_per_class)) {
      const Index only = std::ranges::max_element(pixels_per_class) - pixels_per_class.begin();
      listing.notices.push_back(
          text(name, ": the only class that occurs is ", source.info.class_names[only]));
    }
  }
};

}  // namespace encoding::detail
