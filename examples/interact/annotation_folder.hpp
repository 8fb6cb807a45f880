#pragma once

// A folder of pictures that becomes a data set in the `folder` layout.

#include <filesystem>
#include <string>
#include <vector>

#include "encoding/io/image.hpp"

namespace interact {

using namespace encoding;

/// A picture under images/ has its mask at the same place under masks/. Any other is copied into
/// images/train when its mask is saved, so that the data set holds only labelled pictures.
/// Nothing outside the folder is read or written, be it through a link.
class AnnotationFolder {
 public:
  struct Picture {
    std::string name;  ///< its path in the folder
    std::filesystem::path file;
    std::filesystem::path in_data_set;
    std::filesystem::path mask;
  };

  /// `classes` are added to the folder's own.
  AnnotationFolder(const std::filesystem::path& root, const std::vector<std::string>& classes);

  [[nodiscard]] const std::vector<Picture>& pictures() const { return pictures_; }
  [[nodiscard]] const std::vector<std::string>& classes() const { return classes_; }
  /// How many pictures were left out as links to other places.
  [[nodiscard]] Index outsiders() const { return outsiders_; }

  [[nodiscard]] Image image(const Picture& picture) const;
  /// A class for each pixel, or 255 for none. All is background until a mask is saved.
  [[nodiscard]] Image labels(const Picture& picture, Size size) const;
  /// It changes whenever the mask does.
  [[nodiscard]] std::string version(const Picture& picture) const;

  /// Each file is replaced whole or not at all, and is on disk when these return.
  void save(const Picture& picture, const Image& labels) const;
  void add_class(const std::string& name);

 private:
  [[nodiscard]] bool holds(const std::filesystem::path& path) const;
  /// The path itself, unless it leads out of the folder.
  [[nodiscard]] std::filesystem::path inside(const std::filesystem::path& path) const;
  void find_pictures();
  void write_classes(const std::vector<std::string>& classes) const;

  std::filesystem::path root_;
  std::vector<Picture> pictures_;
  std::vector<std::string> classes_;
  Index outsiders_ = 0;
};

}  // namespace interact
