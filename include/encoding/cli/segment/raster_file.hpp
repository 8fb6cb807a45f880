#pragma once

// A predicted mask or confidence map on its way to a PNG or a TIFF, row by row.

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <utility>
#include <vector>

#include "encoding/inference/segmenter_card.hpp"
#include "encoding/io/images/tiff_writer.hpp"
#include "encoding/io/png.hpp"

namespace encoding::detail::program::segment {

/// How values are stored. `ignored` becomes the no-data value.
struct RasterStyle {
  std::vector<std::uint16_t> ids{};  ///< What is stored for each value; empty for the value itself.
  Palette palette{};                 ///< Of the stored ids; empty for grey.
  std::uint16_t no_data = 0;

  /// No data is what the data sets read as unlabelled. A `submission` has the benchmark's own ids.
  static RasterStyle of_classes(const SegmenterCard& card, bool submission) {
    RasterStyle style{.palette = card.colors};
    if (submission) {
      style.ids = card.prediction_ids;
      style.palette.assign(std::ranges::max(style.ids) + 1, {});
      for (Index c = 0; c < card.spec.classes; ++c) style.palette[style.ids[c]] = card.colors[c];
    }
    style.no_data = style.palette.size() > 255 ? ignored : 255;
    return style;
  }
};

/// The path's extension chooses the format. A TIFF is written as its rows come, with the place on
/// the map if there is one.
class RasterFile {
 public:
  RasterFile(std::filesystem::path path, Size size, const std::optional<Georeference>& place,
             RasterStyle style)
      : path_(std::move(path)), style_(std::move(style)) {
    if (path_.extension() == ".tif") {
      tiff_.emplace(path_, TiffWriterOptions{size, style_.no_data > 255 ? 16 : 8, style_.palette,
                                             style_.no_data, place});
    } else {
      whole_.size = size;
      whole_.values.reserve(size.area());
    }
  }

  void add_rows(Mask rows) {
    for (std::uint16_t& value : rows.values) {
      value = value == ignored ? style_.no_data : (style_.ids.empty() ? value : style_.ids[value]);
    }
    if (tiff_) return tiff_->add_rows(rows);
    whole_.values.insert(whole_.values.end(), rows.values.begin(), rows.values.end());
  }

  void finish() {
    if (tiff_) return tiff_->finish();
    if (!style_.palette.empty()) return write_png(path_, whole_, style_.palette);
    Image grey(whole_.size);
    std::ranges::copy(whole_.values, grey.values.begin());
    write_png(path_, grey);
  }

 private:
  std::filesystem::path path_;
  RasterStyle style_;
  std::optional<TiffWriter> tiff_;
  Mask whole_;
};

}  // namespace encoding::detail::program::segment
