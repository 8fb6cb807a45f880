#pragma once

// Where a YOLO export keeps each split's images and their label files.

#include <algorithm>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "encoding/data/sources/folder_layout.hpp"
#include "encoding/data/sources/yolo_files.hpp"

namespace encoding::detail {

inline bool is_yolo_label_file(const std::filesystem::path& path) {
  return lower_case(path.extension().string()) == ".txt" && path.filename() != "classes.txt";
}

/// Whether one of a folder's first label files holds polygons, and no boxes.
inline bool holds_yolo_polygons(const std::filesystem::path& folder) {
  auto files = find_files(folder, is_yolo_label_file);
  files.resize(min_of<std::size_t>(files.size(), 20));
  return std::ranges::any_of(files, [](const auto& file) {
    try {
      return !parse_yolo_labels(read_lines(file), max_classes, {1, 1}).regions.empty();
    } catch (const InputError&) {
      return false;
    }
  });
}

class YoloLayout {
 public:
  YoloLayout(const DataOptions& options, YoloDescription description)
      : root_(options.root),
        mask_dir_(relative_to_root(root_, options.mask_dir)),
        folders_(options),
        description_(std::move(description)) {
    if (!options.image_dir.empty()) description_.places.clear();
  }

  /// Whether data.yaml gives train's images for val too, as it must if a set has no val.
  [[nodiscard]] bool validates_on_train() const {
    return !places("val").empty() && places("val") == places("train");
  }

  /// A split's images, each with the path of its label file, which need not exist.
  [[nodiscard]] std::optional<Listing> list(const std::string& split) const {
    if (split == "val" && validates_on_train()) return std::nullopt;
    const std::vector<std::filesystem::path> described = places(split);
    const std::optional<PairedFolders> named = folders_.locate(split);
    if (described.empty() && !named) return std::nullopt;
    Listing listing = described.empty() ? pair_files({named->images, "", named->list})
                                        : Listing{described.front()};
    for (const std::filesystem::path& place : described) {
      Listing part = is_folder(place) ? pair_files({place}) : listed_images(place);
      append(listing.entries, std::move(part.entries));
      append(listing.problems, std::move(part.problems));
    }
    make_names_unique(listing.entries);
    // With `mask_dir`, or where the images' folder has another name, the folder layout knows
    // better.
    const bool goes_by_name = named && is_folder(named->masks) && named->masks != named->images &&
                              (!mask_dir_.empty() || labels_beside(named->images) == named->images);
    std::map<std::filesystem::path, FilesByName> by_folder;
    for (Entry& entry : listing.entries) {
      const std::filesystem::path image = entry.image;
      const std::filesystem::path inner =
          goes_by_name ? image.parent_path().lexically_relative(named->images) : "..";
      const bool is_inside = !inner.empty() && *inner.begin() != "..";
      const std::filesystem::path folder = !is_inside     ? labels_beside(image.parent_path())
                                           : inner == "." ? named->masks
                                                          : named->masks / inner;
      const auto [known, fresh] = by_folder.try_emplace(folder);
      if (fresh) known->second = files_by_name(folder, ".txt");
      const auto found = known->second.find(composed(image.stem().string()));
      entry.labels = found != known->second.end() ? found->second[0]
                                                  : (folder / image.stem()).string() + ".txt";
    }
    return listing;
  }

  /// The label files in the usual places, in a split or not.
  [[nodiscard]] std::set<std::string> label_files() const {
    std::set<std::string> files;
    std::vector<std::filesystem::path> parents{root_};
    for (const auto& entry : folder_entries(root_)) parents.push_back(entry.path());
    for (const std::filesystem::path& parent : parents) {
      for (const auto& file : find_files(find_under(parent, {"labels"}), is_yolo_label_file))
        files.insert(file);
    }
    return files;
  }

 private:
  /// The folders and lists that data.yaml gives for a split, and that exist.
  [[nodiscard]] std::vector<std::filesystem::path> places(const std::string& split) const {
    std::vector<std::filesystem::path> found;
    const auto given = description_.places.find(split);
    for (const std::string& place : given == description_.places.end() ? Names() : given->second) {
      if (auto path = find_place(place); !path.empty()) found.push_back(std::move(path));
    }
    return found;
  }

  /// The file's paths are often another machine's, and Roboflow's start with a needless "..". So
  /// the longest end of the path that exists under the root counts, and only then the path itself.
  [[nodiscard]] std::filesystem::path find_place(const std::string& place) const {
    if (place.empty()) return {};
    const std::filesystem::path whole =
        (std::filesystem::path(description_.base) / place).lexically_normal();
    const std::filesystem::path own = place;
    const std::string named = split_in((own.parent_path().filename() / own.filename()).native());
    std::string rest = whole.relative_path();
    if (rest.ends_with('/')) rest.pop_back();
    for (; !rest.empty(); rest.erase(0, min_of(rest.find('/'), rest.size() - 1) + 1)) {
      // The end "images" of valid/images is not that split.
      if (rest.starts_with("..") || (!named.empty() && split_in(rest) != named)) continue;
      if (auto path = rest == "." ? root_ : find_under(root_, {rest}); !path.empty()) return path;
    }
    return whole.is_absolute() && (is_folder(whole) || is_file(whole)) ? whole : "";
  }

  /// The images of a list of paths.
  [[nodiscard]] Listing listed_images(const std::filesystem::path& list) const {
    Listing listing{list};
    CocoImageFinder find_image({list.parent_path().string(), root_.string()});
    std::set<std::string> seen;
    for (const TextLine& line : read_list(list)) {
      const std::size_t start = line.text.starts_with("./") ? 2 : line.text.find_first_not_of('/');
      std::string image = find_image(line.text.substr(min_of(start, line.text.size())));
      if (image.empty()) image = find_image(line.text);
      if (image.empty()) {
        listing.problems.push_back(bad_sample("missing image", list,
                                              text(list.string(), ", line ", line.number, ": '",
                                                   line.text, "' is not under ", root_.string()),
                                              "add the image, or correct or remove the line"));
      } else if (seen.insert(image).second) {
        listing.entries.push_back({composed(std::filesystem::path(image).stem().string()), image});
      }
    }
    return listing;
  }

  /// Images of one name from several folders get their folders into their names.
  void make_names_unique(std::vector<Entry>& entries) const {
    std::map<std::string, Index> uses;
    for (const Entry& entry : entries) ++uses[entry.name];
    for (Entry& entry : entries) {
      if (uses[entry.name] == 1) continue;
      std::filesystem::path path = std::filesystem::path(entry.image).lexically_relative(root_);
      if (path.empty() || *path.begin() == "..")
        path = std::filesystem::path(entry.image).relative_path();
      entry.name = composed(path.replace_extension().string());
    }
  }

  /// Ultralytics' rule: "labels" in place of the last "images" in the path, or else the same
  /// folder.
  [[nodiscard]] static std::filesystem::path labels_beside(const std::filesystem::path& images) {
    std::filesystem::path tail;
    for (std::filesystem::path head = images; head.has_filename(); head = head.parent_path()) {
      if (lower_case(head.filename().string()) == "images") {
        const auto parent = head.has_parent_path() ? head.parent_path() : ".";
        const auto labels = find_under(parent, {"labels"});
        if (labels.empty()) break;
        return tail.empty() ? labels : labels / tail;
      }
      tail = tail.empty() ? head.filename() : head.filename() / tail;
    }
    return images;
  }

  std::filesystem::path root_;
  std::filesystem::path mask_dir_;
  FolderLayout folders_;
  YoloDescription description_;
};

}  // namespace encoding::detail
