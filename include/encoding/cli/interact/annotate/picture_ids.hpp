#pragma once

#include <string>

#include "encoding/interactive/annotation_folder.hpp"

namespace encoding::detail::program::interact {

/// Requests name a picture by this, and never by a path.
inline std::string id_of(const AnnotationPicture& picture) {
  return Digest().add(picture.file.string()).hex();
}

/// It changes when the file does.
inline std::string stamp_of(const std::filesystem::path& file) {
  return Digest().add_file(file).hex();
}

}  // namespace encoding::detail::program::interact
