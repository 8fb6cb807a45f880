#pragma once

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "encoding/data/classification/sources.hpp"
#include "encoding/data/parallel_map.hpp"
#include "encoding/data/sources/hold_out.hpp"

namespace encoding::detail {

/// The splits of a classification set, as they are on disk or held out of `train`.
class ClassSplits {
 public:
  /// `wanted` are the splits that will be opened.
  ClassSplits(const DataOptions& options, Names wanted)
      : dataset_(lower_case(options.dataset)),
        given_(data_root(options)),
        wanted_(std::move(wanted)) {
    require(has_folders() || dataset_ == "minc" || dataset_ == "cifar10", "`dataset` ",
            options.dataset, " is unknown; choose folder, imagenet, minc or cifar10");
    root_ = unpacked_root(
        given_,
        has_folders() ? "ILSVRC2012" : (dataset_ == "minc" ? "minc-2500" : "cifar-10-batches-bin"));
    hold_out_ = choose_hold_out(options, wanted_, [this] { return has_val_folder(); });
  }

  [[nodiscard]] ClassListing list(const std::string& split) const {
    if (split == "trainval" && has_folders() && find_under(root_, {split}).empty()) {
      ClassListing listing = on_disk("train");
      if (!has_val_folder()) return listing;
      ClassListing val = on_disk("val");
      append(listing.entries, std::move(val.entries));
      append(listing.problems, std::move(val.problems));
      return listing;
    }
    if (!hold_out_.divides(split)) return on_disk(split);
    require(!has_val_folder(), given_.string(), " has a val split; drop `val_fraction`");
    ClassListing listing = on_disk("train");
    const std::vector<bool> is_held = held_out(listing.entries);
    for (std::size_t i = 0; ClassEntry & entry : std::exchange(listing.entries, {})) {
      if (is_held[i++] == (split == "val")) listing.entries.push_back(std::move(entry));
    }
    if (split == "val" && std::ranges::count(wanted_, "train") > 0) {  // They are told for `train`.
      listing.problems.clear();
      listing.notices.clear();
    }
    return listing;
  }

  /// What all splits share: the record, the paths, and the notices on the whole set.
  [[nodiscard]] DatasetInfo info(const DataOptions& options) const {
    DatasetInfo info{.notices = hold_out_.notices, .benchmark = dataset_ != "folder"};
    info.record = {.rules = label_rules(options),
                   .val_fraction = hold_out_.to_record(options, info.benchmark || has_val_folder()),
                   .exif = options.image.exif};
    const std::vector<std::filesystem::directory_entry> entries = folder_entries(root_);
    const std::set<std::filesystem::path> splits = split_folders();
    const bool has_splits = std::ranges::any_of(
        entries, [&](const auto& entry) { return splits.contains(entry.path()); });
    Names left_out;
    for (const auto& entry : entries) {
      const std::filesystem::path& path = entry.path();
      const bool has_images = has_file(path, has_image_extension);
      if (has_images || path.filename() == "labels" || path.extension() == ".bin")
        info.paths.push_back(path);
      if (has_images && has_folders() && has_splits && !splits.contains(path))
        left_out.push_back(path);
    }
    if (left_out.empty()) return info;
    info.notices.push_back(text("left out the images in ", listed(left_out, 3),
                                ", which is no split of train, val and test; move them into one, "
                                "or name theirs with `train_split` or `split`"));
    return info;
  }

 private:
  [[nodiscard]] bool has_folders() const { return dataset_ == "folder" || dataset_ == "imagenet"; }
  [[nodiscard]] bool has_val_folder() const {
    return has_folders() && !find_under(root_, split_names("val")).empty();
  }
  /// Where the usual splits and the wanted ones are; an absent one has the empty path.
  [[nodiscard]] std::set<std::filesystem::path> split_folders() const {
    Names names{"train", "val", "test"};
    append(names, wanted_);
    std::set<std::filesystem::path> folders;
    for (const std::string& name : names) folders.insert(find_under(root_, split_names(name)));
    return folders;
  }

  [[nodiscard]] ClassListing on_disk(const std::string& split) const {
    if (has_folders()) return list_folder_split(given_, split);
    return dataset_ == "minc" ? list_minc_split(given_, split) : list_cifar_split(given_, split);
  }

  /// Version 1 of the rules holds a part of each class out. Later, the names alone decide, except
  /// that each class keeps a photograph for training.
  [[nodiscard]] std::vector<bool> held_out(const std::vector<ClassEntry>& entries) const {
    std::map<std::string, std::vector<std::size_t>> classes;
    Names names;
    for (const ClassEntry& entry : entries) {
      classes[entry.class_name].push_back(names.size());
      const std::filesystem::path file = entry.file;
      const bool is_whole = hold_out_.rules == 1 || entry.record >= 0;
      names.push_back(is_whole ? file.filename().string() : composed(file.stem().string()));
    }
    std::vector<bool> is_held(entries.size());
    std::vector<std::size_t> nearest;  // What each class holds out if it must hold something out.
    for (const auto& [name, members] : classes) {
      Names own_names;
      for (const std::size_t i : members) own_names.push_back(names[i]);
      const std::vector<bool> own = hold_out_.select(own_names);
      for (std::size_t i = 0; i < members.size(); ++i) {
        if (!own[i]) continue;
        nearest.push_back(members[i]);
        is_held[members[i]] =
            hold_out_.rules == 1 || HoldOut::place_of(own_names[i]) < hold_out_.fraction;
      }
    }
    if (nearest.empty() || std::ranges::count(is_held, true) > 0) return is_held;
    const auto place = [&](std::size_t i) { return HoldOut::place_of(names[i]); };
    const double lowest = place(std::ranges::min(nearest, {}, place));
    for (const std::size_t i : nearest) is_held[i] = place(i) == lowest;
    return is_held;
  }

  std::string dataset_;
  std::filesystem::path given_;
  std::filesystem::path root_;  ///< `given_`, or the folder in it that an archive unpacked into.
  Names wanted_;
  HoldOut hold_out_;
};

}  // namespace encoding::detail
