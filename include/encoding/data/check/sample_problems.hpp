#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "encoding/data/check/sample_facts.hpp"

// Judges the facts of samples under a label reading, in the check and at load time alike.
namespace encoding::detail {

inline std::optional<Problem> size_problem(const Entry& entry, const SampleFacts& facts,
                                           Exif exif) {
  const Size size = upright_size(facts.image_size, chosen_orientation(facts, exif));
  if (entry.labels.empty() || size == facts.mask_size) return std::nullopt;
  const bool has_rows_as_pages = Size{facts.pixels.stored_channels, size.height} == facts.mask_size;
  return bad_sample(
      "sizes differ", entry.image,
      text(entry.image, " is ", size, facts.orientation >= 5 ? " (see `exif`)" : "", ", but its ",
           entry.draw ? "annotation in " : "mask ", entry.labels, " is ", facts.mask_size),
      has_rows_as_pages ? "its rows were saved as pages, so save it again, as tifffile does with "
                          "photometric='minisblack' and planarconfig='contig'"
                        : "export the labels at the image's size");
}

/// Whether a mask looks black and white with a thin fringe of greys.
inline bool looks_smoothed(const SampleFacts& facts, std::size_t strays) {
  Index black = 0;
  Index white = 0;
  for (const auto& [label, pixels] : facts.counts) {
    if (label.value == 0) black = pixels;
    if (label.value == 255) white = pixels;
  }
  return black > 0 && white > 0 &&
         (strays > 2 || 3 * (black + white) >= 2 * facts.mask_size.area());
}

inline constexpr const char* how_to_read_soft_masks =
    "if JPEG compression or smoothed edges made them, pass `mask_threshold = 128` for two classes, "
    "or export the masks again, lossless and without smoothing";

inline std::optional<Problem> label_problem(const Entry& entry, const SampleFacts& facts,
                                            const LabelReading& reading) {
  const auto shows_color = [&](const StoredLabel& label) {
    return label.value < 0 || (!reading.colors.empty() && label.color >= 0);
  };
  bool colored = false;
  std::vector<LabelCount> strays;
  for (const LabelCount& count : facts.counts) {
    if (reading.target(count.label)) continue;
    strays.push_back(count);
    colored = colored || shows_color(count.label);
  }
  if (strays.empty() && !facts.lossy) return std::nullopt;
  Names shown;
  for (const auto& [label, pixels] : strays) {
    shown.push_back(text(colored && label.color >= 0 ? StoredLabel{-1, label.color} : label, " (",
                         counted(pixels, "pixel"), ")"));
  }
  const std::string file = entry.draw ? text(entry.labels, " (", entry.name, ")") : entry.labels;
  if (facts.lossy) {
    return Problem{"JPEG mask", entry.labels,
                   text(file, " is a JPEG or another lossy file, whose compression changes labels",
                        shown.empty() ? "" : "; stray values: ", listed(shown)),
                   "for two classes, pass `mask_threshold = 128`; otherwise export the masks "
                   "again, lossless, as PNG, since converting a JPEG keeps its strays"};
  }
  if (colored) {
    return Problem{"colours with no class", entry.labels,
                   text(file, " holds the colours ", listed(shown, 32, "; ")),
                   "pass `label_map = FILE` with a line 'R,G,B CLASS' for each colour; if they are "
                   "blends at smoothed edges, pass `mask_threshold = 128` for one class on black, "
                   "or export the masks again without smoothing"};
  }
  const std::string message =
      text(file, " holds ", listed(shown), ", with no class in the range 0-", reading.classes - 1);
  const std::string flags =
      "pass `ignore_index = N` if the value means unlabelled, or `label_map = FILE` with lines "
      "'VALUE CLASS'";
  if (looks_smoothed(facts, strays.size())) {
    return Problem{"stray values between 0 and 255", entry.labels, message,
                   text(how_to_read_soft_masks, "; otherwise ", flags)};
  }
  return Problem{"label outside the classes", entry.labels, message,
                 "mend the mask, or add the class to classes.txt, or " + flags};
}

/// All that is wrong with one sample.
inline std::vector<Problem> sample_problems(const Entry& entry, const SampleFacts& facts,
                                            const LabelReading& reading, Exif exif) {
  std::vector<Problem> problems = facts.problems;
  if (auto problem = problems.empty() ? size_problem(entry, facts, exif) : std::nullopt) {
    problems.push_back(std::move(*problem));
  }
  if (auto problem = label_problem(entry, facts, reading)) problems.push_back(std::move(*problem));
  return problems;
}

/// Finds palettes that give one colour two indices: a sign that a tool renumbered some masks.
class PaletteCheck {
 public:
  std::optional<Problem> add(const std::string& file, const SampleFacts& facts) {
    if (facts.palette_hash == 0) return std::nullopt;
    for (const auto& [label, pixels] : facts.counts) {
      const auto& [color, where] =
          colors_.try_emplace(label.value, label.color, file).first->second;
      if (color != label.color && recolored_.empty()) {
        recolored_ = text("index ", label.value, " is ", Color::from_hex(color), " in ", where,
                          " but ", Color::from_hex(label.color), " in ", file,
                          "; the index is the label, unless `label_map` goes by colour");
      }
      const Use& first =
          uses_.try_emplace(label.color, Use{label.value, facts.palette_hash, file}).first->second;
      if (first.index == label.value || first.palette_hash == facts.palette_hash) continue;
      return Problem{"palettes disagree", file,
                     text("the colour ", Color::from_hex(label.color), " is index ", first.index,
                          " in ", first.file, ", but index ", label.value, " in ", file),
                     "pass `label_map = FILE`, with lines 'R,G,B CLASS' to go by colour or 'VALUE "
                     "CLASS' to go by index"};
    }
    return std::nullopt;
  }

  /// One index in two colours may be no more than a change of looks.
  [[nodiscard]] Names notices() const { return recolored_.empty() ? Names{} : Names{recolored_}; }

 private:
  struct Use {
    int index = 0;
    int palette_hash = 0;
    std::string file;
  };
  std::map<int, Use> uses_;
  std::map<int, std::pair<int, std::string>> colors_;
  std::string recolored_;
};

/// What the user should know of how the images are read.
inline Names image_notices(const std::vector<SampleFacts>& all, const ImageOptions& options) {
  Index turned = 0;
  Index unturned = 0;
  Index filled = 0;
  Index cut = 0;
  Index dim = 0;
  Index undeclared = 0;
  Index stored = 4;
  Index elsewhere = 0;
  Index fractions = 0;
  Index large = 0;
  for (const SampleFacts& facts : all) {
    if (facts.orientation != 1)
      ++(chosen_orientation(facts, options.exif) == 1 ? unturned : turned);
    filled += Index{options.channels == 4 && facts.pixels.stored_channels % 2 == 1 &&
                    facts.pixels.stored_channels < 4};
    dim += Index{facts.pixels.needs_depth && options.depth == Depth::eight_bits};
    cut +=
        Index{options.channels == 0 && options.bands.empty() && facts.pixels.stored_channels >= 4 &&
              facts.pixels.channels < facts.pixels.stored_channels};
    stored = facts.pixels.channels < facts.pixels.stored_channels
                 ? max_of(stored, facts.pixels.stored_channels)
                 : stored;
    elsewhere += Index{facts.mask_lies_elsewhere};
    fractions += Index{facts.pixels.type == PixelType::floats && !facts.pixels.needs_depth &&
                       !facts.bands.empty() && facts.bands[0].deviation() > 0};
    large += Index{!facts.bands.empty() && facts.bands[0].mean > 100};
    undeclared += Index{std::ranges::any_of(facts.bands, [](const BandStatistics& band) {
      return band.least == -9999 || band.least == -99999 || band.least == -32768;
    })};
  }
  Names notices;
  const auto note = [&](Index count, std::string_view rest) {
    if (count > 0) notices.push_back(text(counted(count, "image"), rest));
  };
  note(turned,
       " turned upright by an EXIF orientation; `exif = Exif::ignore` keeps them as stored");
  if (options.exif == Exif::automatic) {
    note(
        unturned,
        " not turned by their EXIF orientation, as only the stored size fits the mask; see `exif`");
  }
  note(filled, " with no fourth channel given an opaque one");
  note(cut, text(" read without alpha or a ", stored == 4 ? "fourth" : "last",
                 " band; `channels = ", stored, "` keeps it"));
  note(dim,
       " of over 8 bits nearly black, as 65535 is white; only a new segmentation run keeps their "
       "values");
  note(large > 0 ? fractions : 0,
       " with values from 0 to 1, among others in the hundreds or more; give all the same units");
  note(elsewhere, " whose mask is placed elsewhere on the map; they are paired pixel by pixel");
  note(undeclared,
       " with a lowest value of -9999, -99999 or -32768 that is not declared as no data; if it "
       "is none, pass it as `no_data`");
  return notices;
}

}  // namespace encoding::detail
