#pragma once

// The images that `predict` is given, and the files that it writes for each.

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "encoding/cli/segment/options.hpp"
#include "encoding/io/find_images.hpp"
#include "encoding/io/geotiff.hpp"
#include "encoding/io/large_scene.hpp"

namespace encoding::detail::program::segment {

struct Job {
  std::filesystem::path image;
  std::string stem;  // of the files to write, with their folder
  std::string name;  // of the image, under the folder that was given
  std::optional<Georeference> place = georeference_of(image);
  std::optional<SceneHeader> header = SceneHeader::of(image);

  [[nodiscard]] bool is_large() const { return header && header->is_large; }
  [[nodiscard]] bool is_scene() const { return place || is_large(); }
  [[nodiscard]] bool fits_in_memory() const { return !header || is_sane_size(header->size); }
  /// GeoJSON needs a transform, and names the coordinate system by its EPSG code.
  [[nodiscard]] bool has_geojson() const { return place && place->transform() && place->epsg(); }

  [[nodiscard]] std::string mask_file() const { return stem + extension(); }
  [[nodiscard]] std::string confidence_file() const { return stem + ".confidence" + extension(); }
  [[nodiscard]] std::string geojson_file() const { return stem + ".geojson"; }
  [[nodiscard]] std::string logits_file() const { return stem + ".npy"; }
  [[nodiscard]] std::string overlay_file() const { return stem + ".overlay.png"; }

  /// The files that are written row by row, in this order.
  [[nodiscard]] std::vector<std::string> row_files(const PredictFilesOptions& options) const {
    std::vector<std::string> files{mask_file()};
    if (options.confidence) files.push_back(confidence_file());
    if (options.polygons && has_geojson()) files.push_back(geojson_file());
    return files;
  }
  [[nodiscard]] std::vector<std::string> files(const PredictFilesOptions& options) const {
    std::vector<std::string> all = row_files(options);
    if (options.logits) all.push_back(logits_file());
    if (options.overlay) all.push_back(overlay_file());
    return all;
  }

 private:
  [[nodiscard]] const char* extension() const {
    return place || !fits_in_memory() ? ".tif" : ".png";
  }
};

inline std::filesystem::path resolved(const std::filesystem::path& path) {
  return std::filesystem::weakly_canonical(std::filesystem::absolute(path));
}

inline bool is_inside(const std::filesystem::path& path, const std::filesystem::path& folder) {
  return resolved(path).native().starts_with((resolved(folder) / "").native());
}

/// Refuses to write one file twice.
inline void require_distinct(const std::vector<Job>& jobs, const PredictFilesOptions& options) {
  std::map<std::filesystem::path, const Job*> writers;
  for (const Job& job : jobs) {
    for (const std::string& file : job.files(options)) {
      const auto [writer, is_first] = writers.emplace(resolved(file), &job);
      require(is_first, writer->second->image.string(), " and ", job.image.string(),
              " would both give ", file, "; rename one, or predict them apart");
    }
  }
}

inline void require_within_limits(const Job& job, const PredictFilesOptions& options) {
  if (!job.header || job.fits_in_memory()) return;
  job.header->require_within_limit(job.image);
  require(!options.logits && !options.overlay, job.image.string(), " is ", job.header->size,
          ", but --logits and --overlay take at most ", max_pixels,
          " pixels; drop them, and look at the mask in a GIS");
}

inline std::vector<Job> list_jobs(const PredictFilesOptions& options) {
  require(!std::filesystem::exists(options.out) || std::filesystem::is_directory(options.out),
          "--out wants a folder, but ", options.out.string(), " is a file");
  std::vector<Job> jobs;
  const auto add = [&](const std::filesystem::path& image, const std::filesystem::path& name) {
    jobs.push_back({image, (options.out / name).replace_extension().string(), name.string()});
  };
  for (const std::filesystem::path input :
       options.inputs) {  // NOLINT(performance-implicit-conversion-in-loop)
    require(std::filesystem::exists(input), "there is no image or folder ", input.string());
    if (!std::filesystem::is_directory(input)) {
      add(input, input.filename());
      continue;
    }
    const std::size_t before = jobs.size();
    const bool holds_out = is_inside(options.out, input) && !is_inside(input / "x", options.out);
    for (const std::filesystem::path& image : find_images(input)) {
      if (!holds_out || !is_inside(image, options.out)) add(image, image.lexically_relative(input));
    }
    require(jobs.size() > before, "there are no images in ", input.string());
  }
  require_distinct(jobs, options);
  for (const Job& job : jobs) require_within_limits(job, options);
  return jobs;
}

}  // namespace encoding::detail::program::segment
