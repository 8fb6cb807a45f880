#pragma once

#include <algorithm>
#include <filesystem>
#include <numeric>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "encoding/data/sources/benchmark_classes.hpp"
#include "encoding/data/sources/coco.hpp"
#include "encoding/data/sources/pairing.hpp"

// The public benchmarks, as their archives unpack.
namespace encoding::detail {

/// A set whose folder is the root or one of `places` under it, and holds one of the `marks`.
inline DataSource benchmark(const DataOptions& options, const Names& places, const Names& marks,
                            std::string layout) {
  require(options.classes.empty(), "`dataset` ", options.dataset,
          " has its own classes; drop `classes`, or use `dataset = folder`");
  std::filesystem::path root = options.root;
  for (const std::string& place : places) {
    const std::filesystem::path inner = find_under(options.root, {place});
    if (inner.empty() || find_under(inner, marks).empty()) continue;
    root = inner;
    break;
  }
  if (find_under(root, marks).empty()) refuse_root(options.root, places[0] + "/ with " + layout);
  DataSource source{.root = root, .layout = std::move(layout), .layout_name = options.dataset};
  note_idle_flags(source,
                  {{"`image_dir`", !options.image_dir.empty()},
                   {"`mask_dir`", !options.mask_dir.empty() && options.dataset != "pascal_voc"},
                   {"`image_suffix`", !options.image_suffix.empty()},
                   {"`mask_suffix`", !options.mask_suffix.empty()}});
  // An unlabelled split has no masks to show where the others are.
  for (const char* masks : {"SegmentationClass", "annotations", "gtFine", "gtFine_trainvaltest"})
    source.info.paths.push_back(find_under(root, {masks}));
  return source;
}

struct BenchmarkClasses {
  std::string_view names;
  Index epochs = 0;
  double rate = 0;
  std::vector<int> stored_ids;     ///< What masks hold for each class.
  std::vector<int> ignored_ids;    ///< What else they may hold, beside those.
  std::vector<int> written_ids{};  ///< What predictions hold, if not the stored ids.
  std::string_view colors{};       ///< In hex, if not PASCAL VOC's.
};

inline std::vector<int> id_range(int first, int last) {
  std::vector<int> ids(last - first + 1);
  std::iota(ids.begin(), ids.end(), first);
  return ids;
}

inline void set_classes(DataSource& source, const BenchmarkClasses& classes) {
  DatasetInfo named = plain_classes(names_in(classes.names));
  named.benchmark = true;
  named.palette = voc_palette();
  named.notices = std::move(source.info.notices);
  named.paths = std::move(source.info.paths);
  DatasetInfo& info = source.info = std::move(named);
  info.default_epochs = classes.epochs;
  info.default_rate = classes.rate;
  std::ranges::copy(classes.written_ids.empty() ? classes.stored_ids : classes.written_ids,
                    info.prediction_ids.begin());
  LabelReading& reading = source.reading.emplace(LabelReading{std::ssize(info.class_names)});
  for (const int id : classes.ignored_ids) reading.values[id] = ignored;
  for (std::uint16_t target = 0; const int id : classes.stored_ids) reading.values[id] = target++;
  if (classes.colors.empty()) return;
  info.palette.assign(info.prediction_ids.back() + 1, Color{});
  for (std::size_t i = 0; const std::string_view hex : split(classes.colors, " ")) {
    info.palette[info.prediction_ids[i++]] =
        Color::from_hex(std::stoi(std::string(hex), nullptr, 16));
  }
}

/// Splits that are lists of names in a folder of the root.
inline auto listed_splits(const PairedFolders& folders, const std::filesystem::path& lists) {
  return [folders, lists](const std::string& split) -> std::optional<Listing> {
    PairedFolders own = folders;
    own.list = lists / (split + ".txt");
    if (split == "test") own.masks.clear();
    if (!is_file(own.list)) return std::nullopt;
    return pair_files(own);
  };
}

inline DataSource pascal_voc_source(const DataOptions& options, const Names& /*splits*/) {
  DataSource source =
      benchmark(options, {"VOCdevkit/VOC2012", "VOC2012", "voc"}, {"ImageSets/Segmentation"},
                "JPEGImages/, SegmentationClass/ and ImageSets/Segmentation/{train,val}.txt");
  set_classes(source, {voc_names, 50, 0.0001, id_range(0, 20), {255}});
  const auto& root = source.root;
  const auto masks = root / (options.mask_dir.empty() ? "SegmentationClass" : options.mask_dir);
  source.list =
      listed_splits({.images = root / "JPEGImages", .masks = masks, .mask_suffix = ".png"},
                    root / "ImageSets/Segmentation");
  return source;
}

inline DataSource pascal_aug_source(const DataOptions& options, const Names& /*splits*/) {
  DataSource source = benchmark(options, {"VOCaug/dataset", "benchmark_RELEASE/dataset", "dataset"},
                                {"cls"}, "img/, cls/ID.mat, train.txt and val.txt");
  set_classes(source, {voc_names, 80, 0.001, id_range(0, 20), {255}});
  const auto& root = source.root;
  source.list =
      listed_splits({.images = root / "img", .masks = root / "cls", .mask_suffix = ".mat"}, root);
  return source;
}

inline DataSource pcontext_source(const DataOptions& options, const Names& /*splits*/) {
  DataSource source =
      benchmark(options, {"VOCdevkit/VOC2010", "VOC2010"}, {"trainval_merged.json", "trainval"},
                "JPEGImages/ and trainval_merged.json, or JPEGImages/, trainval/ID.mat "
                "and ImageSets/Main/{train,val}.txt");
  set_classes(
      source,
      {context_names, 80, 0.001, {context_ids.begin(), context_ids.end()}, {0}, id_range(1, 59)});
  const auto& root = source.root;
  if (!is_file(root / "trainval_merged.json")) {
    if (source.reading) source.reading->ignores_others = true;
    source.list = listed_splits(
        {.images = root / "JPEGImages", .masks = root / "trainval", .mask_suffix = ".mat"},
        root / "ImageSets/Main");
    return source;
  }
  CocoPainting painting{.file = read_coco_file(root / "trainval_merged.json"),
                        .overlap = Overlap::last_wins};
  for (const CocoCategory& category : painting.file->categories) {
    painting.labels.push_back(parse_number<std::uint16_t>(category.id).value_or(65535));
  }
  source.list = [root, painting](const std::string& split) -> std::optional<Listing> {
    const auto& images = painting.file->images;
    if (std::ranges::count(images, split, &CocoImage::phase) == 0) return std::nullopt;
    return list_coco_images(painting, {root / "JPEGImages"},
                            [&](Index i) { return images[i].phase == split; });
  };
  return source;
}

inline DataSource ade20k_source(const DataOptions& options, const Names& /*splits*/) {
  DataSource source = benchmark(
      options, {"ADEChallengeData2016", "ade20k/ADEChallengeData2016", "ade/ADEChallengeData2016"},
      {"images/training", "images/validation", "images/testing"},
      "images/{training,validation}/ and annotations/{training,validation}/");
  set_classes(source, {ade20k_names, 120, 0.01, id_range(1, 150), {0, 255}, {}, ade20k_colors});
  source.list = [root = source.root](const std::string& split) -> std::optional<Listing> {
    Names places = for_split({"images/*"}, split);
    if (split == "test") append(places, {"release_test/testing", "../release_test/testing"});
    const auto images = find_under(root, places);
    if (images.empty()) return std::nullopt;
    return pair_files({images, split == "test" ? "" : root / "annotations" / images.filename()});
  };
  return source;
}

inline DataSource citys_source(const DataOptions& options, const Names& /*splits*/) {
  const Names image_folders{"leftImg8bit", "leftImg8bit_trainvaltest/leftImg8bit"};
  DataSource source = benchmark(options, {"citys", "cityscapes"}, image_folders,
                                "leftImg8bit/SPLIT/CITY/NAME_leftImg8bit.png and "
                                "gtFine/SPLIT/CITY/NAME_gtFine_labelIds.png");
  set_classes(source, {cityscapes_names,
                       240,
                       0.01,
                       {cityscapes_ids.begin(), cityscapes_ids.end()},
                       id_range(0, 33),
                       {},
                       cityscapes_colors});
  const auto images = find_under(source.root, image_folders);
  auto masks = find_under(source.root, {"gtFine", "gtFine_trainvaltest/gtFine"});
  if (masks.empty()) masks = source.root / "gtFine";
  source.list = [images, masks](const std::string& split) -> std::optional<Listing> {
    if (!is_folder(images / split)) return std::nullopt;
    return pair_files({.images = images / split,
                       .masks = split == "test" ? "" : masks / split,
                       .image_suffix = "_leftImg8bit",
                       .mask_suffix = "_gtFine_labelIds.png"});
  };
  return source;
}

}  // namespace encoding::detail
