#pragma once

// The flags of a run, as its checkpoint and its config file keep them.

#include <charconv>
#include <filesystem>
#include <iomanip>
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "encoding/io/weights/metadata.hpp"

namespace encoding::detail {

/// Flags by name, with their values as they were typed.
using RunFlags = std::map<std::string, std::vector<std::string>>;

inline constexpr const char* flags_key = "encoding.flags";
/// Holds the learning rate as it was given, before its scaling by the ranks.
inline constexpr const char* lr_flag = "--lr";
inline constexpr const char* hold_steps_flag = "--hold-steps";
inline constexpr const char* val_whole_flag = "--val-whole";
inline constexpr std::string_view escaped_bytes_prefix = "bytes:";

/// JSON and TOML hold only Unicode, while a path may have any bytes. Such a value is stored with
/// a prefix and percent escapes, as in "bytes:/data/donn%E9es".
inline std::string to_stored_text(const std::string& value) {
  const bool is_utf8 = nlohmann::json::parse(json_text(value)) == value;
  if (is_utf8 && !value.starts_with(escaped_bytes_prefix)) return value;
  std::string stored(escaped_bytes_prefix);
  for (const unsigned char byte : value) {
    stored += byte > '~' || byte == '%' ? text('%', std::hex, std::uppercase, int{byte})
                                        : std::string(1, static_cast<char>(byte));
  }
  return stored;
}

inline std::string from_stored_text(const std::string& stored) {
  if (!stored.starts_with(escaped_bytes_prefix)) return stored;
  std::string value;
  for (std::size_t i = escaped_bytes_prefix.size(); i < stored.size(); ++i) {
    auto byte = static_cast<unsigned char>(stored[i]);
    if (byte == '%') {
      const char* const digits = stored.data() + i + 1;
      i += 2;
      require(i < stored.size() && std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2,
              "in '", stored, "', each % must have two hexadecimal digits after it");
    }
    value += static_cast<char>(byte);
  }
  return value;
}

/// Empty unless `file` is a checkpoint of one of the programs.
inline RunFlags flags_in(const std::filesystem::path& file, const Metadata& metadata) {
  const auto parse = [](const nlohmann::json& json) {
    auto flags = json.get<RunFlags>();
    for (auto& [name, values] : flags) {
      for (std::string& value : values) value = from_stored_text(value);
    }
    return flags;
  };
  return read_entry(file, metadata, flags_key, parse).value_or(RunFlags());
}

inline Metadata with_flags_entry(Metadata metadata, RunFlags flags) {
  for (auto& [name, values] : flags) {
    for (std::string& value : values) value = to_stored_text(value);
  }
  metadata[flags_key] = json_text(flags);
  return metadata;
}

}  // namespace encoding::detail
