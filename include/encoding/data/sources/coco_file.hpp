#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <deque>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <numeric>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "encoding/data/check/cache.hpp"
#include "encoding/data/labels/regions.hpp"
#include "encoding/data/problem.hpp"
#include "encoding/io/text/json_stream.hpp"

// COCO's annotation files, and PASCAL in Detail's, which differ in a few keys.
namespace encoding::detail {

struct CocoImage {
  std::string id;
  std::string file_name;
  std::string phase;
  Drawing drawing;
  bool bad = false;  ///< A problem concerns it.
};

struct CocoCategory {
  std::string id;
  std::string name{};
  std::string parent{};
  bool used = false;
};

struct CocoFile {
  std::string path;
  Digest stamp;
  bool has_background = true;  ///< Our predictions say so if their categories are all the classes.
  std::vector<CocoImage> images;
  std::vector<CocoCategory> categories;
  std::vector<Problem> problems;
  Index empty_shapes = 0;
  bool has_attributes = false;  ///< Its annotations have them, as CVAT's do.
};

/// An id as text, with one spelling for 7, "7" and 7.0.
inline std::string canonical_id(std::string_view id) {
  id = trimmed(id);
  return std::string(id.ends_with(".0") ? id.substr(0, id.size() - 2) : id);
}

/// The nearest double, or NaN. Most of a file is short decimals, which one division rounds exactly.
inline double parse_coordinate(std::string_view number) {
  Index digits = 0;
  Index scale = 0;
  for (const char letter : number) {
    if (letter == '.' && scale == 0 && number.size() > 1) {
      scale = 1;
    } else if (letter >= '0' && letter <= '9' && number.size() <= 15) {
      digits = 10 * digits + (letter - '0');
      scale *= 10;
    } else {
      return parse_number<double>(number).value_or(NAN);
    }
  }
  if (number.empty()) return NAN;
  return static_cast<double>(digits) / static_cast<double>(max_of<Index>(scale, 1));
}

/// A count of pixels, or -1.
inline Index parse_extent(std::string_view digits) {
  const double number = parse_coordinate(trimmed(digits));
  return number >= 0 && number < 1e15 && number == std::floor(number) ? std::llrint(number) : -1;
}

/// Collects the three lists, which may come in any order, and then joins them.
class CocoParser {
 public:
  explicit CocoParser(std::string path) { file_.path = std::move(path); }

  void enter(const JsonPath& path) {
    if (path.size() == 1) {
      list_ = List::other;
      if (path[0] == "images") list_ = List::images;
      if (path[0] == "categories") list_ = List::categories;
      if (path[0] == "annotations" || path[0] == "annos_segmentation") list_ = List::annotations;
      detail_ = detail_ || path[0] == "annos_segmentation";
      has_images_ = has_images_ || list_ == List::images;
    } else if (path.size() == 2) {
      if (list_ == List::images) file_.images.emplace_back();
      if (list_ == List::categories) file_.categories.emplace_back();
      if (list_ == List::annotations) annotations_.emplace_back();
    } else if (path.size() == 3) {
      in_shape_ = list_ == List::annotations && path[2] == "segmentation";
      if (list_ == List::annotations && path[2] == "attributes") file_.has_attributes = true;
    }
  }

  void leave(const JsonPath& path) {
    if (!in_shape_ || path.size() > 4 || (path.size() == 4 && !path[3].empty())) return;
    if (!shape_.is_polygon || shape_.numbers.size() >= 6) {
      regions_.push_back(shape_);
      ++annotations_.back().regions;
    } else if (!shape_.numbers.empty()) {
      annotations_.back().has_empty_shape = true;
    }
    shape_.numbers.clear();
    shape_.is_polygon = true;
    in_shape_ = path.size() == 4;
  }

  void scalar(const JsonPath& path, std::string_view text) {
    if (in_shape_) return shape_scalar(path, text);
    if (path.size() == 2 && path[0] == "info" && path[1] == "no_background") {
      file_.has_background = text != "true";
    }
    if (path.size() != 3) return;
    const std::string_view key = path[2];
    if (list_ == List::annotations) {
      if (key == "id") annotations_.back().id = text;
      if (key == "image_id") annotations_.back().image = canonical_id(text);
      if (key == "category_id") annotations_.back().category = canonical_id(text);
      if (key == "iscrowd") annotations_.back().is_crowd = text == "1" || text == "true";
    } else if (list_ == List::images) {
      CocoImage& image = file_.images.back();
      if (key == "id" || (key == "image_id" && image.id.empty())) image.id = canonical_id(text);
      if (key == "file_name") image.file_name = trimmed(text);
      if (key == "phase") image.phase = text;
      if (key == "height") image.drawing.size.height = parse_extent(text);
      if (key == "width") image.drawing.size.width = parse_extent(text);
    } else if (list_ == List::categories) {
      CocoCategory& category = file_.categories.back();
      if (key == "id" || key == "category_id") category.id = canonical_id(text);
      if (key == "name") category.name = clean_name(text);
      if (key == "supercategory") category.parent = clean_name(text);
    }
  }

  CocoFile finish() && {
    require(has_images_, file_.path, ": it has no \"images\" list, so it is no COCO file");
    index_images();
    for (const CocoCategory& category : file_.categories) {
      require(categories_.try_emplace(category.id, categories_.size()).second, file_.path,
              ": two categories have the id ", category.id, "; give each its own");
    }
    find_images();
    for (Index number = 1; !annotations_.empty(); ++number, annotations_.pop_front()) {
      join(annotations_.front(), number);
      for (Index i = 0; i < annotations_.front().regions; ++i) regions_.pop_front();
    }
    return std::move(file_);
  }

 private:
  enum class List : std::uint8_t { other, images, annotations, categories };

  struct Annotation {
    std::string id;
    std::string image;
    std::string category;
    CocoImage* found = nullptr;
    Index regions = 0;
    std::vector<Index> code_sizes;  ///< The height and width that each run-length code claims.
    std::unique_ptr<std::string> fault;
    bool has_empty_shape = false;
    bool is_crowd = false;
  };

  void shape_scalar(const JsonPath& path, std::string_view value) {
    Annotation& annotation = annotations_.back();
    const bool in_list = path.back().empty();
    const std::string_view key = path[path.size() - (in_list ? 2 : 1)];
    bool good = true;
    if (in_list && (key.empty() || path.size() == 4)) {
      const double coordinate = parse_coordinate(value);
      good = std::abs(coordinate) <= max_coordinate;
      if (good) shape_.numbers.push_back(to_fifths(coordinate));
    } else if (key == "size") {
      annotation.code_sizes.push_back(parse_extent(value));
    } else if (key == "counts" && in_list) {
      const Index length = parse_extent(value);
      good = length >= 0 && length <= max_pixels;
      if (good) shape_.numbers.push_back(static_cast<std::int32_t>(length));
      shape_.is_polygon = false;
    } else if (key == "counts") {
      shape_ = {.numbers = expand_run_lengths(value), .is_polygon = false};
      good = value.empty() || !shape_.numbers.empty();
    }
    if (!good) annotation.fault = std::make_unique<std::string>(value.substr(0, 40));
  }

  template <class... Parts>
  void complain(CocoImage* image, const Parts&... parts) {
    if (image != nullptr) image->bad = true;
    file_.problems.push_back(bad_sample(
        "bad annotation", file_.path, text(file_.path, ": ", parts...), "mend or export it again"));
  }

  void index_images() {
    for (CocoImage& image : file_.images) {
      const auto [known, fresh] = images_.try_emplace(image.id, &image);
      try {
        require(fresh, "its id is also that of ", known->second->file_name);
        require(!image.file_name.empty(), "it has no file_name");
        if (image.drawing.size != Size{}) require_sane_size(image.drawing.size);
      } catch (const InputError& error) {
        known->second->bad = true;
        complain(&image, "image ", image.id, " (", image.file_name, "): ", error.what());
      }
    }
  }

  /// Also makes room for each image's regions, as growing them in random order is slow.
  void find_images() {
    std::vector<Index> regions(file_.images.size());
    for (Annotation& annotation : annotations_) {
      const auto found = images_.find(annotation.image);
      if (found == images_.end()) continue;
      annotation.found = found->second;
      regions[annotation.found - file_.images.data()] += annotation.regions;
    }
    for (std::size_t i = 0; i < regions.size(); ++i) {
      file_.images[i].drawing.regions.reserve(regions[i]);
    }
  }

  void join(Annotation& annotation, Index number) {
    CocoImage* const image = annotation.found;
    const auto fail = [&](const auto&... parts) {
      complain(image, "annotation ", annotation.id.empty() ? "" : "id " + annotation.id + ", ",
               "number ", number, " in the list, ", parts...);
    };
    if (image == nullptr) return fail("has the unknown image_id ", annotation.image);
    if (detail_ && categories_.try_emplace(annotation.category, categories_.size()).second) {
      file_.categories.push_back({annotation.category});
    }
    const auto category = categories_.find(annotation.category);
    if (category == categories_.end()) {
      return fail("has the unknown category_id ", annotation.category);
    }
    if (annotation.fault) return fail("has '", *annotation.fault, "' in its segmentation");
    Size& size = image->drawing.size;
    for (std::size_t i = 0; i + 1 < annotation.code_sizes.size(); i += 2) {
      const Size claimed{annotation.code_sizes[i], annotation.code_sizes[i + 1]};
      if (size == Size{} && is_sane_size(claimed)) size = claimed;
      if (claimed != size) return fail("is ", claimed, ", but ", image->file_name, " is ", size);
    }
    if (image->bad) return;
    file_.categories[category->second].used = true;
    if (annotation.regions == 0 || annotation.has_empty_shape) ++file_.empty_shapes;
    for (Index i = 0; i < annotation.regions; ++i) {
      Region& region = regions_[i];
      const Index total = region.is_polygon ? 0
                                            : std::accumulate(region.numbers.begin(),
                                                              region.numbers.end(), Index{0});
      if (total > size.area()) {
        return fail("has runs of ", total, " pixels, but ", image->file_name, " is ", size);
      }
      region.category = static_cast<int>(category->second);
      region.continues = i > 0;
      region.is_crowd = annotation.is_crowd;
      image->drawing.regions.push_back(std::move(region));
    }
  }

  CocoFile file_;
  std::deque<Annotation> annotations_;
  std::deque<Region> regions_;  ///< Of all annotations, in order.
  std::unordered_map<std::string, CocoImage*> images_;
  std::unordered_map<std::string, std::size_t> categories_;
  List list_ = List::other;
  Region shape_;
  bool in_shape_ = false;
  bool has_images_ = false;
  bool detail_ = false;
};

/// Parses a file, unless some part of this process still holds it.
inline std::shared_ptr<const CocoFile> read_coco_file(const std::filesystem::path& path) {
  static std::mutex mutex;
  static std::map<std::string, std::weak_ptr<const CocoFile>> held;
  const std::lock_guard lock(mutex);
  const Digest stamp = Digest().add_file(path);
  std::shared_ptr<const CocoFile> file = held[path].lock();
  if (file && file->stamp.settled() && file->stamp.value() == stamp.value()) return file;
  CocoParser parser(path);
  stream_json(path, parser);
  CocoFile parsed = std::move(parser).finish();
  parsed.stamp = stamp;
  held[path] = file = std::make_shared<const CocoFile>(std::move(parsed));
  return file;
}

}  // namespace encoding::detail
