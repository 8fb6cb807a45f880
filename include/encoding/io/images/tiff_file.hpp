#pragma once

#include <tiffio.h>

#include <algorithm>
#include <array>
#include <cstdarg>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "encoding/core/error.hpp"
#include "encoding/io/images/exif.hpp"

namespace encoding::detail {

inline bool is_tiff(std::string_view bytes) {
  const std::size_t version = integer_at(bytes, 2, 2, bytes.starts_with("MM"));
  return (bytes.starts_with("II") || bytes.starts_with("MM")) && (version == 42 || version == 43);
}

using TiffHandle = std::unique_ptr<TIFF, void (*)(TIFF*)>;

/// Options under which libtiff writes its last error to a string, and drops its warnings.
class QuietTiffOptions {
 public:
  explicit QuietTiffOptions(std::string* error) {
    TIFFOpenOptionsSetErrorHandlerExtR(get(), keep_message, error);
    TIFFOpenOptionsSetWarningHandlerExtR(get(), keep_message, nullptr);
  }
  [[nodiscard]] TIFFOpenOptions* get() const { return options_.get(); }

 private:
  __attribute__((format(printf, 4, 0))) static int keep_message(TIFF* /*tiff*/, void* target,
                                                                const char* /*module*/,
                                                                const char* format, va_list parts) {
    std::array<char, 200> message{};
    if (target != nullptr && std::vsnprintf(message.data(), message.size(), format, parts) > 0) {
      *static_cast<std::string*>(target) = message.data();
    }
    return 1;
  }

  std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)> options_{TIFFOpenOptionsAlloc(),
                                                                        TIFFOpenOptionsFree};
};

/// A TIFF that is open for reading, in memory or on disk. It belongs to one thread at a time.
class TiffFile {
 public:
  explicit TiffFile(std::string_view bytes) : bytes_(bytes), length_(bytes.size()) {
    tiff_.reset(TIFFClientOpenExt(
        "TIFF", "rm", this, read, [](thandle_t, void*, tmsize_t) { return tmsize_t{-1}; }, seek,
        [](thandle_t) { return 0; },
        [](thandle_t self) -> toff_t { return static_cast<TiffFile*>(self)->bytes_.size(); },
        nullptr, nullptr, QuietTiffOptions(&error_).get()));
    check(tiff_ != nullptr);
  }
  /// Only the header is read. A mapping of the file would count as the program's memory.
  explicit TiffFile(const std::filesystem::path& path) : name_(path) {
    tiff_.reset(TIFFOpenExt(path.c_str(), "rm", QuietTiffOptions(&error_).get()));
    check(tiff_ != nullptr);
    length_ = TIFFGetSizeProc(get())(TIFFClientdata(get()));
  }
  TiffFile(const TiffFile&) = delete;
  TiffFile& operator=(const TiffFile&) = delete;
  ~TiffFile() = default;

  [[nodiscard]] TIFF* get() const { return tiff_.get(); }
  /// Its path; empty in memory.
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::uint64_t length() const { return length_; }

  void check(bool succeeded) const {
    require(succeeded, "the TIFF is damaged or cut off (", error_, "); copy or export it again");
  }
  void go_to_page(int page) const {
    if (static_cast<int>(TIFFCurrentDirectory(get())) == page) return;
    check(TIFFSetDirectory(get(), static_cast<tdir_t>(page)) != 0);
  }

  template <class Field>
  [[nodiscard]] Field field(std::uint32_t tag, Field fallback) const {
    TIFFGetField(get(), tag, &fallback);
    return fallback;
  }
  /// The values of a tag that libtiff need not know; none if it is absent or has another type.
  template <class Value>
  [[nodiscard]] std::vector<Value> list(std::uint32_t tag, TIFFDataType type) const {
    const TIFFField* const kind = TIFFFindField(get(), tag, type);
    if (kind == nullptr) return {};
    const Value* values = nullptr;
    std::uint32_t count = 0;
    if (TIFFFieldPassCount(kind) == 0) {  // Text, in the versions that know the tag.
      if (type != TIFF_ASCII || TIFFGetField(get(), tag, &values) == 0) return {};
      count = static_cast<std::uint32_t>(std::strlen(reinterpret_cast<const char*>(values)));
    } else if (TIFFFieldReadCount(kind) == TIFF_VARIABLE2) {
      TIFFGetField(get(), tag, &count, &values);
    } else {
      std::uint16_t short_count = 0;
      TIFFGetField(get(), tag, &short_count, &values);
      count = short_count;
    }
    return values == nullptr ? std::vector<Value>() : std::vector<Value>(values, values + count);
  }
  [[nodiscard]] std::string text_of(std::uint32_t tag) const {
    const std::vector<char> letters = list<char>(tag, TIFF_ASCII);
    return {letters.begin(), std::find(letters.begin(), letters.end(), '\0')};
  }

 private:
  static tmsize_t read(thandle_t handle, void* target, tmsize_t count) {
    auto& self = *static_cast<TiffFile*>(handle);
    if (self.position_ >= self.bytes_.size()) return 0;
    const std::size_t copied = self.bytes_.copy(static_cast<char*>(target), count, self.position_);
    self.position_ += copied;
    return static_cast<tmsize_t>(copied);
  }
  static toff_t seek(thandle_t handle, toff_t offset, int origin) {
    auto& self = *static_cast<TiffFile*>(handle);
    if (origin == SEEK_CUR) offset += self.position_;
    if (origin == SEEK_END) offset += self.bytes_.size();
    return self.position_ = offset;
  }

  std::string name_;
  std::string_view bytes_;
  std::uint64_t length_ = 0;
  toff_t position_ = 0;
  std::string error_ = "bad layout";
  TiffHandle tiff_{nullptr, TIFFClose};
};

}  // namespace encoding::detail
