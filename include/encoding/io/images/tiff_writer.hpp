#pragma once

#include <tiffio.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <exception>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "encoding/io/atomic_file.hpp"
#include "encoding/io/images/tiff.hpp"

namespace encoding::detail {

struct TiffWriterOptions {
  Size size{};
  int bits = 8;       ///< 8 or 16
  Palette palette{};  ///< Empty for grey.
  std::optional<int> no_data{};
  std::optional<Georeference> place{};
};

/// Writes one band, row by row, as a tiled and compressed TIFF. It holds one row of tiles. The file
/// appears, whole, in `finish`.
class TiffWriter {
 public:
  TiffWriter(const std::filesystem::path& path, const TiffWriterOptions& options)
      : path_(path), file_(path), size_(options.size), bits_(options.bits) {
    // Offsets of 32 bits end at 4 GiB, and incompressible tiles grow a little.
    const bool is_big = size_.area() * bits_ / 8 > Index{3} << 30;
    tiff_.reset(TIFFClientOpenExt(
        "TIFF", is_big ? "w8" : "w", this, [](thandle_t, void*, tmsize_t) { return tmsize_t{0}; },
        write, seek, [](thandle_t) { return 0; },
        [](thandle_t self) -> toff_t { return static_cast<TiffWriter*>(self)->length_; }, nullptr,
        nullptr, QuietTiffOptions(&error_).get()));
    check(tiff_ != nullptr);
    set(TIFFTAG_IMAGEWIDTH, static_cast<std::uint32_t>(size_.width));
    set(TIFFTAG_IMAGELENGTH, static_cast<std::uint32_t>(size_.height));
    set(TIFFTAG_TILEWIDTH, std::uint32_t{tile_side});
    set(TIFFTAG_TILELENGTH, std::uint32_t{tile_side});
    set(TIFFTAG_BITSPERSAMPLE, bits_);
    set(TIFFTAG_SAMPLESPERPIXEL, 1);
    set(TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG);
    set(TIFFTAG_COMPRESSION, COMPRESSION_ADOBE_DEFLATE);
    set(TIFFTAG_PHOTOMETRIC,
        options.palette.empty() ? PHOTOMETRIC_MINISBLACK : PHOTOMETRIC_PALETTE);
    if (!options.palette.empty()) set_palette(options.palette);
    if (options.no_data) set_text(Tiff::no_data_tag, text(*options.no_data));
    if (options.place) set_place(*options.place);
  }
  TiffWriter(const TiffWriter&) = delete;
  TiffWriter& operator=(const TiffWriter&) = delete;
  ~TiffWriter() = default;

  /// The next rows, of the picture's width.
  void add_rows(const Mask& rows) {
    for (Index y = 0; y < rows.size.height; ++y) {
      waiting_.insert(waiting_.end(), rows.at(y), rows.at(y + 1));
      const Index held = std::ssize(waiting_) / size_.width;
      if (held == tile_side || top_ + held == size_.height) write_tiles(held);
    }
  }

  void finish() {
    if (top_ != size_.height) throw Error(text(path_.string(), " got ", top_, " of its rows"));
    check(TIFFFlush(tiff_.get()) != 0);
    tiff_.reset();
    file_.commit();
  }

 private:
  static constexpr Index tile_side = 256;

  void check(bool succeeded) const {
    if (failure_) std::rethrow_exception(failure_);
    if (!succeeded) throw Error(text("cannot write ", path_.string(), ": ", error_));
  }
  template <class... Values>
  void set(std::uint32_t tag, Values... values) {
    check(TIFFSetField(tiff_.get(), tag, values...) != 0);
  }

  /// Makes a tag known to libtiff, unless it is.
  const TIFFField* declare(std::uint32_t tag, TIFFDataType type) {
    static std::array<char, 4> name{"Geo"};
    const bool is_text = type == TIFF_ASCII;
    const auto count = static_cast<short>(is_text ? TIFF_VARIABLE : TIFF_VARIABLE2);
    const TIFFFieldInfo info{
        tag,        count, count, type, FIELD_CUSTOM, 1, static_cast<unsigned char>(!is_text),
        name.data()};
    check(TIFFMergeFieldInfo(tiff_.get(), &info, 1) == 0);
    return TIFFFindField(tiff_.get(), tag, type);
  }
  template <class Value>
  void set_list(std::uint32_t tag, TIFFDataType type, const std::vector<Value>& values) {
    if (values.empty()) return;
    declare(tag, type);
    set(tag, static_cast<std::uint32_t>(values.size()), values.data());
  }
  void set_text(std::uint32_t tag, const std::string& letters) {
    if (letters.empty()) return;
    if (TIFFFieldPassCount(declare(tag, TIFF_ASCII)) == 0) return set(tag, letters.c_str());
    set(tag, static_cast<std::uint32_t>(letters.size() + 1), letters.c_str());
  }

  void set_place(const Georeference& place) {
    set_list(Georeference::pixel_scale_tag, TIFF_DOUBLE, place.pixel_scale);
    set_list(Georeference::tie_points_tag, TIFF_DOUBLE, place.tie_points);
    set_list(Georeference::matrix_tag, TIFF_DOUBLE, place.matrix);
    set_list(Georeference::keys_tag, TIFF_SHORT, place.keys);
    set_list(Georeference::key_numbers_tag, TIFF_DOUBLE, place.key_numbers);
    set_text(Georeference::key_texts_tag, place.key_texts);
    set_list(Georeference::sensor_model_tag, TIFF_DOUBLE, place.sensor_model);
  }

  void set_palette(Palette palette) {
    palette.resize(std::size_t{1} << bits_);
    std::array<std::vector<std::uint16_t>, 3> levels;
    for (const Color& color : palette) {
      levels[0].push_back(257 * color.red);
      levels[1].push_back(257 * color.green);
      levels[2].push_back(257 * color.blue);
    }
    set(TIFFTAG_COLORMAP, levels[0].data(), levels[1].data(), levels[2].data());
  }

  void write_tiles(Index rows) {
    for (Index left = 0; left < size_.width; left += tile_side) {
      if (bits_ == 8) write_tile<std::uint8_t>(left, rows);
      if (bits_ == 16) write_tile<std::uint16_t>(left, rows);
    }
    top_ += rows;
    waiting_.clear();
  }
  template <class Value>
  void write_tile(Index left, Index rows) {
    Raster<Value> tile({tile_side, tile_side});
    for (Index y = 0; y < rows; ++y) {
      std::copy_n(waiting_.begin() + y * size_.width + left, min_of(tile_side, size_.width - left),
                  tile.at(y));
    }
    check(TIFFWriteTile(tiff_.get(), tile.values.data(), static_cast<std::uint32_t>(left),
                        static_cast<std::uint32_t>(top_), 0, 0) >= 0);
  }

  /// An exception must not pass through libtiff, so it waits for the next `check`.
  static tmsize_t write(thandle_t handle, void* bytes, tmsize_t count) {
    auto& self = *static_cast<TiffWriter*>(handle);
    try {
      self.file_.write_at(self.position_,
                          {static_cast<const char*>(bytes), static_cast<std::size_t>(count)});
    } catch (...) {
      self.failure_ = std::current_exception();
      return -1;
    }
    self.position_ += count;
    self.length_ = max_of(self.length_, self.position_);
    return count;
  }
  static toff_t seek(thandle_t handle, toff_t offset, int origin) {
    auto& self = *static_cast<TiffWriter*>(handle);
    if (origin == SEEK_CUR) offset += self.position_;
    if (origin == SEEK_END) offset += self.length_;
    return self.position_ = offset;
  }

  std::filesystem::path path_;
  AtomicFile file_;
  Size size_;
  int bits_;
  Index top_ = 0;                       // the first row that is not written
  std::vector<std::uint16_t> waiting_;  // rows from there on
  toff_t position_ = 0;
  toff_t length_ = 0;
  std::string error_;
  std::exception_ptr failure_;
  TiffHandle tiff_{nullptr, TIFFClose};
};

}  // namespace encoding::detail
