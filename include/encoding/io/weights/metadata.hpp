#pragma once

// The entries that Encoding adds to the metadata of a weights file. Each is JSON.

#include <exception>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "encoding/core/words.hpp"
#include "encoding/io/weights.hpp"

namespace encoding {

/// The version of the layout of checkpoints and of the weights that describe themselves. Files of
/// an earlier version are migrated as they are read.
inline constexpr int checkpoint_format = 2;

namespace detail {

inline constexpr const char* format_key = "encoding.format";

/// JSON as text. Bytes that are not UTF-8, as in some file names, become U+FFFD.
inline std::string json_text(const nlohmann::ordered_json& value) {
  return value.dump(-1, ' ', false, nlohmann::ordered_json::error_handler_t::replace);
}

template <class T>
nlohmann::ordered_json or_null(const std::optional<T>& value) {
  return value ? nlohmann::ordered_json(*value) : nlohmann::ordered_json();
}

/// The version that a file's entries are written in. A later one than this library's is refused.
inline int format_of(const std::filesystem::path& file, const Metadata& metadata) {
  const auto format = metadata.find(format_key);
  if (format == metadata.end()) return checkpoint_format;
  for (int version = 1; version <= checkpoint_format; ++version) {
    if (format->second == text(version)) return version;
  }
  refuse(file.string(), " has format version ", printable(format->second),
         ", but this program reads versions 1 to ", checkpoint_format, "; use a newer Encoding");
}

/// `read(json)` of the metadata under a key, if there is any. The reader of an entry that has
/// changed between versions asks `format_of`, and migrates it.
template <class Read>
auto read_entry(const std::filesystem::path& file, const Metadata& metadata, const char* key,
                Read read) -> std::optional<decltype(read(nlohmann::json()))> {
  format_of(file, metadata);
  const auto entry = metadata.find(key);
  if (entry == metadata.end()) return std::nullopt;
  try {
    return read(nlohmann::json::parse(entry->second));
  } catch (const std::exception& error) {
    refuse(file.string(), " is damaged: its metadata ", key, " cannot be read (",
           printable(error.what()), ')');
  }
}

/// Metadata with one entry, and the version that it is written in.
inline Metadata versioned_entry(const char* key, const nlohmann::ordered_json& json) {
  return {{format_key, text(checkpoint_format)}, {key, json_text(json)}};
}

}  // namespace detail
}  // namespace encoding
