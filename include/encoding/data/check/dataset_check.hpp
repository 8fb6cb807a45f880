#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "encoding/data/check/checked_split.hpp"
#include "encoding/data/check/pixel_check.hpp"
#include "encoding/data/check/reading_doubts.hpp"
#include "encoding/data/check/scene_windows.hpp"
#include "encoding/data/sources/find_source.hpp"
#include "encoding/data/sources/splits.hpp"

namespace encoding::detail {

/// What `DataOptions::recorded_classes` are to a set that names its own classes.
enum class RecordedClasses : std::uint8_t {
  binding,  ///< The weights predict them, so the set's are matched to them.
  idle      ///< The weights know no classes.
};

/// Lists some splits of a data set, reads their samples, chooses the label reading and judges them.
class DatasetCheck {
 public:
  /// With no split names, it checks `train` and `val`, or the one of them that there is.
  DatasetCheck(const DataOptions& given, const Names& names,
               RecordedClasses recorded_classes = RecordedClasses::binding)
      : options(without_negative_ignore_index(with_recorded_images(given))),
        set_(find_source(options, or_usual(names)), options, or_usual(names)),
        choice_(source(), options) {
    require_image_options(options.image);
    info = source().info;
    notices = std::exchange(info.notices, {});
    append(notices, set_.hold_out().notices);
    if (!options.check && options.skip_bad)
      notices.emplace_back("`check = false` has no effect: `skip_bad` must read every sample");
    list(names);
    for (CheckedSplit& split : splits) {
      if (is_thorough()) split.facts = read(split.listing.entries, split.name);
    }
    choose_reading();
    info.pixels = pixel_check_.format(options.image);
    info.channels = pixel_check_.channels();
    for (CheckedSplit& split : splits) judge(split);
    advise();
    append(notices, palettes_.notices());
    append(notices, set_.left_out_notices());
    if (splits.size() == 2)
      append(notices, shared_picture_notices(splits[0].hashed(), splits[1].hashed()));
    info.paths = set_.paths();
    info.record = {.rules = label_rules(options),
                   .val_fraction = set_.fraction_to_record(options),
                   .exif = options.image.exif,
                   .reading_given = choice_.given(),
                   .plain_reading_fits = explains(choice_.plain(), label_counts_.all())};
    if (recorded_classes == RecordedClasses::binding && problems.empty()) take_recorded_classes();
  }

  [[nodiscard]] const DataSource& source() const { return set_.source(); }

  /// What every image must fit: the weights' format, or at full depth, the set's own.
  [[nodiscard]] std::optional<PixelFormat> wanted_pixels() const {
    if (options.pixels || options.image.depth == Depth::eight_bits) return options.pixels;
    return info.pixels;
  }
  /// The images that this format is of, for messages.
  static const char* others_of(const DataOptions& options) {
    return options.pixels ? "the weights' training images" : "most images";
  }

  DataOptions options;  ///< With what the weights' record adds.
  DatasetInfo info;     ///< What all splits share.
  std::vector<CheckedSplit> splits;
  LabelReading reading;
  std::vector<Problem> problems;
  Names notices;  ///< On the whole set. Each split has its own as well.

 private:
  /// Negative values are always unlabelled, so naming one changes nothing.
  static DataOptions without_negative_ignore_index(DataOptions given) {
    if (given.ignore_index.value_or(0) < 0) given.ignore_index.reset();
    return given;
  }
  static Names or_usual(const Names& names) {
    return names.empty() ? Names{"train", "val"} : names;
  }
  [[nodiscard]] bool is_thorough() const { return options.check || options.skip_bad; }

  void list(const Names& names) {
    std::vector<Problem> missing;
    for (const std::string& name : or_usual(names)) {
      if (auto listing = set_.list(name)) {
        if (options.scene_windows) cut_large_scenes(*listing, name, options, blocks_);
        splits.push_back({name, std::move(*listing)});
      } else {
        missing.push_back(set_.missing(name));
      }
    }
    if (names.empty() && splits.size() == 1) {
      notices.push_back(
          text(splits[0].name == "val"
                   ? "there is no train split; to train, "
                   : "there is no val split; the recipe holds one out, and to train without it, ",
               missing[0].fix));
    } else {
      problems = std::move(missing);
    }
  }

  std::vector<SampleFacts> read(const std::vector<Entry>& entries, const std::string& name) {
    auto all = read_sample_facts(entries, source(), name, options, choice_.label_bound());
    for (std::size_t i = 0; i < all.size(); ++i) {
      pixel_check_.add(all[i]);
      label_counts_.add(all[i], 2 * choice_.label_bound());
      if (info.class_names.size() == 2) binary_masks_.add(entries[i].labels, all[i]);
    }
    return all;
  }

  [[nodiscard]] bool doubts_recorded_reading() const {
    return choice_.is_recorded() && may_be_numbered_plainly(choice_.choose({}), choice_.plain(),
                                                            label_counts_.all(), options);
  }

  void choose_reading() {
    for (CheckedSplit& split : splits) {
      // Without the full check, a few samples still show whether masks hold ids or colours, and how
      // large the pictures are.
      if (!is_thorough()) split.spot_checks = read(split.a_few_entries(), "a few of " + split.name);
    }
    for (const std::string name : {"val", "train"}) {
      const bool done = is_thorough() && std::ranges::count(splits, name, &CheckedSplit::name) > 0;
      if (done ||
          !(choice_.may_be_binary(label_counts_.substantial()) || doubts_recorded_reading()))
        continue;
      if (auto other = set_.list(name)) {
        if (options.scene_windows) cut_large_scenes(*other, name, options, blocks_);
        read(other->entries, name);
      }
    }
    reading = choice_.choose_by_weight(label_counts_);
    const std::string root = source().root;
    if (doubts_recorded_reading() && explains(reading, label_counts_.all())) {
      problems.push_back({"another numbering", root,
                          text("the weights read their masks as '", options.recorded_reading,
                               "', but those in ", root, " look numbered from 0"),
                          how_to_state_a_reading});
    } else if (choice_.is_binary(label_counts_.substantial())) {
      judge_black_and_white();
    } else if (reading.classes == 2 && !choice_.stated() && !choice_.given() &&
               reading.target({255}) == ignored && binary_masks_.is_mixed()) {
      const Problem mixed = binary_masks_.problem();
      if (100 * label_counts_.pixels_of(255) >= label_counts_.pixels_of(1)) {
        problems.push_back(mixed);
      } else {
        notices.push_back(text("255 is ignored in ", mixed.message, "; ", mixed.fix));
      }
    }
  }

  void judge_black_and_white() {
    const bool has_strays = !choice_.is_binary(label_counts_.all());
    if (reading.classes == 2) {
      if (has_strays) return;  // Their files are named.
      notices.push_back(text("all masks hold only 0 and 255, so 255 is read as class 1 (",
                             info.class_names[1], "); `ignore_index = 255` would ignore it"));
      return;
    }
    Index occurring = 0;
    for (int value = 0; value < reading.classes; ++value)
      occurring += Index{label_counts_.pixels_of(value) > 0};
    if (occurring == reading.classes) return;  // The objects are small, and 255 is unlabelled.
    problems.push_back(
        {"only 0 and 255", source().root,
         text("the masks in ", source().root.string(), " hold only 0 and 255",
              has_strays ? ", but for a few pixels" : "", ", and there are ", reading.classes,
              " classes"),
         "say which class 255 is with `label_map = FILE`, or pass `ignore_index = 255`"});
  }

  void judge(CheckedSplit& split) {
    const bool was_empty = split.listing.entries.empty() && split.listing.problems.empty();
    const bool watches_palettes = !choice_.stated() && reading.colors.empty();
    const std::optional<PixelFormat> wanted = wanted_pixels();
    split.keep_sound_samples(reading, options, watches_palettes ? &palettes_ : nullptr,
                             [&](const Entry& entry, const SampleFacts& facts) {
                               return wanted ? pixel_check_.problem(entry, facts, *wanted,
                                                                    others_of(options))
                                             : std::nullopt;
                             });
    skip_bad_samples(split.listing.problems, split.listing.notices, options, split.name);
    split.judge_as_a_whole(source(), was_empty, set_.hold_out().divides(split.name));
    append(problems, split.listing.problems);
  }

  /// Rewrites the fix for labels with no class, where the whole set tells more than one mask does.
  void advise() {
    const auto fits_from_one = [&](const StoredLabel& label) {
      return label.value > 0 && (label.value <= reading.classes || reading.target(label));
    };
    std::string fix;
    if (choice_.is_recorded()) {
      fix = text("the weights read their masks as '", options.recorded_reading,
                 "'; mend the mask, or ", how_to_state_a_reading);
    } else if (!choice_.stated() && reading == black_and_white_reading()) {
      fix =
          "the other pixels are 0 and 255, and 255 is class 1; mend the mask, or give each value "
          "its class with `label_map = FILE`, or pass `ignore_index = 255` if 255 means "
          "unlabelled, or `mask_threshold = 128` if the edges are soft";
    } else if (!source().fix_for_more_classes.empty()) {
      fix = source().fix_for_more_classes;
    } else if (!choice_.stated() && std::ranges::all_of(label_counts_.all(), fits_from_one)) {
      fix = text(
          "0 never occurs, so the masks may count from 1: add a first line to classes.txt "
          "for 0, or shift them with `reduce_zero_label` or `label_map = FILE`; if ",
          reading.classes, " means unlabelled, pass `ignore_index = ", reading.classes, '`');
    }
    if (fix.empty()) return;
    for (Problem& problem : problems) {
      if (problem.kind == "label outside the classes") problem.fix = fix;
      if (problem.kind == "stray values between 0 and 255")
        problem.fix = text(how_to_read_soft_masks, "; otherwise note that ", fix);
      if (problem.kind == "colours with no class" && fix == source().fix_for_more_classes)
        problem.fix += "; also note that " + fix;
    }
  }

  /// Gives the classes the weights' numbers, by their names.
  void take_recorded_classes() {
    const Names& trained = options.recorded_classes;
    const Names own = info.class_names;
    if (trained.empty() || own == trained) return;
    if (own.size() != trained.size() && are_placeholders(own)) return;
    const auto positions = class_positions(own, trained);
    Names unknown;
    for (std::size_t i = 0; i < own.size(); ++i) {
      const auto shows = [&](const CheckedSplit& split) { return split.may_show(i); };
      if (!positions[i] && std::ranges::any_of(splits, shows)) unknown.push_back(own[i]);
    }
    const bool is_renamed = !unknown.empty() && agree_in_order(own, trained);
    if (is_renamed && (info.benchmark || resumes(options) || !options.recorded)) return;
    if (info.benchmark && (own.size() != trained.size() || !unknown.empty())) return;
    if (!unknown.empty()) {
      if (!options.recorded) return;
      problems.push_back(
          {"unknown class", source().root,
           text(source().root.string(), " has ", own.size(), " classes, but the weights have ",
                trained.size(), " classes and lack ", listed(unknown), "; theirs are ",
                listed(trained)),
           "give the classes the weights' names, in the class list or in `classes = FILE`; to "
           "learn "
           "new ones, fine-tune them with `resume = FILE` and `fine_tune`"});
      return;
    }
    reading = renumbered(reading, positions, std::ssize(trained));
    for (CheckedSplit& split : splits) split.renumber(positions, reading.classes);
    if (info.benchmark) {
      const std::vector<std::uint16_t> ids = info.prediction_ids;
      for (std::size_t i = 0; i < ids.size(); ++i)
        info.prediction_ids[positions[i].value_or(0)] = ids[i];
    } else {
      const DatasetInfo plain = plain_classes(trained);
      info.prediction_ids = plain.prediction_ids;
      info.palette = plain.palette;
    }
    info.class_names = trained;
  }

  SplitListings set_;
  ReadingChoice choice_;
  LabelCounts label_counts_;
  PaletteCheck palettes_;
  MixedBinaryCheck binary_masks_;
  PixelCheck pixel_check_;
  std::shared_ptr<BlockCache> blocks_ = std::make_shared<BlockCache>();
};

}  // namespace encoding::detail
