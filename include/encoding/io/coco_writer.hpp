#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "encoding/io/atomic_file.hpp"
#include "encoding/io/outlines/join_holes.hpp"
#include "encoding/io/outlines/json_output.hpp"

namespace encoding {

/// Writes outlines as a COCO annotation file, one by one. Each is a single polygon that pycocotools
/// fills with exactly the object's pixels. The file appears when it is committed.
///
///     CocoWriter writer("polygons.json", {"background", "road"});
///     writer.add_image("a.jpg", mask.size);
///     for (const Outline& outline : trace_outlines(mask)) writer.add(outline);
///     writer.commit();
class CocoWriter {
 public:
  /// The categories are the classes but the `background`, numbered from 1. Without a background
  /// the file says so, and the data sets read it with these classes and no other.
  CocoWriter(const std::filesystem::path& path, std::vector<std::string> class_names,
             std::optional<Index> background = 0)
      : file_(path), class_names_(std::move(class_names)), background_(background) {
    auto categories = nlohmann::ordered_json::array();
    for (Index label = 0; label < std::ssize(class_names_); ++label) {
      if (label == background_) continue;
      categories.push_back({{"id", category_of(label)}, {"name", class_names_[label]}});
    }
    file_.write(R"({"info":)" + detail::json_text({{"no_background", !background_}}) +
                R"(,"licenses":[],"categories":)" + detail::json_text(categories) +
                ",\n\"annotations\":[");
  }

  /// Begins the image that the next outlines belong to.
  void add_image(std::string_view file_name, Size size) {
    images_ += image_count_ == 0 ? "\n" : ",\n";
    images_ += detail::json_text({{"id", ++image_count_},
                                  {"file_name", file_name},
                                  {"width", size.width},
                                  {"height", size.height}});
    image_size_ = size;
  }

  /// Adds an object of the last image.
  void add(const Outline& outline) {
    detail::require_named_class(outline, class_names_);
    detail::require(outline.label != background_, "the background, class ", outline.label,
                    ", has no category; skip it when tracing");
    const PixelBox& box = outline.box;
    detail::require(box.lies_in(image_size_), "an outline of ", box.size, " at ", box.left, ',',
                    box.top, " is outside its image of ", image_size_, "; add the image first");
    file_.write(object_count_ == 0 ? "\n" : ",\n");
    detail::write_json_number(file_, R"({"id":)", ++object_count_);
    detail::write_json_number(file_, R"(,"image_id":)", image_count_);
    detail::write_json_number(file_, R"(,"category_id":)", category_of(outline.label));
    detail::write_json_number(file_, R"(,"iscrowd":0,"area":)", outline.area);
    detail::write_json_number(file_, R"(,"bbox":[)", box.left);
    for (const Index number : {box.top, box.size.width, box.size.height}) {
      detail::write_json_number(file_, ",", number);
    }
    std::string_view before = R"(],"segmentation":[[)";
    for (const PixelCorner corner : detail::join_holes(outline)) {
      detail::write_json_number(file_, std::exchange(before, ","), corner.x);
      detail::write_json_number(file_, ",", corner.y);
    }
    file_.write("]]}");
  }

  /// Ends the file, and puts it in place of any earlier one.
  void commit() {
    file_.write("],\n\"images\":[" + images_ + "]}\n");
    file_.commit();
  }

 private:
  [[nodiscard]] Index category_of(Index label) const {
    return background_ && label > *background_ ? label : label + 1;
  }

  AtomicFile file_;
  std::vector<std::string> class_names_;
  std::optional<Index> background_;
  std::string images_;
  Size image_size_{};
  Index image_count_ = 0;
  Index object_count_ = 0;
};

}  // namespace encoding
