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
  bool with_outlines;

  LabelMeSplit(Listing paired, const DataOptions& options)
      : listing(std::move(paired)), with_outlines(drawing_rules(options) > 2) {
    using Result = std::variant<LabelMeFile, Problem>;
    const auto read = [&](Index i) -> Result {
      const std::string& path = listing.entries[i].labels;
      try {
        LabelMeFile file = path.empty() ? LabelMeFile{} : read_labelme_file(path);
        if (!with_outlines)
          std::erase_if(file.shapes, [](const LabelMeShape& shape) { return !shape.has_area(); });
        return file;
      } catch (const InputError& error) {
        return bad_sample("bad annotation", path, error.what(), "mend or save it again");
      }
    };
    files = parallel_map<Result>(std::ssize(listing.entries), options, "reading annotations", read);
  }

  /// The listing, with masks that number the classes.
  Listing drawn(const ClassIndex& classes) && {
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
                                     " with too few points, left undrawn"));
    }
    if (!with_outlines) {
      listing.notices.push_back(text(listing.place,
                                     ": as in the weights' training, shapes are drawn without "
                                     "their outlines, and lines and points not at all"));
    }
    return std::move(listing);
  }

 private:
  void add(Entry entry, LabelMeFile file, const ClassIndex& classes) {
    std::vector<std::uint16_t> labels;
    for (const LabelMeShape& shape : file.shapes) {
      const std::string& name = shape.label;
      const auto found = is_background(name) ? classes.background() : classes.find(name);
      if (!found && name != "__ignore__") {
        listing.problems.push_back({"unknown class", entry.labels,
                                    text(entry.labels, ": the label '", name, "' is no class"),
                                    "correct the label, or add it to the class list"});
        return;
      }
      labels.push_back(found ? static_cast<std::uint16_t>(painted_code(*found, classes)) : ignored);
    }
    if (!entry.labels.empty()) {
      entry.draw = [shapes = std::make_shared<const LabelMeFile>(std::move(file)), labels,
                    outlined = with_outlines](Size image_size) {
        return draw_shapes(*shapes, labels, image_size, outlined);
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
        for (const LabelMeShape& shape : file->shapes) labels.insert(shape.label);
      }
    }
  }
  std::erase_if(labels,
                [](const auto& name) { return is_background(name) || name == "__ignore__"; });
  if (classes.empty()) classes.assign(labels.begin(), labels.end());
  classes = with_background(std::move(classes), options);

  std::map<std::string, Listing> listings;
  for (auto& [name, split] : parsed) listings[name] = std::move(split).drawn(ClassIndex(classes));
  paired.info = plain_classes(classes);
  paired.reading = painted_reading(classes);
  paired.reading->values[ignored] = ignored;
  paired.list = [listings](const std::string& split) {
    return listings.contains(split) ? std::optional(listings.at(split)) : std::nullopt;
  };
  return paired;
}

}  // namespace encoding::detail
