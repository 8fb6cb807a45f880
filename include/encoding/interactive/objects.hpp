#pragma once

// Data sets of objects: a sample's mask numbers them from 1, on a background of 0.

#include <algorithm>
#include <array>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "encoding/data/dataset.hpp"
#include "encoding/interactive/object_masks.hpp"

namespace encoding {
namespace detail {

struct ObjectContents {
  std::string layout{};
  std::vector<std::string> names{};
  std::vector<std::string> image_files{};
  std::function<Sample(Index)> load{};
  DatasetInfo info;
  std::vector<std::string> label_files{};
};

}  // namespace detail

/// One split of a data set on disk, from `open_objects`. Copies are cheap and share all.
class ObjectData {
 public:
  explicit ObjectData(detail::ObjectContents contents)
      : contents_(std::make_shared<const detail::ObjectContents>(std::move(contents))) {}

  [[nodiscard]] Index size() const { return std::ssize(contents_->names); }
  /// One of `object_layouts()`.
  [[nodiscard]] const std::string& layout() const { return contents_->layout; }
  [[nodiscard]] const std::vector<std::string>& names() const { return contents_->names; }
  /// Notices to show to the user, one line each.
  [[nodiscard]] const std::vector<std::string>& notices() const { return contents_->info.notices; }
  /// The record, the fingerprint and the set's paths; for the layout `folder`, its classes too.
  [[nodiscard]] const DatasetInfo& info() const { return contents_->info; }
  [[nodiscard]] const std::string& image_file(Index index) const {
    return contents_->image_files.at(index);
  }
  [[nodiscard]] Sample load(Index index) const {
    detail::require(index >= 0 && index < size(), "there is no sample ", index, " among ", size());
    return contents_->load(index);
  }

 private:
  std::shared_ptr<const detail::ObjectContents> contents_;
};

/// The names that `open_objects` takes as `DataOptions::dataset`.
inline std::vector<std::string> object_layouts() {
  return {"folder", "coco", "sbd", "grabcut", "berkeley", "davis", "coco_mval"};
}

/// Training drops SBD's thin objects, and takes an image with none. Evaluation wants one in each.
enum class ObjectUse : std::uint8_t { training, evaluation };

namespace detail {

/// A benchmark with one object in each mask.
struct SingleObjectLayout {
  std::string_view name;
  const char* images;
  const char* masks;
  bool has_ignored_band;
};
inline constexpr std::array<SingleObjectLayout, 4> single_object_layouts{{
    {"grabcut", "data_GT", "boundary_GT", true},
    {"berkeley", "images", "masks", true},
    {"davis", "img", "gt", false},
    {"coco_mval", "img", "gt", false},
}};

/// Berkeley's folders are also those of own data, and only its path tells COCO_MVal from DAVIS.
inline std::string guess_object_layout(const std::filesystem::path& root,
                                       const std::string& split) {
  if (is_folder(root / "data_GT")) return "grabcut";
  if (is_folder(root / "img") && is_folder(root / "inst")) return "sbd";
  if (is_folder(root / "img") && is_folder(root / "gt") && !is_file(root / "classes.txt")) {
    return lower_case(root.string()).find("mval") != std::string::npos ? "coco_mval" : "davis";
  }
  return is_folder(root) && !is_folder(root / "masks") && has_coco_files(root, {split}) ? "coco"
                                                                                        : "folder";
}

using ObjectReader = std::function<Mask(const Entry&, Size image_size)>;

inline ObjectContents listed_objects(Listing listing, const DataOptions& options,
                                     ObjectReader read) {
  skip_bad_samples(listing.problems, listing.notices, options, listing.place);
  require_no_problems(listing.problems);
  const Exif exif = with_recorded_images(options).image.exif;
  ObjectContents contents{.info = {.notices = std::move(listing.notices),
                                   .record = {.rules = label_rules(options), .exif = exif}}};
  DataPaths data_paths(options.root);
  for (const Entry& entry : listing.entries) {
    contents.names.push_back(entry.name);
    contents.image_files.push_back(entry.image);
    contents.label_files.push_back(entry.labels);
    data_paths.add(entry.image);
    data_paths.add(entry.labels);
  }
  contents.info.paths = data_paths.paths();
  contents.load = [entries = std::move(listing.entries), read = std::move(read),
                   exif](Index index) {
    const Entry& entry = entries[index];
    Photograph photograph = read_photograph(entry.image, {.channels = 3});
    SampleFacts facts;
    facts.image_size = photograph.image.size;
    facts.orientation = exif == Exif::ignore ? 1 : photograph.kind.orientation;
    Mask mask = read(entry, upright_size(facts.image_size, facts.orientation));
    facts.mask_size = mask.size;
    Image image = upright(std::move(photograph.image), chosen_orientation(facts, exif));
    require(image.size == mask.size, entry.image, " is ", image.size, ", but ", entry.labels,
            " gives ", mask.size, "; make the mask at the image's size");
    return Sample{std::move(image), std::move(mask), entry.name};
  };
  return contents;
}

inline ObjectContents single_objects(const SingleObjectLayout& layout, const DataOptions& options) {
  const PairedFolders folders{options.root / layout.images, options.root / layout.masks};
  if (!is_folder(folders.images) || !is_folder(folders.masks)) {
    refuse_root(options.root, text(layout.images, "/ and ", layout.masks, '/'));
  }
  return listed_objects(pair_files(folders), options, [&layout](const Entry& entry, Size) {
    return single_object_mask(read_image(entry.labels), layout.has_ignored_band);
  });
}

inline ObjectContents sbd_objects(const DataOptions& options, const std::string& split,
                                  ObjectUse use) {
  const std::filesystem::path& root = options.root;
  const PairedFolders folders{root / "img", root / "inst", root / (split + ".txt"), "", ".mat"};
  if (!is_folder(folders.masks) || !is_file(folders.list)) {
    refuse_root(root, text("img/, inst/NAME.mat and ", split, ".txt"));
  }
  return listed_objects(pair_files(folders), options, [use](const Entry& entry, Size) {
    Mask objects = read_mask(entry.labels);
    if (use == ObjectUse::training) drop_sparse_objects(objects, 0.08);
    return objects;
  });
}

/// The images of a split that show an object.
inline std::optional<Listing> list_coco_objects(const DataOptions& options,
                                                const std::string& split) {
  const std::filesystem::path path = find_coco_file(options.root, split);
  if (path.empty()) return std::nullopt;
  const std::shared_ptr<const CocoFile> file = read_coco_file(path);
  const bool is_brushed = label_rules(options) > 2 && has_brush_masks(*file);
  const auto is_object = [&](const Region& region) {
    return !region.is_crowd || (is_brushed && !region.is_polygon);
  };
  Index bare = 0;
  Listing listing = list_coco_images(
      {.file = file, .painter = is_brushed ? paint_brushed_objects : paint_objects},
      coco_image_folders(options.root, options, split, path), [&](Index i) {
        const CocoImage& image = file->images[i];
        const bool wanted = std::ranges::any_of(image.drawing.regions, is_object);
        bare += wanted ? 0 : 1;
        return wanted;
      });
  if (bare > 0)
    listing.notices.push_back(
        text(file->path, ": left out ", counted(bare, "image"), " with no object"));
  return listing;
}

inline std::vector<ObjectContents> coco_objects(DataOptions options, const Names& splits) {
  // Version 1 of the rules held nothing of this layout out, whatever the option said.
  if (options.recorded && options.recorded->rules == 1 &&
      options.weights_use != WeightsUse::fine_tune) {
    options.recorded->val_fraction.reset();
    if (resumes(options)) options.val_fraction = 0;
  }
  DataSource source{.root = options.root, .layout = std::string(coco_layout)};
  source.list = [options](const std::string& split) { return list_coco_objects(options, split); };
  const std::filesystem::path val = find_coco_file(options.root, "val");
  if (!val.stem().string().ends_with("2017") && !val.stem().string().ends_with("2014"))
    source.labelled_files = [root = options.root] { return coco_files_under(root); };
  source.is_public = !source.labelled_files;
  SplitListings set(std::move(source), options, splits);
  std::vector<ObjectContents> opened;
  for (const std::string& split : splits) {
    std::optional<Listing> listing = set.list(split);
    if (!listing) throw InputError(summarize({set.missing(split)}));
    opened.push_back(
        listed_objects(std::move(*listing), options,
                       [](const Entry& entry, Size size) { return entry.draw(size); }));
  }
  append(opened.front().info.notices, set.hold_out().notices);
  append(opened.front().info.notices, set.left_out_notices());
  for (ObjectContents& contents : opened) {
    contents.info.record.val_fraction = set.fraction_to_record(options);
    contents.info.paths = set.paths();
  }
  return opened;
}

/// All splits are opened together, so that their masks are decoded by the same rule.
inline std::vector<ObjectContents> folder_objects(DataOptions options, const Names& splits) {
  options.dataset = "folder";
  options.image.channels = 3;
  if (options.recorded_classes.empty()) options.recorded_classes = {"background", "object"};
  options.skipped = nullptr;
  std::vector<ObjectContents> opened;
  for (const SegmentationData& data : open_checked({options, splits, RecordedClasses::idle})) {
    ObjectContents& contents = opened.emplace_back(ObjectContents{.info = data.info()});
    for (Index i = 0; i < data.size(); ++i) {
      contents.names.push_back(data.name(i));
      contents.image_files.push_back(data.image_file(i));
      contents.label_files.push_back(data.label_file(i));
    }
    const bool by_name = data.info().record.rules > 1;
    const Index background = by_name ? background_class(data.info().class_names).value_or(0) : 0;
    contents.load = [data, background](Index index) {
      Sample sample = data.load(index);
      sample.mask = connected_objects(sample.mask, background);
      return sample;
    };
  }
  return opened;
}

/// What reading a sample's objects showed.
struct ObjectFacts {
  bool has_object = false;
  std::vector<Problem> problems{};

  [[nodiscard]] bool is_complete() const { return problems.empty(); }
  [[nodiscard]] std::vector<Index> to_row() const { return {Index{has_object}}; }
  static ObjectFacts from_row(const std::vector<Index>& row) { return {row.at(0) != 0}; }
};

/// Reads every sample, and keeps the good ones or refuses the bad.
inline ObjectContents checked_objects(ObjectContents all, const DataOptions& options,
                                      const std::string& split, ObjectUse use) {
  Digest settings;
  settings.add(all.info.fingerprint, all.info.record.rules, static_cast<Index>(use),
               static_cast<Index>(all.info.record.exif));
  const auto key = [&](Index i) {
    return Digest(settings).add(i).add_file(all.image_files[i]).add_file(all.label_files[i]);
  };
  const auto facts = check_samples<ObjectFacts>(
      {.split = split,
       .count = std::ssize(all.names),
       .file = [&](Index i) { return all.image_files[i]; },
       .read = [&](Index i) { return ObjectFacts{has_object(all.load(i).mask)}; },
       .cache_name = "check-objects-" + all.layout,
       .folder = options.root / split,
       .key = key},
      options);
  std::vector<Problem> problems;
  std::vector<Index> kept;
  ObjectContents good{.layout = all.layout, .info = std::move(all.info)};
  for (Index i = 0; i < std::ssize(facts); ++i) {
    const std::string& name = all.names[i];
    if (!facts[i].problems.empty()) {
      append(problems, facts[i].problems);
    } else if (!facts[i].has_object && use == ObjectUse::evaluation) {
      problems.push_back(bad_sample("no object", name,
                                    text("the mask of ", name, " has no object to click on"),
                                    "draw the object"));
    } else {
      kept.push_back(i);
      good.names.push_back(name);
      good.image_files.push_back(all.image_files[i]);
    }
  }
  skip_bad_samples(problems, good.info.notices, options, split);
  require_no_problems(problems);
  require(std::ranges::any_of(facts, &ObjectFacts::has_object), options.root.string(),
          ": no mask has an object; 0 is the background, and objects have other values");
  good.load = [load = std::move(all.load), kept](Index index) { return load(kept[index]); };
  return good;
}

inline std::vector<ObjectContents> unchecked_objects(const std::string& layout,
                                                     const DataOptions& options,
                                                     const Names& splits, ObjectUse use) {
  if (layout == "folder") return folder_objects(options, splits);
  if (layout == "coco") return coco_objects(options, splits);
  const auto* const single =
      std::ranges::find(single_object_layouts, layout, &SingleObjectLayout::name);
  require(single != single_object_layouts.end() || layout == "sbd", "unknown data set '", layout,
          "'; `dataset` takes auto, ", listed(object_layouts()));
  std::vector<ObjectContents> opened;
  for (const std::string& split : splits) {
    opened.push_back(layout == "sbd" ? sbd_objects(options, split, use)
                                     : single_objects(*single, options));
  }
  return opened;
}

inline std::string fingerprint(const ObjectContents& contents) {
  Digest digest;
  digest.add(contents.layout);
  for (const std::string& name : contents.names) digest.add(name);
  // Checkpoints of format 1 hold the digest of the names alone.
  if (contents.layout == "folder" && contents.info.record.rules > 1)
    digest.add(contents.info.fingerprint);
  return digest.hex();
}

}  // namespace detail

/// `options.dataset` is one of `object_layouts()`, or `auto` to go by the folders. The four
/// benchmarks have no splits. Unless `options.check` is off, every sample is read first.
inline std::vector<ObjectData> open_object_splits(const DataOptions& options,
                                                  const std::vector<std::string>& splits,
                                                  ObjectUse use) {
  detail::require(!splits.empty(), "open_object_splits: no split is named");
  const std::string layout = options.dataset == "auto"
                                 ? detail::guess_object_layout(options.root, splits.front())
                                 : options.dataset;
  std::vector<ObjectData> opened;
  for (detail::ObjectContents& contents : detail::unchecked_objects(layout, options, splits, use)) {
    detail::require(!contents.names.empty(), options.root.string(),
                    ": there is no image with a mask");
    contents.layout = layout;
    if (options.check) {
      contents = detail::checked_objects(std::move(contents), options, splits[opened.size()], use);
    }
    contents.load = [load = std::move(contents.load), size = std::ssize(contents.names),
                     skipper = detail::BadSampleSkipper(options, splits[opened.size()])](
                        Index index) { return skipper.load(index, size, load); };
    contents.info.fingerprint = detail::fingerprint(contents);
    opened.emplace_back(std::move(contents));
  }
  return opened;
}

/// Opens one split, as `open_object_splits` does.
inline ObjectData open_objects(const DataOptions& options, const std::string& split,
                               ObjectUse use) {
  return open_object_splits(options, {split}, use).front();
}

}  // namespace encoding
