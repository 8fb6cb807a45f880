#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "encoding/data/bad_sample_skipper.hpp"
#include "encoding/data/check/picture_facts.hpp"
#include "encoding/data/check/sample_facts.hpp"
#include "encoding/data/classification/sample.hpp"
#include "encoding/data/classification/splits.hpp"
#include "encoding/data/parallel_map.hpp"
#include "encoding/io/image_file.hpp"

namespace encoding {

/// A split of class folders, ImageNet, MINC-2500 or CIFAR-10. Copies share it.
class ClassificationData {
 public:
  ClassificationData(detail::ClassListing listing, std::vector<std::string> class_names,
                     const ImageOptions& reading, DatasetInfo info = {},
                     detail::BadSampleSkipper skipper = {}) {
    Content content{.listing = std::move(listing),
                    .class_names = std::move(class_names),
                    .reading = reading,
                    .info = std::move(info),
                    .skipper = std::move(skipper)};
    std::vector<Size> sizes;
    std::map<std::string, std::int32_t> labels;
    detail::Digest digest;
    for (std::int32_t label = 0; const std::string& name : content.class_names) {
      labels[name] = label++;
      digest.add(name);
    }
    for (const detail::ClassEntry& entry : content.listing.entries) {
      content.labels.push_back(labels.at(entry.class_name));
      if (entry.size != Size{}) sizes.push_back(entry.size);
      digest.add(std::filesystem::path(entry.file).filename().string(), entry.class_name);
    }
    content.fingerprint = digest.hex();
    content.info.median_size = detail::size_range(std::move(sizes)).median;
    content_ = std::make_shared<const Content>(std::move(content));
  }

  [[nodiscard]] Index size() const { return std::ssize(content_->labels); }
  [[nodiscard]] Index class_count() const { return std::ssize(content_->class_names); }
  [[nodiscard]] const std::vector<std::string>& class_names() const {
    return content_->class_names;
  }
  [[nodiscard]] const std::vector<std::int32_t>& labels() const { return content_->labels; }
  /// A hash that is equal for sets with the same classes and sample names.
  [[nodiscard]] const std::string& fingerprint() const { return content_->fingerprint; }
  /// Notices to show to the user, one line each.
  [[nodiscard]] const std::vector<std::string>& notices() const {
    return content_->listing.notices;
  }

  /// The record, the pictures' size and the set's paths. What concerns masks is left empty.
  [[nodiscard]] const DatasetInfo& info() const { return content_->info; }

  [[nodiscard]] LabelledImage load(Index index) const {
    return content_->skipper.load(index, size(), [this](Index chosen) -> LabelledImage {
      const detail::ClassEntry& entry = content_->listing.entries.at(chosen);
      return {entry.record < 0 ? read_image(entry.file, content_->reading) : unpack(entry.record),
              content_->labels[chosen], entry.file};
    });
  }

 private:
  struct Content {
    detail::ClassListing listing;
    std::vector<std::string> class_names;
    ImageOptions reading;
    std::vector<std::int32_t> labels{};
    std::string fingerprint{};
    DatasetInfo info;
    detail::BadSampleSkipper skipper;
  };

  [[nodiscard]] Image unpack(Index record) const {
    Image image({detail::cifar_side, detail::cifar_side}, 3);
    const Index area = image.size.area();
    const char* const planes =
        content_->listing.records->data() + record * detail::cifar_record_bytes + 1;
    for (Index i = 0; i < 3 * area; ++i) {
      image.values[i] = static_cast<std::uint8_t>(planes[i % 3 * area + i / 3]);
    }
    return image;
  }

  std::shared_ptr<const Content> content_;
};

namespace detail {

/// Moves the images that cannot be decoded to the problems. Unchanged files pass by the cache.
inline void drop_unreadable(ClassListing& listing, const DataOptions& options,
                            const std::string& split) {
  std::vector<ClassEntry> all = std::exchange(listing.entries, {});
  const auto read = [&](Index i) {
    const Image image = read_image(all[i].file, options.image);
    return SampleFacts{.image_size = image.size, .pixel_hash = pixel_hash(image)};
  };
  const auto key = [&](Index i) {
    return Digest()
        .add(options.image.channels, Index{options.image.exif == Exif::ignore})
        .add_file(all[i].file);
  };
  const auto facts = check_samples<SampleFacts>({.split = split,
                                                 .count = std::ssize(all),
                                                 .file = [&](Index i) { return all[i].file; },
                                                 .read = read,
                                                 .cache_name = "check-classes-" + split,
                                                 .folder = listing.place,
                                                 .key = key},
                                                options);
  for (std::size_t i = 0; i < all.size(); ++i) {
    append(listing.problems, facts[i].problems);
    if (!facts[i].problems.empty()) continue;
    all[i].size = facts[i].image_size;
    all[i].pixel_hash = facts[i].pixel_hash;
    listing.entries.push_back(std::move(all[i]));
  }
}

inline HashedSplit hashed(const ClassListing& listing, const std::string& split) {
  HashedSplit result{split};
  for (const ClassEntry& entry : listing.entries) {
    const bool was_read = entry.size != Size{};
    result.pictures.emplace_back(was_read ? entry.pixel_hash : Digest().add(entry.file).value(),
                                 entry.file);
  }
  return result;
}

inline std::set<std::string> classes_with_images(const ClassListing& listing) {
  std::set<std::string> found;
  for (const ClassEntry& entry : listing.entries) found.insert(entry.class_name);
  return found;
}

/// The classes that a split defines. An empty folder is a problem, and gets no label.
inline std::vector<std::string> defined_classes(ClassListing& listing) {
  if (listing.records) return listing.classes;
  const std::set<std::string> filled = classes_with_images(listing);
  std::vector<std::string> names;
  for (const std::string& name : listing.classes) {
    if (filled.contains(name)) {
      names.push_back(name);
      continue;
    }
    listing.problems.push_back(
        {"empty class folder", listing.place,
         text(listing.place.string(), " has no image of the class '", name, "'"),
         "add images, remove the folder, or pass `skip_bad` to leave the class out", true});
  }
  return names;
}

/// Checks a split's classes against those of `owner`, which is the first split or the weights.
inline void compare_classes(ClassListing& listing, const std::vector<std::string>& names,
                            const std::string& owner) {
  const std::string place = listing.place;
  std::set<std::string> unknown = classes_with_images(listing);
  std::vector<std::string> absent;
  for (const std::string& name : names) {
    if (unknown.erase(name) == 0) absent.push_back(name);
  }
  for (const std::string& name : unknown) {
    const auto alike = std::ranges::find_if(
        absent, [&](const std::string& other) { return lower_case(other) == lower_case(name); });
    listing.problems.push_back(
        bad_sample("unknown class", place,
                   text(place, " has the class '", name, "', which is not in ", owner,
                        alike == absent.end() ? "" : "; there it is spelled '" + *alike + "'"),
                   "give the folders the same names"));
  }
  std::erase_if(listing.entries,
                [&](const ClassEntry& entry) { return unknown.contains(entry.class_name); });
  if (!absent.empty()) {
    listing.notices.push_back(
        text(place, " has no image of these classes of ", owner, ": ", listed(absent)));
  }
}

}  // namespace detail

/// Checks and opens splits; of the options, those that concern masks do not count. The classes are
/// `recorded_classes` if there are any, and else the first split's. All problems come in one
/// InputError.
///
///     auto splits = open_classification_data({.root = "flowers"}, {"train", "val"});
inline std::vector<ClassificationData> open_classification_data(
    const DataOptions& given, const std::vector<std::string>& splits) {
  const DataOptions options = detail::with_recorded_images(given);
  const detail::ClassSplits set(options, splits);
  std::vector<std::string> names = options.recorded_classes;
  const std::string owner = names.empty() && !splits.empty() ? splits.front() : "the weights";
  std::vector<detail::ClassListing> listings;
  std::vector<Problem> problems;
  for (const std::string& split : splits) {
    detail::ClassListing& listing = listings.emplace_back(set.list(split));
    const Index channels = options.image.channels;
    detail::require(!listing.records || channels == 0 || channels == 3,
                    "CIFAR-10 has 3 channels, not ", channels);
    if (options.check && !listing.records) detail::drop_unreadable(listing, options, split);
    if (listings.size() == 1 && names.empty()) {
      names = detail::defined_classes(listing);
    } else {
      detail::compare_classes(listing, names, owner);
    }
    detail::skip_bad_samples(listing.problems, listing.notices, options, split);
    detail::append(problems, listing.problems);
  }
  detail::require_no_problems(problems);

  DatasetInfo info = set.info(options);
  if (listings.size() == 2) {
    detail::append(info.notices,
                   detail::shared_picture_notices(detail::hashed(listings[0], splits[0]),
                                                  detail::hashed(listings[1], splits[1])));
  }
  std::vector<ClassificationData> opened;
  for (detail::ClassListing& listing : listings) {
    detail::append(listing.notices, std::exchange(info.notices, {}));
    detail::require(!listing.entries.empty(), listing.place.string(), " leaves no image for ",
                    splits[opened.size()], listing.notices.empty() ? "" : ":\n  ",
                    detail::listed(listing.notices, 8, "\n  "));
    opened.emplace_back(std::move(listing), names, options.image, info,
                        detail::BadSampleSkipper(options, splits[opened.size()]));
  }
  return opened;
}

}  // namespace encoding
