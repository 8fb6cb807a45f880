#pragma once

#include <algorithm>
#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "encoding/io/text_lines.hpp"

namespace encoding {
namespace detail {

/// What systems and tools leave among people's files.
inline bool is_clutter(const std::filesystem::path& path) {
  const std::string name = path.filename().string();
  return name.starts_with('.') || name == "__MACOSX" || name == "@eaDir";
}

/// Formats that we cannot decode count too, so that they are refused and not silently left out.
inline bool has_image_extension(const std::filesystem::path& path) {
  constexpr std::string_view known =
      ".jpg.jpeg.jpe.jfif.png.tif.tiff.bmp.gif.webp.heic.heif.avif.jp2.j2k.ppm.pgm.pbm.pnm.tga.";
  const std::string extension = lower_case(path.extension().string());
  return extension.size() > 1 && known.find(extension + '.') != std::string_view::npos;
}

inline bool is_folder(const std::filesystem::path& path) {
  std::error_code absent;
  return std::filesystem::is_directory(path, absent);
}
inline bool is_file(const std::filesystem::path& path) {
  std::error_code absent;
  return std::filesystem::is_regular_file(path, absent);
}

/// What a folder holds, less clutter, in bytewise order. Nothing, if it is no folder.
inline std::vector<std::filesystem::directory_entry> folder_entries(
    const std::filesystem::path& folder) {
  std::vector<std::filesystem::directory_entry> entries;
  if (!is_folder(folder)) return entries;
  std::error_code error;
  for (std::filesystem::directory_iterator next(folder, error), end; !error && next != end;
       next.increment(error)) {
    if (!is_clutter(next->path())) entries.push_back(*next);
  }
  if (error) refuse_unreadable(folder, error.value());
  std::ranges::sort(entries, {}, [](const auto& entry) -> auto& { return entry.path().native(); });
  return entries;
}

/// The files of one folder whose extension, in any case, is that one.
inline std::vector<std::filesystem::path> files_ending_in(const std::filesystem::path& folder,
                                                          std::string_view extension) {
  std::vector<std::filesystem::path> files;
  for (const auto& entry : folder_entries(folder)) {
    if (lower_case(entry.path().extension().native()) == extension) files.push_back(entry.path());
  }
  return files;
}

/// The files at any depth that `wanted` accepts, in bytewise order. Links are followed, but not
/// round in circles.
template <class Predicate>
std::vector<std::filesystem::path> find_files(const std::filesystem::path& folder,
                                              const Predicate& wanted) {
  std::vector<std::filesystem::path> files;
  for (std::vector<std::vector<std::filesystem::path>> open{{folder}}; !open.empty();) {
    const std::vector<std::filesystem::path> trail = std::move(open.back());
    open.pop_back();
    for (const auto& entry : folder_entries(trail.back())) {
      std::error_code error;
      const auto is_same = [&](const auto& above) {
        return equivalent(above, entry.path(), error);
      };
      if (!entry.is_directory(error)) {
        if (wanted(entry.path())) files.push_back(entry.path());
      } else if (std::ranges::none_of(trail, is_same)) {
        open.push_back(trail);
        open.back().push_back(entry.path());
      }
    }
  }
  std::ranges::sort(files, {}, [](const auto& path) -> auto& { return path.native(); });
  return files;
}

/// Whether `find_files` would find any, within a few levels.
template <class Predicate>
bool has_file(const std::filesystem::path& folder, const Predicate& wanted, int levels = 8) {
  std::error_code error;
  for (std::filesystem::directory_iterator next(folder, error), end; !error && next != end;
       next.increment(error)) {
    const std::filesystem::path& path = next->path();
    if (is_clutter(path)) continue;
    if (is_folder(path) ? levels > 1 && has_file(path, wanted, levels - 1) : wanted(path)) {
      return true;
    }
  }
  return false;
}

}  // namespace detail

/// The image files under a folder, at any depth, in bytewise order. Hidden files are passed over.
inline std::vector<std::filesystem::path> find_images(const std::filesystem::path& folder) {
  return detail::find_files(folder, detail::has_image_extension);
}

}  // namespace encoding
