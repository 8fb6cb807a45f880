#pragma once

#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_set>
#include <utility>
#include <vector>

#include "encoding/data/audit.hpp"
#include "encoding/data/reading_choice.hpp"
#include "encoding/data/splits.hpp"

namespace encoding::detail {

/// A split's usable samples, and what they hold if they were read.
struct ExaminedSplit {
  std::string name;
  Listing listing;
  std::vector<SampleFacts> facts;
  std::vector<Index> pixels_per_class;
  Index ignored_pixels = 0;
};

/// Lists some splits of a data set, reads their samples, chooses the label reading and judges them.
class Examination {
 public:
  /// With no names it takes `train` and `val`, or the one of them that there is.
  Examination(const DataOptions& options, const Names& names)
      : options_(options),
        source_(find_source(options, names.empty() ? Names{"train", "val"} : names)),
        choice_(source_, options) {
    notices = source_.info.notices;
    list(names);
    const bool thorough = options.check || options.skip_bad;
    for (ExaminedSplit& split : splits) {
      if (thorough) split.facts = read(split.listing.entries, split.name);
    }
    choose_reading(thorough);
    for (ExaminedSplit& split : splits) judge(split);
    advise_on_numbering();
    append(notices, palettes_.notices());
    note_shared_images();
    note_mixed_binary_masks();
  }

  [[nodiscard]] const DatasetInfo& info() const { return source_.info; }

  std::vector<ExaminedSplit> splits;
  LabelReading reading;
  std::vector<Problem> problems;
  Names notices;  ///< On the whole set. Each split has its own as well.

 private:
  void list(const Names& names) {
    std::vector<Problem> missing;
    for (const std::string& name : names.empty() ? Names{"train", "val"} : names) {
      if (auto listing = list_split(source_, name, options_.val_fraction)) {
        splits.push_back({name, std::move(*listing)});
      } else {
        missing.push_back(missing_split(source_, name));
      }
    }
    if (names.empty() && splits.size() == 1) {
      notices.push_back(text("there is no ", splits[0].name == "val" ? "train" : "val",
                             " split; to train, ", missing[0].fix));
    } else {
      problems = std::move(missing);
    }
  }

  std::vector<SampleFacts> read(const std::vector<Entry>& entries, const std::string& name) {
    auto all = survey(entries, source_, name, options_, choice_.label_bound());
    for (const SampleFacts& facts : all) {
      for (const LabelCount& count : facts.counts) {
        if (labels_.size() < 2 * choice_.label_bound() || count.label.value >= 0)
          labels_.insert(count.label);
      }
    }
    return all;
  }

  void choose_reading(bool thorough) {
    if (!thorough && !choice_.stated() && !splits.empty()) {  // A few masks tell ids from colours.
      const std::vector<Entry>& entries = splits[0].listing.entries;
      std::vector<Entry> few;
      for (std::size_t i = 0; i < entries.size(); i += entries.size() / 16 + 1)
        few.push_back(entries[i]);
      read(few, "a few masks");
    }
    for (const std::string name : {"val", "train"}) {
      const bool done = thorough && std::ranges::count(splits, name, &ExaminedSplit::name) > 0;
      if (done || !choice_.may_be_binary(labels_)) continue;
      if (const auto other = list_split(source_, name, options_.val_fraction))
        read(other->entries, name);
    }
    reading = choice_.choose(labels_);
    if (!choice_.is_binary(labels_)) return;
    if (reading.classes == 2) {
      notices.push_back(text("all masks hold only 0 and 255, so 255 is read as class 1 (",
                             info().class_names[1], "); --ignore-index 255 would ignore it"));
      return;
    }
    problems.push_back(
        {"only 0 and 255", source_.root,
         text("the masks in ", source_.root.string(), " hold only 0 and 255, but there are ",
              reading.classes, " classes"),
         "say which class 255 is with --label-map FILE, or pass --ignore-index 255"});
  }

  void judge(ExaminedSplit& split) {
    Listing& listing = split.listing;
    const bool was_empty = listing.entries.empty() && listing.problems.empty();
    if (!split.facts.empty()) keep_sound_samples(split);
    Names skipped;
    for (Problem& problem : std::exchange(listing.problems, {})) {
      if (options_.skip_bad && problem.skippable) {
        skipped.push_back(problem.file);
      } else {
        listing.problems.push_back(std::move(problem));
      }
    }
    if (!skipped.empty()) {
      listing.notices.push_back(text("--skip-bad passed over ",
                                     counted(std::ssize(skipped), "problem"), " in ", split.name,
                                     ": ", listed(skipped, 3)));
    }
    if (listing.entries.empty() && listing.problems.empty()) {
      listing.problems.push_back(
          {"empty split", listing.place,
           text(listing.place, " gives no ", was_empty ? "" : "usable ", "sample for ", split.name,
                listing.notices.empty() ? "" : " (" + listed(listing.notices, 3, "; ") + ")",
                layout_help(source_.root, source_.layout)),
           split.name == "val" ? "add samples, or train with --no-val" : "add samples"});
    } else if (listing.problems.empty() && split.ignored_pixels > 0 &&
               std::ranges::max(split.pixels_per_class) == 0) {
      listing.problems.push_back(
          {"nothing is labelled", listing.place,
           text("every pixel in the masks of ", listing.place, " is ignored"),
           "check --ignore-index and --label-map against the masks' values"});
    }
    const auto& pixels = split.pixels_per_class;
    if (listing.problems.empty() && std::ranges::count(pixels, 0) + 1 == std::ssize(pixels)) {
      listing.notices.push_back(
          text(split.name, ": the only class that occurs is ",
               info().class_names[std::ranges::max_element(pixels) - pixels.begin()]));
    }
    append(problems, listing.problems);
  }

  void keep_sound_samples(ExaminedSplit& split) {
    Listing& listing = split.listing;
    split.pixels_per_class.resize(reading.classes);
    std::vector<Entry> entries = std::exchange(listing.entries, {});
    std::vector<SampleFacts> all = std::exchange(split.facts, {});
    for (std::size_t i = 0; i < entries.size(); ++i) {
      std::vector<Problem> own = sample_problems(entries[i], all[i], reading, options_.image.exif);
      if (options_.skip_bad && !own.empty() && own[0].skippable) own.resize(1);
      if (own.empty() && !choice_.stated() && reading.colors.empty()) {
        if (auto clash = palettes_.add(entries[i].labels, all[i])) own.push_back(std::move(*clash));
      }
      if (!own.empty()) {
        append(listing.problems, std::move(own));
        continue;
      }
      for (const auto& [label, pixels] : all[i].counts) {
        const std::uint16_t target = reading.target(label).value_or(ignored);
        (target == ignored ? split.ignored_pixels : split.pixels_per_class[target]) += pixels;
      }
      listing.entries.push_back(std::move(entries[i]));
      split.facts.push_back(std::move(all[i]));
    }
    for (const std::string& notice : image_notices(split.facts, options_.image)) {
      listing.notices.push_back(split.name + ": " + notice);
    }
  }

  /// Two tools may have saved the second of two classes, one as 1 and the other as 255.
  void note_mixed_binary_masks() {
    if (reading.classes != 2 || choice_.stated() || options_.ignore_index) return;
    if (reading.target({255}) != ignored) return;
    Names white;
    for (const ExaminedSplit& split : splits) {
      for (std::size_t i = 0; i < split.facts.size(); ++i) {
        const auto holds = [&](int value) {
          return std::ranges::any_of(split.facts[i].counts,
                                     [&](const auto& one) { return one.label.value == value; });
        };
        if (holds(255) && holds(1)) return;
        if (holds(255)) white.push_back(split.listing.entries[i].labels);
      }
    }
    if (white.empty()) return;
    notices.push_back(text("255 is ignored in ", counted(std::ssize(white), "mask"), " with no 1 (",
                           listed(white, 1),
                           "); if it means class 1 there, pass --label-map FILE "
                           "with the lines '1 1' and '255 1'"));
  }

  void note_shared_images() {
    if (splits.size() != 2 || splits[0].name == splits[1].name) return;
    std::unordered_set<std::string_view> images;
    for (const Entry& entry : splits[1].listing.entries) images.insert(entry.image);
    const Index shared = std::ranges::count_if(splits[0].listing.entries, [&](const Entry& entry) {
      return images.contains(entry.image);
    });
    if (shared == 0) return;
    notices.push_back(text(splits[0].name, " and ", splits[1].name, " share ",
                           counted(shared, "image"), ", which flatters the scores"));
  }

  /// Masks that count from 1 are never shifted unasked, but the user is told the ways out.
  void advise_on_numbering() {
    const auto fits = [&](const StoredLabel& label) {
      return label.value > 0 && (label.value <= reading.classes || reading.target(label));
    };
    if (choice_.stated() || !std::ranges::all_of(labels_, fits)) return;
    for (Problem& problem : problems) {
      if (problem.kind != "label outside the classes") continue;
      problem.fix = text(
          "0 never occurs, so the masks may count from 1: add a first line to classes.txt "
          "for 0, or shift them with --reduce-zero-label or --label-map FILE; if ",
          reading.classes, " means unlabelled, pass --ignore-index ", reading.classes);
    }
  }

  DataOptions options_;
  DataSource source_;
  ReadingChoice choice_;
  LabelSet labels_;
  PaletteWatch palettes_;
};

}  // namespace encoding::detail
