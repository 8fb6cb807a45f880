#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "encoding/data/labels/label_files.hpp"
#include "encoding/data/sources/labelme_file.hpp"
#include "encoding/data/sources/source.hpp"

namespace encoding::detail {

/// A split whose entries name LabelMe files, with those files read.
struct LabelMeSplit {
  Listing listing;
  std::vector<std::variant<LabelMeFile, Problem>> files;

  LabelMeSplit(Listing paired, const DataOptions& options) : listing(std::move(paired)) {
    using Result = std::variant<LabelMeFile, Problem>;
    const auto read = [&](Index i) -> Result {
      const std::string& path = listing.entries[i].labels;
      try {
        return path.empty() ? LabelMeFile{} : read_labelme_file(path);
      } catch (const InputError& error) {
        return bad_sample("bad annotation", path, error.what(), "mend or save it again");
      }
    };
    files = parallel_map<Result>(std::ssize(listing.entries), options, "reading annotations", read);
  }

  /// The listing, with masks that number the classes.
  Listing drawn(const Names& classes) && {
    Index empty_shapes = 0;
    std::vector<Entry> entries = std::exchange(listing.entries, {});
    for (std::size_t i = 0; i < files.size(); ++i) {
      if (auto* const file = std::get_if<LabelMeFile>(&files[i])) {
        empty_shapes += file->empty_shapes;
        add(std::move(entries[i]), std::move(*file), classes);
      } else {
        listing.problems.push_back(std::get<Problem>(files[i]));
      }
    }
    if (empty_shapes > 0) {
      listing.notices.push_back(text(listing.place, ": ", counted(empty_shapes, "shape"),
                                     " with no area, such as a point or a line, left undrawn"));
    }
    return std::move(listing);
  }

 private:
  void add(Entry entry, LabelMeFile file, const Names& classes) {
    std::vector<int> labels;
    for (const std::string& name : file.labels) {
      const auto found =
          is_background(name) ? background_class(classes) : find_class(classes, name);
      if (!found && name != "__ignore__") {
        listing.problems.push_back({"unknown class", entry.labels,
                                    text(entry.labels, ": the label '", name, "' is no class"),
                                    "correct the label, or add it to the class list"});
        return;
      }
      labels.push_back(found ? painted_code(*found, classes) : ignored);
    }
    if (!entry.labels.empty()) {
      entry.draw = [drawing = std::make_shared<const Drawing>(std::move(file.drawing)),
                    labels](Size image_size) {
        return paint(*drawing, labels, Overlap::last_wins, image_size);
      };
    }
    listing.entries.push_back(std::move(entry));
  }
};

/// Turns a source that pairs images with LabelMe files into one that draws them. Without a class
/// list, the classes are the background and then the labels of all splits in bytewise order.
inline DataSource labelme_source(DataSource paired, Names classes, const DataOptions& options,
                                 Names splits) {
  append(splits, {"train", "val", "test"});
  std::map<std::string, LabelMeSplit> parsed;
  std::set<std::string> labels;
  for (const std::string& split : std::set(splits.begin(), splits.end())) {
    std::optional<Listing> listing = paired.list(split);
    if (!listing) continue;
    for (const auto& result :
         parsed.try_emplace(split, std::move(*listing), options).first->second.files) {
      if (const auto* const file = std::get_if<LabelMeFile>(&result)) {
        labels.insert(file->labels.begin(), file->labels.end());
      }
    }
  }
  std::erase_if(labels,
                [](const auto& name) { return is_background(name) || name == "__ignore__"; });
  if (classes.empty()) classes.assign(labels.begin(), labels.end());
  classes = with_background(std::move(classes), options);

  std::map<std::string, Listing> listings;
  for (auto& [name, split] : parsed) listings[name] = std::move(split).drawn(classes);
  paired.info = plain_classes(classes);
  paired.reading = painted_reading(classes);
  paired.reading->values[ignored] = ignored;
  paired.list = [listings](const std::string& split) {
    return listings.contains(split) ? std::optional(listings.at(split)) : std::nullopt;
  };
  return paired;
}

}  // namespace encoding::detail
