#pragma once

#include <gif_lib.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <new>
#include <span>
#include <string_view>
#include <vector>

#include "encoding/io/images/stored_pixels.hpp"

namespace encoding::detail {

inline bool is_gif(std::string_view bytes) { return bytes.starts_with("GIF8"); }

/// Reads a GIF's records in turn, through giflib.
class GifReader {
 public:
  explicit GifReader(std::string_view bytes) : length_(std::ssize(bytes)), rest_(bytes) {
    int error = 0;
    file_.reset(DGifOpen(this, read, &error));
    if (!file_) fail(error);
  }
  GifReader(const GifReader&) = delete;
  GifReader& operator=(const GifReader&) = delete;

  /// The indices and the palette of the first frame. The other frames need only be whole.
  StoredPixels first_frame() {
    StoredPixels pixels;
    while (pixels.palette.empty() || rest_.starts_with('!') || rest_.starts_with(',')) {
      GifRecordType record = UNDEFINED_RECORD_TYPE;
      const int status = DGifGetRecordType(file_.get(), &record);
      if (status == GIF_ERROR && file_->Error == D_GIF_ERR_WRONG_RECORD) continue;  // Padding.
      check(status);
      if (record == TERMINATE_RECORD_TYPE) fail(D_GIF_ERR_NO_IMAG_DSCR);
      if (record == EXTENSION_RECORD_TYPE) {
        read_extension();
      } else if (pixels.palette.empty()) {
        pixels = read_frame();
      } else {
        skip_frame();
      }
    }
    return pixels;
  }

 private:
  struct Close {
    void operator()(GifFileType* file) const { DGifCloseFile(file, nullptr); }
  };

  static int read(GifFileType* file, GifByteType* target, int wanted) {
    auto& self = *static_cast<GifReader*>(file->UserData);
    const auto count = static_cast<int>(self.rest_.copy(reinterpret_cast<char*>(target), wanted));
    self.rest_.remove_prefix(count);
    self.cut_off_ = self.cut_off_ || count < wanted;
    return count;
  }

  [[noreturn]] void fail(int error) const {
    require(!cut_off_, "the GIF is cut off; copy it again");
    if (error == D_GIF_ERR_NOT_ENOUGH_MEM) throw std::bad_alloc();
    const char* const reason = GifErrorString(error);
    refuse("the GIF is damaged (", reason != nullptr ? reason : "unknown",
           "); copy or export it again");
  }
  void check(int status) const {
    if (status == GIF_ERROR) fail(file_->Error);
  }

  void read_extension() {
    int kind = 0;
    GifByteType* block = nullptr;  // Its length, and then its content.
    check(DGifGetExtension(file_.get(), &kind, &block));
    if (GraphicsControlBlock control{}; kind == GRAPHICS_EXT_FUNC_CODE && block != nullptr &&
                                        DGifExtensionToGCB(*block, block + 1, &control) == GIF_OK) {
      transparent_ = control.TransparentColor;
    }
    while (block != nullptr) check(DGifGetExtensionNext(file_.get(), &block));
  }

  /// The frame's own palette, else the file's, else greys.
  [[nodiscard]] Palette frame_palette() const {
    const ColorMapObject* const map =
        file_->Image.ColorMap != nullptr ? file_->Image.ColorMap : file_->SColorMap;
    Palette palette;
    if (map == nullptr) {
      for (int grey = 0; grey < 256; ++grey) palette.push_back(Color::from_hex(grey * 0x010101));
      return palette;
    }
    for (const GifColorType& color : std::span(map->Colors, map->ColorCount)) {
      palette.push_back({color.Red, color.Green, color.Blue});
    }
    return palette;
  }

  StoredPixels read_frame() {
    check(DGifGetImageDesc(file_.get()));
    const GifImageDesc frame = file_->Image;
    const Size size{max_of(file_->SHeight, frame.Top + frame.Height),
                    max_of(file_->SWidth, frame.Left + frame.Width)};
    require_sane_size(size);
    require_sane_size({frame.Height, frame.Width});
    constexpr Index best_lzw_ratio = 2731;
    require(size.area() / best_lzw_ratio <= length_, "the GIF is cut off; copy it again");

    StoredPixels pixels{
        .raster = Mask(size, 1, static_cast<std::uint16_t>(max_of(transparent_, 0))),
        .palette = frame_palette()};
    if (transparent_ != NO_TRANSPARENT_COLOR) {
      pixels.palette_alpha.assign(transparent_ + 1, 255);
      pixels.palette_alpha.back() = 0;
    }
    std::vector<GifPixelType> row(frame.Width);
    const auto read_rows = [&](int first, int step) {
      for (int y = first; y < frame.Height; y += step) {
        check(DGifGetLine(file_.get(), row.data(), frame.Width));
        std::ranges::copy(row, pixels.raster.at(frame.Top + y, frame.Left));
      }
    };
    read_rows(0, frame.Interlace ? 8 : 1);
    for (int step = 8; frame.Interlace && step > 1; step /= 2) read_rows(step / 2, step);
    return pixels;
  }

  void skip_frame() {
    check(DGifGetImageDesc(file_.get()));
    int code_size = 0;
    GifByteType* block = nullptr;
    check(DGifGetCode(file_.get(), &code_size, &block));
    while (block != nullptr) check(DGifGetCodeNext(file_.get(), &block));
  }

  Index length_;
  std::string_view rest_;
  bool cut_off_ = false;
  int transparent_ = NO_TRANSPARENT_COLOR;
  std::unique_ptr<GifFileType, Close> file_;
};

inline StoredPixels decode_gif(std::string_view bytes) { return GifReader(bytes).first_frame(); }

}  // namespace encoding::detail
