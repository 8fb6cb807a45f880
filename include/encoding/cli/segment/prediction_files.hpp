#pragma once

// Writes what `predict` makes of one image.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "encoding/cli/segment/polygons.hpp"
#include "encoding/cli/segment/predict_jobs.hpp"
#include "encoding/cli/segment/raster_file.hpp"
#include "encoding/io/display.hpp"
#include "encoding/io/geojson_writer.hpp"
#include "encoding/io/npy.hpp"
#include "encoding/io/outputs.hpp"

namespace encoding::detail::program::segment {

/// Some rows of a prediction, or a tile of it. Pixels with no data are `ignored`.
struct PredictedRows {
  Mask classes{};
  Mask confidence{};  ///< From 0 to 255; empty unless it is wanted.

  static PredictedRows of(const Prediction& prediction, const Image& no_data) {
    PredictedRows rows{mask_of(prediction, no_data)};
    if (prediction.confidence.empty()) return rows;
    rows.confidence = rows.classes;
    for (std::size_t i = 0; i < prediction.confidence.size(); ++i) {
      std::uint16_t& level = rows.confidence.values[i];
      // 0 stands for no data.
      if (level != ignored) level = max_of<long>(std::lround(255 * prediction.confidence[i]), 1);
    }
    return rows;
  }
};

using TakeRows = std::function<void(PredictedRows)>;

inline Image overlay(const Picture& picture, const Mask& classes, const Palette& colors) {
  const Image image = displayed(picture);
  Image tinted(image.size, 3);
  for (Index i = 0; i < image.size.area(); ++i) {
    for (int c = 0; c < 3; ++c) {
      const int level = image.at(0, i)[image.channels < 3 ? 0 : c];
      const std::uint16_t label = classes.values[i];
      const int tint = label == ignored ? level : colors[label].hex() >> (16 - 8 * c) & 255;
      tinted.at(0, i)[c] = static_cast<std::uint8_t>((level + tint) / 2);
    }
  }
  return tinted;
}

/// What it points to must outlive it.
struct PredictionFiles {
  const SegmenterCard* card;
  const PredictFilesOptions* options;
  const Outputs* outputs;
  PolygonCollector* polygons;

  /// `number` is the job's position among all.
  void write(const Job& job, Index number, const Picture& picture, Prediction prediction) const {
    PredictedRows all = PredictedRows::of(prediction, picture.no_data);
    if (options->overlay) {
      outputs->write(job.overlay_file(), [&](const std::filesystem::path& draft) {
        write_png(draft, overlay(picture, all.classes, card->colors));
      });
    }
    const Shape shape = prediction.shape;
    write_rows(job, number, shape.size(), [&](const TakeRows& take) { take(std::move(all)); });
    if (!options->logits) return;
    for (Index i = 0; i < std::ssize(picture.no_data.values); ++i) {
      if (picture.no_data.values[i] == 0) continue;
      std::fill_n(&prediction.logits[i * shape.channels], shape.channels, not_a_number);
    }
    outputs->write(job.logits_file(), [&](const std::filesystem::path& draft) {
      write_npy(draft, {shape.channels, shape.height, shape.width},
                to_channels_first(prediction.logits, shape));
    });
  }

  /// `produce(take)` gives all rows to `take`, from the top.
  void write_rows(const Job& job, Index number, Size size,
                  const std::function<void(const TakeRows&)>& produce) const {
    with_drafts(job.row_files(*options), {}, [&](const std::vector<std::filesystem::path>& drafts) {
      RasterFile mask(drafts[0], size, job.place,
                      RasterStyle::of_classes(*card, options->submission));
      std::optional<RasterFile> confidence;
      if (options->confidence) confidence.emplace(drafts[1], size, job.place, RasterStyle{});
      std::optional<GeoJsonWriter> geojson;
      std::vector<OutlineTracer> tracers;
      if (options->polygons && job.has_geojson()) {
        const Georeference& place = job.place.value();
        GeoJsonWriter& writer = geojson.emplace(drafts.back(), card->class_names,
                                                place.transform().value(), place.epsg().value());
        tracers.emplace_back(
            size.width, [&writer](const Outline& outline) { writer.add(outline); },
            untraced_classes(card->class_names));
      }
      // COCO's outlines wait in memory, and no labelling tool opens a large scene.
      if (options->polygons && !(geojson && job.is_large())) {
        tracers.push_back(polygons->tracer_for(number, size));
      }
      produce([&](PredictedRows rows) {
        for (OutlineTracer& tracer : tracers) tracer.add_rows(std::span(rows.classes.values));
        mask.add_rows(std::move(rows.classes));
        if (confidence) confidence->add_rows(std::move(rows.confidence));
      });
      for (OutlineTracer& tracer : tracers) tracer.finish();
      mask.finish();
      if (confidence) confidence->finish();
      if (geojson) geojson->commit();
    });
  }

 private:
  /// `Outputs::write` for several files at once.
  void with_drafts(
      std::span<const std::string> files, std::vector<std::filesystem::path> drafts,
      const std::function<void(const std::vector<std::filesystem::path>&)>& fill) const {
    if (files.empty()) return fill(drafts);
    outputs->write(files.front(), [&](const std::filesystem::path& draft) {
      drafts.push_back(draft);
      with_drafts(files.subspan(1), drafts, fill);
    });
  }
};

}  // namespace encoding::detail::program::segment
