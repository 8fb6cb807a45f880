#pragma once

#include <dirent.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <iterator>
#include <memory>
#include <numeric>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "encoding/data/label_reading.hpp"
#include "encoding/data/options.hpp"
#include "encoding/data/prefetcher.hpp"
#include "encoding/data/problem.hpp"
#include "encoding/io/find_images.hpp"
#include "encoding/io/mask_file.hpp"

// What every layout on disk is reduced to. Checking and loading know nothing else of it.
namespace encoding::detail {

/// Where one sample is.
struct Entry {
  std::string name;
  std::string image;
  std::string labels;  ///< Its mask or annotation file; empty if it has none.
  /// Makes the mask, where annotations describe it. They may leave its size to the image.
  std::function<Mask(Size image_size)> draw;

  [[nodiscard]] StoredMask read_labels(Size image_size) const {
    return draw ? numbered_mask(draw(image_size)) : read_stored_mask(labels);
  }
};

template <class T>
void append(std::vector<T>& target, std::vector<T> more) {
  target.insert(target.end(), std::make_move_iterator(more.begin()),
                std::make_move_iterator(more.end()));
}

/// The samples of a split, and what was found amiss in listing them.
struct Listing {
  std::string place;  ///< For messages.
  std::vector<Entry> entries;
  std::vector<Problem> problems;
  std::vector<std::string> notices;
};

struct DataSource {
  std::filesystem::path root;
  std::string layout;  ///< What is expected under the root, for messages.
  DatasetInfo info;
  /// Set where the format fixes how labels are read.
  std::optional<LabelReading> reading;
  /// A file that gives the classes' colours in the masks, if there is one.
  std::filesystem::path color_list;
  /// Nothing, if there is no such split.
  std::function<std::optional<Listing>(const std::string& split)> list;
};

/// Classes whose predictions are written as they are, in PASCAL VOC's colours.
inline DatasetInfo plain_classes(std::vector<std::string> names) {
  require(std::ssize(names) <= max_classes, "there are ", names.size(),
          " classes, over the limit of ", max_classes);
  DatasetInfo info{.prediction_ids = std::vector<std::uint16_t>(names.size()),
                   .palette = voc_palette(greater<Index>(256, std::ssize(names)))};
  std::iota(info.prediction_ids.begin(), info.prediction_ids.end(), 0);
  info.class_names = std::move(names);
  return info;
}

using Names = std::vector<std::string>;

/// The names under which people and tools keep a split.
inline Names split_names(const std::string& split) {
  if (split == "train") return {"train", "training"};
  if (split == "val") return {"val", "valid", "validation"};
  if (split == "test") return {"test", "testing"};
  return {split};
}

/// It may look through a folder of many images, so it builds no path for them.
inline std::filesystem::path find_in_any_case(const std::filesystem::path& folder,
                                              const std::string& name) {
  const auto close = [](DIR* open) { ::closedir(open); };
  const std::unique_ptr<DIR, decltype(close)> entries(::opendir(folder.c_str()), close);
  const std::string wanted = lower_case(name);
  std::string found;
  while (const dirent* const entry = entries ? ::readdir(entries.get()) : nullptr) {
    if (lower_case(entry->d_name) == wanted && entry->d_name > found) found = entry->d_name;
  }
  return found.empty() ? "" : folder / found;
}

/// The first of the relative paths that exists under a folder, in any case of letters; else empty.
inline std::filesystem::path find_under(const std::filesystem::path& folder, const Names& names) {
  for (const std::string& name : names) {
    std::filesystem::path path = folder;
    for (const auto& part : std::filesystem::path(name)) {
      if (path.empty()) break;
      const bool exact = is_file(path / part) || is_folder(path / part);
      path = exact ? path / part : find_in_any_case(path, part.native());
    }
    if (!path.empty()) return path;
  }
  return {};
}

/// The patterns, with each of a split's names in place of the `*`.
inline Names for_split(const Names& patterns, const std::string& split) {
  Names names;
  for (const std::string& pattern : patterns) {
    for (const std::string& name : split_names(split)) {
      names.push_back(std::string(pattern).replace(pattern.find('*'), 1, name));
    }
  }
  return names;
}

/// The layout wanted, and what the root holds instead.
inline std::string layout_help(const std::filesystem::path& root, std::string_view layout) {
  Names found;
  for (const auto& entry : folder_entries(root)) {
    Names inner;
    for (const auto& child : folder_entries(entry.path())) inner.push_back(child.path().filename());
    found.push_back(entry.path().filename().string());
    if (is_folder(entry.path())) found.back() += "/{" + listed(inner, 4) + "}";
  }
  const std::string nothing = is_folder(root) ? "an empty folder" : "no such folder";
  return text("\n    wanted: ", layout, "\n    found: ", found.empty() ? nothing : listed(found));
}

[[noreturn]] inline void refuse_root(const std::filesystem::path& root, std::string_view layout) {
  refuse(root.string(), ": the data set is not here; check --data-root and --dataset",
         layout_help(root, layout));
}

/// `compute(0)` to `compute(count - 1)`, on all the threads allowed, with reports of progress.
template <class Result>
std::vector<Result> parallel_map(Index count, const DataOptions& options, std::string_view what,
                                 const std::function<Result(Index)>& compute) {
  const Index threads = options.threads > 0 ? options.threads : std::thread::hardware_concurrency();
  const Index stride = std::clamp<Index>(count / (8 * threads + 1), 1, 32);
  const auto compute_chunk = [&](Index chunk) {
    std::vector<Result> results;
    for (Index i = chunk * stride; i < lesser(count, (chunk + 1) * stride); ++i) {
      results.push_back(compute(i));
    }
    return results;
  };
  std::vector<Result> all;
  for (auto& results : Prefetcher<std::vector<Result>>(
           compute_chunk, {.end = ceil_div(count, stride), .workers = threads})) {
    append(all, std::move(results));
    if (options.progress) options.progress(what, std::ssize(all), count);
  }
  return all;
}

}  // namespace encoding::detail
