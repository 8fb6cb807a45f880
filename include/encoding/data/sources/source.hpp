#pragma once

#include <filesystem>
#include <functional>
#include <initializer_list>
#include <memory>
#include <numeric>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "encoding/data/labels/label_reading.hpp"
#include "encoding/data/labels/recorded.hpp"
#include "encoding/data/options.hpp"
#include "encoding/data/parallel_map.hpp"
#include "encoding/data/problem.hpp"
#include "encoding/data/sources/folders.hpp"
#include "encoding/io/distinct_palette.hpp"
#include "encoding/io/mask_file.hpp"

// What every layout on disk is reduced to. Checking and loading know nothing else of it.
namespace encoding::detail {

/// Where one sample is.
struct Entry {
  std::string name;
  std::string image;
  std::string labels{};  ///< Its mask or annotation file; empty if it has none.
  /// Makes the mask, where annotations describe it. They may leave its size to the image.
  std::function<Mask(Size image_size)> draw{};

  /// The set's value for each of the mask's, where a list beside it has the classes in another
  /// order.
  std::shared_ptr<const std::vector<int>> renumbering{};
  bool is_thresholded = false;  ///< Only the brightness of its mask's labels counts.
  FilePart part{};              ///< The window of both files, where a large scene is many samples.

  [[nodiscard]] StoredMask read_labels(Size image_size) const {
    return relabelled(draw ? numbered_mask(draw(image_size)) : read_stored_mask(labels, part));
  }

  /// The file's mask, or a part of it, with the labels that the set's reading expects.
  [[nodiscard]] StoredMask relabelled(StoredMask mask) const {
    if (is_thresholded) return in_greys(std::move(mask));
    if (!renumbering) return mask;
    for (StoredLabel& label : mask.legend) {
      if (label.value >= 0 && label.value < std::ssize(*renumbering))
        label.value = (*renumbering)[label.value];
    }
    mask.palette_hash = 0;  // Its colours go by its own numbers, and so differ from other masks'.
    return mask;
  }
};

/// The samples of a split, and what was found amiss in listing them.
struct Listing {
  std::string place;  ///< For messages.
  std::vector<Entry> entries{};
  std::vector<Problem> problems{};
  std::vector<std::string> notices{};
};

struct DataSource {
  std::filesystem::path root;
  std::string layout{};  ///< What is expected under the root, for messages.
  DatasetInfo info{};
  /// Set where the format fixes how labels are read.
  std::optional<LabelReading> reading{};
  /// A file that gives the classes' colours in the masks, if there is one.
  std::filesystem::path color_list{};
  /// Lists a split's samples; gives none if there is no such split.
  std::function<std::optional<Listing>(const std::string& split)> list{};
  std::string layout_name{};  ///< Which layout it has, for the check's report.
  /// Of own data: the labelled images and annotation files under the root, in a split or not.
  std::function<std::set<std::string>()> labelled_files{};
  /// A public set in its published layout, even if it is read with other classes.
  bool is_public = false;
  /// If the set has no class list and two classes were assumed: the fix for masks that hold more.
  std::string fix_for_more_classes{};
};

/// Adds a notice for each of the flags that was given, as the layout has no use for them.
inline void note_idle_flags(DataSource& source,
                            std::initializer_list<std::pair<const char*, bool>> flags) {
  for (const auto& [flag, given] : flags) {
    if (!given) continue;
    source.info.notices.push_back(
        text(flag, " has no effect: the layout (", source.layout_name, ") has its own names"));
  }
}

/// Annotations are painted on 0. Where a list has the background elsewhere, it trades numbers with
/// the first class in painted masks, and `painted_reading` trades them back.
inline int painted_code(Index position, const ClassIndex& classes) {
  const Index background = classes.background().value_or(0);
  return static_cast<int>(position == background ? 0 : (position == 0 ? background : position));
}
inline LabelReading painted_reading(const std::vector<std::string>& classes) {
  LabelReading reading = LabelReading::counting_from(0, std::ssize(classes));
  std::swap(reading.values[0], reading.values[painted_code(0, ClassIndex(classes))]);
  return reading;
}

/// The classes of a list for annotations, which leave a background whether or not it is listed.
inline std::vector<std::string> with_background(std::vector<std::string> names,
                                                const DataOptions& options) {
  const std::optional<Index> named = background_class(names);
  if (label_rules(options) == 1 ? named != 0 : !named) names.insert(names.begin(), "background");
  return names;
}

/// Classes whose predictions are written as they are.
inline DatasetInfo plain_classes(std::vector<std::string> names) {
  require(std::ssize(names) <= max_classes, "there are ", names.size(),
          " classes, over the limit of ", max_classes);
  DatasetInfo info{.prediction_ids = std::vector<std::uint16_t>(names.size()),
                   .palette = distinct_palette(max_of<Index>(256, std::ssize(names)))};
  std::iota(info.prediction_ids.begin(), info.prediction_ids.end(), 0);
  info.class_names = std::move(names);
  return info;
}

}  // namespace encoding::detail
