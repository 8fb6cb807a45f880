#pragma once

// Text encodings and accents, through ICU.

#include <unicode/normalizer2.h>
#include <unicode/ucnv.h>
#include <unicode/unistr.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace encoding::detail {

inline std::string utf8_of(const icu::UnicodeString& text) {
  std::string utf8;
  return text.toUTF8String(utf8);
}

inline bool is_utf8(std::string_view text) {
  return utf8_of(icu::UnicodeString::fromUTF8(text)) == text;
}

/// How a text file is stored.
struct TextEncoding {
  const char* charset = "UTF-8";
  std::int32_t mark_bytes = 0;  ///< The length of its byte order mark.

  /// The encoding that the byte order mark names. Unmarked text is UTF-8, unless it is invalid as
  /// that: Excel and Notepad save Windows-1252 with no mark.
  static TextEncoding of(std::string_view bytes) {
    UErrorCode status = U_ZERO_ERROR;
    TextEncoding found;
    const auto size = static_cast<std::int32_t>(bytes.size());
    const char* const marked =
        ucnv_detectUnicodeSignature(std::data(bytes), size, &found.mark_bytes, &status);
    found.charset = marked != nullptr ? marked : (is_utf8(bytes) ? "UTF-8" : "windows-1252");
    return found;
  }
};

/// A text file's bytes as UTF-8.
inline std::string decode_text(std::string_view bytes) {
  const auto [charset, mark_bytes] = TextEncoding::of(bytes);
  return utf8_of(icu::UnicodeString(bytes.data() + mark_bytes,
                                    static_cast<std::int32_t>(bytes.size()) - mark_bytes, charset));
}

/// UTF-8 text as bytes in another encoding.
inline std::string encode_text(std::string_view utf8, const char* charset) {
  const icu::UnicodeString text = icu::UnicodeString::fromUTF8(utf8);
  std::string bytes(text.extract(0, text.length(), nullptr, 0, charset), '\0');
  text.extract(0, text.length(), bytes.data(), bytes.size(), charset);
  return bytes;
}

/// Unicode's NFC form. macOS stores a letter and its accent apart in file names, and this joins
/// them, so that a file's name equals the same name typed. Bytes that are not UTF-8 stay.
inline std::string composed(std::string_view text) {
  UErrorCode status = U_ZERO_ERROR;
  std::string result;
  icu::StringByteSink<std::string> sink(&result);
  icu::Normalizer2::getNFCInstance(status)->normalizeUTF8(0, text, sink, nullptr, status);
  return result;
}

}  // namespace encoding::detail
