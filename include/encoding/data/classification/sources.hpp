#pragma once

// Where the classification data sets keep their images.

#include <algorithm>
#include <filesystem>
#include <memory>
#include <set>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "encoding/data/problem.hpp"
#include "encoding/data/sources/folders.hpp"
#include "encoding/io/find_images.hpp"
#include "encoding/io/text/list_file.hpp"

namespace encoding::detail {

struct ClassEntry {
  std::string file;
  std::string class_name;
  Index record = -1;  // of CIFAR: the position in `ClassListing::records`
  Size size{};        // upright; empty if the image was not read
  Index pixel_hash = 0;
};

/// A split as it is on disk.
struct ClassListing {
  std::filesystem::path place;
  std::vector<std::string> classes{};  // in the order of their labels
  std::vector<ClassEntry> entries{};
  std::shared_ptr<const std::string> records{};
  std::vector<Problem> problems{};
  std::vector<std::string> notices{};
};

/// The folder that a set's archive unpacks into, if `given` holds it.
inline std::filesystem::path unpacked_root(const std::filesystem::path& given,
                                           const std::string& name) {
  const std::filesystem::path inner = find_under(given, {name});
  return is_folder(inner) ? inner : given;
}

/// One name for all the ways in which systems and archives spell a folder's.
inline std::string class_of_folder(const std::filesystem::path& folder) {
  return clean_name(folder.filename().native());
}

/// Whether a folder holds training runs and no image, as `runs` does in a set that was trained on
/// from its own root.
inline bool holds_only_runs(const std::filesystem::path& folder) {
  if (has_file(folder, has_image_extension)) return false;
  std::error_code error;
  for (std::filesystem::recursive_directory_iterator next(folder, error), end;
       !error && next != end; next.increment(error)) {
    const std::filesystem::path name = next->path().filename();
    if (name == ".lock" || name == "log.jsonl" || name.extension() == ".safetensors") return true;
  }
  return false;
}

/// The names of the class folders, in bytewise order.
inline Names classes_of_folders(const std::filesystem::path& parent) {
  std::set<std::string> names;
  for (const auto& entry : folder_entries(parent)) {
    if (is_folder(entry.path()) && !holds_only_runs(entry.path()))
      names.insert(class_of_folder(entry.path()));
  }
  return {names.begin(), names.end()};
}

inline ClassListing list_class_folders(const std::filesystem::path& folder) {
  ClassListing listing{folder, classes_of_folders(folder)};
  std::vector<std::string> others;
  const auto is_image = [&](const std::filesystem::path& file) {
    if (has_image_extension(file)) return true;
    others.push_back(file.lexically_relative(folder));
    return false;
  };
  for (const auto& entry : folder_entries(folder)) {
    const std::string path = entry.path();
    if (!is_folder(entry.path())) {
      if (!is_image(entry.path())) continue;
      listing.problems.push_back(bad_sample("image without a class", path,
                                            path + " is in no class folder", "move it into one"));
      continue;
    }
    if (holds_only_runs(entry.path())) continue;
    const std::vector<std::filesystem::path> files = find_files(entry.path(), is_image);
    const std::string name = class_of_folder(entry.path());
    for (const auto& file : files) listing.entries.push_back({file, name});
  }
  if (!others.empty()) {
    listing.notices.push_back(text(folder.string(), ": passed over ",
                                   counted(std::ssize(others), "file"),
                                   " of another kind than images: ", listed(others)));
  }
  return listing;
}

/// SPLIT/CLASS/*. Class folders with no split above them are `train`.
inline ClassListing list_folder_split(const std::filesystem::path& given,
                                      const std::string& split) {
  const std::filesystem::path root = unpacked_root(given, "ILSVRC2012");
  const auto place_of = [&](const std::string& name) {
    return find_under(root, split_names(name));
  };
  std::filesystem::path folder = place_of(split);
  if (split == "train" && folder.empty() && place_of("val").empty() && place_of("test").empty()) {
    folder = root;
  }
  ClassListing listing = folder.empty() ? ClassListing() : list_class_folders(folder);
  const bool has_loose_images = !listing.problems.empty();
  require(!listing.entries.empty(), root.string(), " has no split '", split,
          "' with images in class folders", layout_help(root, split + "/CLASS/IMAGE"), "\n  fix: ",
          has_loose_images
              ? text("sort the images into a folder for each class",
                     folder == root
                         ? ""
                         : text("; if ", folder.filename().string(),
                                " is a class, move all class folders into a new folder ", split))
          : split == "val" ? "add it, hold a part of train out with `val_fraction = 0.1`, train "
                             "with `no_val`, or score another with `split`"
                           : "check `root`, or name another with `train_split` or `split`");
  return listing;
}

/// Validation is on the first test list, as in PyTorch-Encoding. Any other list goes by its name.
inline ClassListing list_minc_split(const std::filesystem::path& given, const std::string& split) {
  const std::filesystem::path root = unpacked_root(given, "minc-2500");
  const std::string list = split == "train" ? "train1" : (split == "val" ? "test1" : split);
  ClassListing listing{root / "labels" / (list + ".txt")};
  if (!is_file(listing.place)) {
    refuse_root(root, "minc-2500/{images/CLASS/IMAGE, labels/" + list + ".txt}");
  }
  listing.classes = classes_of_folders(root / "images");
  for (TextLine& line : read_list(listing.place)) {
    std::ranges::replace(line.text, '\\', '/');
    const std::filesystem::path file = root / line.text;
    const std::string class_name = class_of_folder(file.parent_path());
    if (std::ranges::count(listing.classes, class_name) > 0) {
      listing.entries.push_back({file, class_name});
      continue;
    }
    listing.problems.push_back(bad_sample(
        "image without a class", listing.place,
        text(listing.place.string(), ':', line.number, ": ", line.text, " is in no class folder"),
        "correct the line"));
  }
  return listing;
}

inline constexpr Index cifar_side = 32;
/// A CIFAR record is one byte of label, and then the red, green and blue planes.
inline constexpr Index cifar_record_bytes = 1 + 3 * cifar_side * cifar_side;

inline ClassListing list_cifar_split(const std::filesystem::path& given, const std::string& split) {
  require(split == "train" || split == "val" || split == "test",
          "CIFAR-10 has the splits train and test, which is also val, but not '", split, "'");
  ClassListing listing{
      unpacked_root(given, "cifar-10-batches-bin"),
      {"airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"}};
  std::string records;
  for (int part = 1; part <= (split == "train" ? 5 : 1); ++part) {
    const std::string file =
        listing.place / (split == "train" ? text("data_batch_", part, ".bin") : "test_batch.bin");
    if (!is_file(file)) {
      refuse_root(listing.place,
                  "the binary edition, cifar-10-batches-bin/{data_batch_1..5,test_batch}.bin");
    }
    const std::string bytes = file_bytes(file);
    require(!bytes.empty() && bytes.size() % cifar_record_bytes == 0, file, " has ", bytes.size(),
            " bytes, which are no whole records of ", cifar_record_bytes, "; fetch it again");
    for (Index i = 0; i < std::ssize(bytes) / cifar_record_bytes; ++i) {
      const int label = static_cast<unsigned char>(bytes[i * cifar_record_bytes]);
      require(label < 10, file, ": record ", i, " has the label ", label,
              ", outside 0-9; fetch the file again");
      listing.entries.push_back(
          {text(file, '#', i), listing.classes[label], std::ssize(listing.entries)});
    }
    records += bytes;
  }
  listing.records = std::make_shared<const std::string>(std::move(records));
  return listing;
}

}  // namespace encoding::detail
