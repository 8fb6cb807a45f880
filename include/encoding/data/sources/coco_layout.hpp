#pragma once

#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "encoding/data/sources/source.hpp"
#include "encoding/data/sources/split_paths.hpp"

// Where the exports in COCO's format keep their annotations and their images.
namespace encoding::detail {

inline constexpr std::string_view coco_layout =
    "annotations/instances_{train,val}2017.json and {train,val}2017/, or an export of CVAT "
    "(annotations/instances_*.json), Roboflow ({train,valid}/_annotations.coco.json) or Label "
    "Studio (result.json)";

/// Whether a JSON file has one of these keys near its start.
inline bool starts_with_keys(const std::filesystem::path& path, const Names& keys) {
  std::string start(4096, '\0');
  start.resize(std::fread(start.data(), 1, start.size(), open_input(path).get()));
  std::string content = decode_text(start);
  std::erase(content, ' ');
  return std::ranges::any_of(
      keys, [&](const auto& key) { return content.find('"' + key + "\":") != std::string::npos; });
}

/// Whether a name such as coco_train.json has one of the split's names as a word.
inline bool names_split(const std::filesystem::path& path, const std::string& split_name) {
  const std::string stem = lower_case(path.stem().string());
  return std::ranges::any_of(split(stem, "_-. 0123456789"), [&](std::string_view word) {
    return std::ranges::count(split_names(split_name), word) > 0;
  });
}

/// Label Studio lists the categories of a YOLO export in notes.json.
inline bool is_coco_file(const std::filesystem::path& path) {
  return lower_case(path.extension().string()) == ".json" && path.filename() != "notes.json" &&
         is_file(path) &&
         starts_with_keys(path, {"images", "annotations", "categories", "licenses"});
}

/// The annotation files in the root and in its folders. A folder of many JSON files is LabelMe's.
inline std::set<std::string> coco_files_under(const std::filesystem::path& root) {
  constexpr std::size_t most_in_a_folder = 64;
  std::set<std::string> found;
  std::vector<std::filesystem::path> folders{root};
  for (const auto& entry : folder_entries(root)) folders.push_back(entry.path());
  for (const std::filesystem::path& folder : folders) {
    if (::access(folder.c_str(), R_OK | X_OK) != 0) continue;
    const std::vector<std::filesystem::path> files = files_ending_in(folder, ".json");
    if (files.size() > most_in_a_folder) continue;
    for (const std::filesystem::path& file : files) {
      if (::access(file.c_str(), R_OK) == 0 && is_coco_file(file)) found.insert(file);
    }
  }
  return found;
}

/// An annotation file of any name: the only one that names the split or, for `train`, none.
inline std::filesystem::path find_freely_named_file(const std::filesystem::path& root,
                                                    const std::string& split) {
  Names named;
  Names unnamed;
  for (const auto& folder : {root, find_under(root, {"annotations"})}) {
    for (const auto& entry : folder_entries(folder)) {
      const std::filesystem::path& path = entry.path();
      if (!is_coco_file(path)) continue;
      if (names_split(path, split)) named.push_back(path);
      if (!names_split(path, "val") && !names_split(path, "test")) unnamed.push_back(path);
    }
  }
  const Names& found = named.empty() && split == "train" ? unnamed : named;
  return found.size() == 1 ? found[0] : "";
}

/// A split's annotation file, or an empty path. An export with no split counts as `train`.
inline std::filesystem::path find_coco_file(const std::filesystem::path& root,
                                            const std::string& split) {
  Names names = for_split(
      {"annotations/instances_*2017.json", "annotations/instances_*2014.json",
       "annotations/instances_*.json", "annotations/*.json", "annotations/image_info_*2017.json",
       "*/_annotations.coco.json", "*/annotations.json", "*/result.json", "*/labels.json",
       "instances_*.json", "*.json"},
      split);
  if (split == "train") {
    append(names, {"annotations/instances_default.json", "annotations/instances.json",
                   "_annotations.coco.json", "annotations.json", "result.json"});
  }
  const auto path = find_under(root, names);
  return path.empty() ? find_freely_named_file(root, split) : path;
}

inline bool has_coco_files(const std::filesystem::path& root, const Names& splits) {
  return std::ranges::any_of(Names{splits.front(), "train", "val"}, [&](const std::string& split) {
    return !find_coco_file(root, split).empty();
  });
}

/// Where a split's images may be, the likeliest first.
inline Names coco_image_folders(const std::filesystem::path& root, const DataOptions& options,
                                const std::string& split, const std::filesystem::path& json) {
  if (!options.image_dir.empty()) {
    const std::filesystem::path given = relative_to_root(root, options.image_dir);
    Names folders;
    const auto add = [&](const std::filesystem::path& folder) {
      if (!folder.empty()) folders.push_back(folder);
    };
    if (label_rules(options) > 2) add(find_under(root, spelled_for(given.native(), split)));
    add(given == "." ? root : root / given);
    add(find_under(root / given, split_names(split)));
    add(given_folder(find_under(root, split_names(split)), given));
    return folders;
  }
  const std::string year = json.stem().string().ends_with("2014") ? "2014" : "2017";
  Names names = for_split(
      {"*" + year, "images/*" + year, "*/images", "*/data", "images/*", "*_images", "*"}, split);
  append(names, {"images/default", "images", "JPEGImages", "data"});
  Names folders;
  for (const std::string& name : names) {
    if (const auto folder = find_under(root, {name}); !folder.empty()) folders.push_back(folder);
  }
  if (folders.empty() && json.stem().string().ends_with(year)) folders.push_back(root / names[0]);
  append(folders, {root.string(), json.parent_path().string()});
  return folders;
}

/// With %20 and its like turned back into bytes.
inline std::string percent_decoded(std::string_view url) {
  std::string name;
  for (std::size_t i = 0; i < url.size(); ++i) {
    auto byte = static_cast<std::uint8_t>(url[i]);
    if (std::uint8_t coded = 0; byte == '%' && i + 2 < url.size()) {
      const char* const end = url.data() + i + 3;
      if (std::from_chars(end - 2, end, coded, 16).ptr == end) {
        byte = coded;
        i += 2;
      }
    }
    name += static_cast<char>(byte);
  }
  return name;
}

/// Finds the file that a `file_name` means. Exports may keep the folders or the address that an
/// image had where it was labelled, and macOS spells accents in its own way.
class CocoImageFinder {
 public:
  explicit CocoImageFinder(Names folders) : folders_(std::move(folders)) {}

  /// The file that an image's name means; empty if there is none. Leading folders of the name are
  /// dropped one by one until a file is found.
  std::string operator()(std::string name) {
    std::ranges::replace(name, '\\', '/');
    if (name.starts_with('/') && is_file(name)) return name;
    for (const std::string& spelling : {name, percent_decoded(name)}) {
      for (std::size_t start = 0; start < spelling.size();
           start = min_of(spelling.find('/', start), spelling.size()) + 1) {
        for (const std::string& folder : folders_) {
          std::string path = find(folder + (folder.ends_with('/') ? "" : "/") + &spelling[start]);
          if (!path.empty()) return path;
        }
      }
    }
    return {};
  }

 private:
  std::string find(const std::filesystem::path& path) {
    if (is_file(path)) return path;
    const auto [folder, fresh] = spellings_.try_emplace(path.parent_path());
    for (const auto& entry : folder_entries(fresh ? path.parent_path() : "")) {
      const std::string name = entry.path().filename();
      if (is_file(entry)) folder->second[composed(name)] = entry.path();
    }
    const auto found = folder->second.find(clean_name(path.filename().string()));
    return found == folder->second.end() ? "" : found->second;
  }

  Names folders_;
  std::map<std::string, std::map<std::string, std::string>> spellings_;
};

}  // namespace encoding::detail
