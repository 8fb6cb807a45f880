#pragma once

#include <bit>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "encoding/comm/host_collectives.hpp"
#include "encoding/data/labels/label_files.hpp"
#include "encoding/data/sample.hpp"
#include "encoding/io/coco_writer.hpp"
#include "encoding/io/outline_tracer.hpp"
#include "encoding/io/outputs.hpp"

// What `predict --polygons` writes: one COCO file for the images of all ranks.
namespace encoding::detail::program::segment {

inline std::filesystem::path polygons_file(const std::filesystem::path& out) {
  return out / "polygons.json";
}

/// The labels that are no objects: no data, and the background if a class has that name.
inline std::vector<Index> untraced_classes(const std::vector<std::string>& class_names) {
  const std::optional<Index> background = background_class(class_names);
  return {ignored, background.value_or(ignored)};
}

/// Keeps the outlines of one rank's images, until the ranks write them together.
class PolygonCollector {
 public:
  explicit PolygonCollector(std::vector<std::string> class_names)
      : class_names_(std::move(class_names)) {}

  /// A tracer for the rows of the image at that position among those of all ranks.
  [[nodiscard]] OutlineTracer tracer_for(Index image, Size size) {
    Packed& packed = packed_[image] = {size.height, size.width};
    return {size.width, [&packed](const Outline& outline) { pack(outline, packed); },
            untraced_classes(class_names_)};
  }

  /// Leaves out an image whose rows ended early.
  void forget(Index image) { packed_.erase(image); }

  /// Every rank calls it, and the first writes. Image i is `names[i]`, and must have been added on
  /// rank i % ranks or on none. The file does not depend on the number of ranks.
  void write(const std::filesystem::path& file, const std::vector<std::string>& names,
             const Outputs& outputs, CommunicatorRef world) const {
    if (world.rank() != 0) return gather_into(nullptr, names, world);
    outputs.write(file, [&](const std::filesystem::path& draft) {
      CocoWriter writer(draft, class_names_, background_class(class_names_));
      gather_into(&writer, names, world);
      writer.commit();
    });
  }

 private:
  /// An image's size and its outlines, as numbers that ranks can send.
  using Packed = std::vector<Index>;

  static void pack(const Outline& outline, Packed& packed) {
    const PixelBox& box = outline.box;
    packed.insert(packed.end(), {outline.label, outline.area, box.top, box.left, box.size.height,
                                 box.size.width, std::ssize(outline.rings)});
    for (const Ring& ring : outline.rings) {
      packed.push_back(std::ssize(ring));
      for (const PixelCorner corner : ring) packed.push_back(std::bit_cast<Index>(corner));
    }
  }

  static void unpack(std::string_view bytes, const std::string& file_name, CocoWriter& writer) {
    const auto next = [&] {
      Index number = 0;
      bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(&number), sizeof number));
      return number;
    };
    writer.add_image(file_name, {next(), next()});
    while (!bytes.empty()) {
      Outline outline{next(), next(), {next(), next(), {next(), next()}}};
      outline.rings.resize(next());
      for (Ring& ring : outline.rings) {
        ring.resize(next());
        for (PixelCorner& corner : ring) corner = std::bit_cast<PixelCorner>(next());
      }
      writer.add(outline);
    }
  }

  // The ranks send one image each at a time, so that none of them holds all the others' outlines.
  void gather_into(CocoWriter* writer, const std::vector<std::string>& names,
                   CommunicatorRef world) const {
    for (Index image = 0; image < std::ssize(names);) {
      std::string_view own;
      if (const auto found = packed_.find(image + world.rank()); found != packed_.end()) {
        own = {reinterpret_cast<const char*>(found->second.data()),
               found->second.size() * sizeof(Index)};
      }
      for (const std::string& bytes : gather(world, own)) {
        if (writer != nullptr && !bytes.empty()) unpack(bytes, names[image], *writer);
        ++image;
      }
    }
  }

  std::vector<std::string> class_names_;
  std::map<Index, Packed> packed_;
};

}  // namespace encoding::detail::program::segment
