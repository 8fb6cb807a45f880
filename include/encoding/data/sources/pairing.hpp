#pragma once

#include <algorithm>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "encoding/data/labels/label_files.hpp"
#include "encoding/data/sources/source.hpp"
#include "encoding/data/sources/split_paths.hpp"
#include "encoding/io/output_ledger.hpp"

// Pairing images with their masks, by name and never by position.
namespace encoding::detail {

struct PairedFolders {
  std::filesystem::path images;
  std::filesystem::path masks{};  ///< Empty for an unlabelled split.
  std::filesystem::path list{};   ///< If not empty, only the names in this file are wanted.
  /// What follows the shared name. Without an extension, any image's may follow. Commas part
  /// several endings.
  std::string image_suffix{};
  std::string mask_suffix{};
  Names passed_over{};  ///< Other folders that could have been the masks.
};

using FilesByName = std::map<std::string, std::vector<std::string>>;

/// The name less the suffix and extension, if it has them.
inline std::optional<std::string> without_suffix(std::string name, std::string_view suffix) {
  if (suffix.find(',') != std::string_view::npos) {
    std::optional<std::string> shortest;
    for (const std::string_view ending : split(suffix, ",")) {
      auto rest = without_suffix(name, ending);
      if (rest && (!shortest || rest->size() < shortest->size())) shortest = std::move(rest);
    }
    return shortest;
  }
  if (suffix.find('.') == std::string_view::npos) {
    if (!has_image_extension(name)) return std::nullopt;
    name.resize(name.rfind('.'));
  }
  if (!lower_case(name).ends_with(lower_case(suffix))) return std::nullopt;
  name.resize(name.size() - suffix.size());
  return name;
}

/// The name of a file that is not there yet, with the first of the suffix's endings.
inline std::string with_suffix(const std::string& name, std::string_view suffix,
                               std::string_view extension) {
  const std::string_view ending = suffix.substr(0, suffix.find(','));
  return text(name, ending, ending.find('.') == std::string_view::npos ? extension : "");
}

inline FilesByName files_by_name(const std::filesystem::path& folder, std::string_view suffix,
                                 std::string_view not_suffix = "") {
  FilesByName files;
  for (const auto& path : find_files(folder, [](const auto& /*path*/) { return true; })) {
    const std::string relative = composed(path.native().substr((folder / "").native().size()));
    if (!not_suffix.empty() && without_suffix(relative, not_suffix)) continue;
    if (const auto name = without_suffix(relative, suffix)) files[*name].push_back(path);
  }
  return files;
}

/// Drops the files of a folder that lies within theirs, as masks may among the images.
inline void drop_files_under(FilesByName& files, const std::filesystem::path& own,
                             const std::filesystem::path& inner) {
  const std::string start = (inner / "").native();
  const std::string own_start = (own / "").native();
  if (inner.empty() || start == own_start || !start.starts_with(own_start)) return;
  std::erase_if(files, [&](const auto& named) { return named.second[0].starts_with(start); });
}

/// What all names of a folder may have around the part that they share with another's.
struct Affixes {
  std::string before;
  std::string after;

  [[nodiscard]] bool fit(std::string_view name) const {
    return name.size() > before.size() + after.size() && name.starts_with(before) &&
           name.ends_with(after);
  }
  [[nodiscard]] std::string core(const std::string& name) const {
    return name.substr(before.size(), name.size() - before.size() - after.size());
  }
  [[nodiscard]] bool speak_of_labels() const {
    const std::string both = lower_case(before + after);
    for (const std::string_view word : split(both, "_-. /")) {
      for (const char* start : {"mask", "label", "gt", "seg", "ann"}) {
        if (word.starts_with(start)) return true;
      }
    }
    return false;
  }
};

/// No affix, and then each ending and beginning, such as _mask and mask_, that all names have.
inline std::vector<Affixes> common_affixes(const FilesByName& files) {
  std::vector<Affixes> all(1);
  const std::string first = files.empty() ? "" : files.begin()->first;
  for (std::size_t at = 0; (at = first.find_first_of("_-. ", at + 1)) != std::string::npos;) {
    for (Affixes affixes : {Affixes{"", first.substr(at)}, Affixes{first.substr(0, at + 1), ""}}) {
      if (std::ranges::all_of(files, [&](const auto& file) { return affixes.fit(file.first); })) {
        all.push_back(std::move(affixes));
      }
    }
  }
  return all;
}

/// The affixes of the images and of the masks with which most of them meet. Only an affix that
/// speaks of labels may take another's place, unless that other names the split: img_1 meets mask_1
/// and 1_training meets 1_manual, but left_1 never meets right_1.
inline std::pair<Affixes, Affixes> best_affixes(const FilesByName& images,
                                                const FilesByName& masks) {
  std::pair<Affixes, Affixes> best;
  std::size_t most = 0;
  const std::vector<Affixes> of_masks = common_affixes(masks);
  for (const Affixes& image : common_affixes(images)) {
    for (const Affixes& mask : of_masks) {
      if (most == min_of(images.size(), masks.size())) return best;
      const bool only_ending = image.before.empty() && image.after.empty() && mask.before.empty();
      const bool names_split = !split_in(image.before + image.after).empty() &&
                               split_in(mask.before + mask.after).empty();
      if (!only_ending && !names_split && !mask.speak_of_labels()) continue;
      const std::size_t pairs = std::ranges::count_if(masks, [&](const auto& file) {
        return images.contains(image.before + mask.core(file.first) + image.after);
      });
      if (pairs > most) best = {image, mask};
      most = max_of(most, pairs);
    }
  }
  return best;
}

/// The same for two folders. Where the masks' suffix is given, only the images may have a further
/// ending, and only if no name meets without it.
inline std::pair<Affixes, Affixes> pairing_affixes(const PairedFolders& folders,
                                                   const FilesByName& images,
                                                   const FilesByName& masks) {
  if (folders.mask_suffix.empty()) return best_affixes(images, masks);
  for (const Affixes& image : common_affixes(images)) {
    const auto meets = [&](const auto& mask) { return images.contains(mask.first + image.after); };
    if (image.before.empty() && std::ranges::any_of(masks, meets)) return {image, {}};
  }
  return {};
}

class Pairing {
 public:
  explicit Pairing(PairedFolders folders) : folders_(std::move(folders)) {
    const bool mixed = folders_.images == folders_.masks;
    images_ =
        files_by_name(folders_.images, folders_.image_suffix, mixed ? folders_.mask_suffix : "");
    masks_ = files_by_name(folders_.masks, folders_.mask_suffix);
    drop_files_under(images_, folders_.images, folders_.masks);
    drop_files_under(masks_, folders_.masks, folders_.images);
    std::tie(of_images_, of_masks_) = pairing_affixes(folders_, images_, masks_);
    for (auto& [name, files] : std::exchange(masks_, {})) {
      masks_[of_images_.before + of_masks_.core(name) + of_images_.after] = std::move(files);
    }
  }

  Listing list() && {
    listing_.place = folders_.list.empty() ? folders_.images : folders_.list;
    if (!folders_.passed_over.empty()) {
      listing_.notices.push_back(text("the masks are ", folders_.masks.string(), ", and not ",
                                      listed(folders_.passed_over),
                                      "; `mask_dir` chooses another"));
    }
    if (folders_.list.empty()) {
      add_all();
    } else {
      parse_lines(folders_.list, [this](const auto& lines) { add_listed(lines); });
    }
    return std::move(listing_);
  }

 private:
  void add_all() {
    for (const auto& [name, files] : images_) {
      if (masks_.contains(name) || !is_own_output(files[0])) add(name, "");
    }
    std::ranges::sort(listing_.entries, {}, &Entry::image);
    Names unused;
    for (const auto& [name, files] : masks_) {
      if (!images_.contains(name)) unused.push_back(files[0]);
    }
    if (unused.empty()) return;
    listing_.notices.push_back(text("passed over ", counted(std::ssize(unused), "mask"),
                                    " with no image: ", listed(unused, 2)));
  }

  /// Whether a file is a prediction or a drawing that a command wrote into a folder among the
  /// images.
  [[nodiscard]] bool is_own_output(const std::filesystem::path& file) const {
    const std::filesystem::path folder = file.parent_path();
    return folder / "" != folders_.images / "" && is_file(folder / OutputLedger::file_name) &&
           (ledger_.lists("predictions", file) || ledger_.lists("drawings", file));
  }

  /// People list bare names, file names and paths, with either slash.
  [[nodiscard]] std::optional<std::string> listed_name(std::string_view line) const {
    std::string name(unquoted(line));
    std::ranges::replace(name, '\\', '/');
    if (images_.contains(name)) return name;
    for (std::size_t start = 0; start < name.size();
         start = min_of(name.find('/', start), name.size()) + 1) {
      const std::string tail = name.substr(start);
      std::string stem = without_suffix(tail, folders_.image_suffix).value_or(tail);
      // A folder is dropped only if it leads to the images: a/1 must not stand in for b/1.
      const std::string head = '/' + name.substr(0, start);
      const bool leads_here = start == 0 || head == "/./" ||
                              head.ends_with('/' + folders_.images.filename().string() + '/');
      if (leads_here && images_.contains(stem)) return stem;
    }
    return std::nullopt;
  }

  /// Some lists give an image and then its mask, which must be the one of its name.
  [[nodiscard]] std::optional<std::string> listed_pair(std::string line) const {
    std::ranges::replace(line, '\\', '/');
    for (std::size_t at = 0; (at = line.find_first_of(" \t,;", at + 1)) != std::string::npos;) {
      auto name = listed_name(trimmed(std::string_view(line).substr(0, at)));
      if (!name) continue;
      const auto masks = masks_.find(*name);
      if (masks == masks_.end()) return name;
      const std::filesystem::path given = unquoted(trimmed(std::string_view(line).substr(at + 1)));
      const std::filesystem::path found = composed(masks->second[0]);
      if (given.empty() || given.filename() == found.filename()) return name;
    }
    return std::nullopt;
  }

  void add_listed(const std::vector<TextLine>& lines) {
    std::set<std::string> seen;
    Index repeats = 0;
    for (const TextLine& line : lines) {
      const std::string origin = text(folders_.list.string(), ", line ", line.number, ": ");
      auto name = listed_name(line.text);
      if (!name) name = listed_pair(line.text);
      if (!name) {
        listing_.problems.push_back(
            bad_sample("missing image", folders_.list,
                       text(origin, "'", line.text, "' has no image in ", folders_.images.string()),
                       "add the image, or correct or remove the line"));
      } else if (seen.insert(*name).second) {
        add(*name, origin);
      } else {
        ++repeats;
      }
    }
    if (repeats == 0) return;
    listing_.notices.push_back(
        text("passed over ", counted(repeats, "repeated line"), " in ", folders_.list.string()));
  }

  void add(const std::string& name, const std::string& origin) {
    const Names& images = images_.at(name);
    const auto masks = masks_.find(name);
    if (masks == masks_.end() && !folders_.masks.empty()) {
      const std::string sought =
          folders_.masks / with_suffix(of_masks_.before + of_images_.core(name) + of_masks_.after,
                                       folders_.mask_suffix, ".png");
      listing_.problems.push_back(
          bad_sample("missing mask", images[0],
                     text(origin, images[0], " has no mask; sought ", sought), "add the mask"));
      return;
    }
    const Names labels = masks == masks_.end() ? Names{""} : masks->second;
    if (images.size() == 1 && labels.size() == 1) {
      listing_.entries.push_back({name, images[0], labels[0]});
      return;
    }
    const Names& twins = images.size() > 1 ? images : labels;
    listing_.problems.push_back({"two files of one name", twins[0],
                                 text(origin, listed(twins, 8, " and "), " are one sample"),
                                 "remove or rename all but one"});
  }

  PairedFolders folders_;
  FilesByName images_;
  FilesByName masks_;  ///< By the names of their images.
  Affixes of_images_;
  Affixes of_masks_;
  Listing listing_;
  mutable OutputLedger ledger_;
};

inline Listing pair_files(PairedFolders folders) { return Pairing(std::move(folders)).list(); }

}  // namespace encoding::detail
