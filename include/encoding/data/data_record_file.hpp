#pragma once

// A DataRecord to and from the metadata of a weights file.

#include <exception>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "encoding/data/data_record.hpp"
#include "encoding/io/text/fields.hpp"
#include "encoding/io/weights.hpp"

namespace encoding {
namespace detail {

inline constexpr const char* data_record_key = "encoding.data";

inline Exif exif_named(const std::string& name) {
  if (name == "automatic") return Exif::automatic;
  require(name == "apply" || name == "ignore", "exif is '", name, "'");
  return name == "apply" ? Exif::apply : Exif::ignore;
}

inline DataRecord parse_data_record(const nlohmann::json& json) {
  DataRecord record{.rules = json.at("rules").get<int>(),
                    .exif = exif_named(json.value("exif", "automatic")),
                    .plain_reading_fits = json.value("plain_reading_fits", false)};
  if (json.contains("val_fraction")) record.val_fraction = json["val_fraction"].get<double>();
  if (json.contains("reading_given")) record.reading_given = json["reading_given"].get<bool>();
  return record;
}

/// Format 1 has no record, but a run's files keep its flags, each with a list of values.
inline DataRecord data_record_from_flags(const nlohmann::json& flags) {
  const auto value = [&](const char* flag, const char* otherwise) {
    const bool given = flags.contains(flag) && !flags[flag].empty();
    return given ? lower_case(trimmed(flags[flag].back().get<std::string>())) : otherwise;
  };
  const std::string fraction = value("--val-fraction", "0");
  const auto held_out = parse_number<double>(fraction.substr(fraction.starts_with('+') ? 1 : 0));
  return {.rules = 1,
          .val_fraction = held_out == 0.0 ? std::nullopt : held_out,
          .exif = exif_named(value("--exif", "automatic")),
          .reading_given = flags.contains("--label-map") || flags.contains("--ignore-index") ||
                           value("--reduce-zero-label", "false") != "false"};
}

}  // namespace detail

/// `metadata`, with the record added to it.
inline Metadata with_data_record(Metadata metadata, const DataRecord& record) {
  nlohmann::ordered_json json{{"rules", record.rules}};
  if (record.val_fraction) json["val_fraction"] = *record.val_fraction;
  if (record.exif != Exif::automatic) {
    json["exif"] = record.exif == Exif::apply ? "apply" : "ignore";
  }
  if (record.reading_given) json["reading_given"] = *record.reading_given;
  if (record.plain_reading_fits) json["plain_reading_fits"] = true;
  metadata[detail::data_record_key] = json.dump();
  return metadata;
}

/// The record in the metadata of `file`; none if another program wrote it. A file of format 1 gets
/// the record that its flags imply.
inline std::optional<DataRecord> data_record_in(const std::filesystem::path& file,
                                                const Metadata& metadata) {
  const auto entry = metadata.find(detail::data_record_key);
  const auto format = metadata.find("encoding.format");
  const auto flags = metadata.find("encoding.flags");
  DataRecord record{.rules = 1};
  try {
    if (entry != metadata.end()) {
      record = detail::parse_data_record(nlohmann::json::parse(entry->second));
    } else if (format == metadata.end() || format->second != "1") {
      return std::nullopt;
    } else if (flags != metadata.end()) {
      record = detail::data_record_from_flags(nlohmann::json::parse(flags->second));
    }
    const double fraction = record.val_fraction.value_or(0);
    detail::require(fraction >= 0 && fraction < 1, "val_fraction is ", fraction);
    detail::require(record.rules >= 1, "rules is ", record.rules);
  } catch (const std::exception& error) {
    detail::refuse(file.string(), " is damaged: its record of the data cannot be read (",
                   detail::printable(error.what()), ')');
  }
  detail::require(record.rules <= data_rules, file.string(), " read its data by version ",
                  record.rules, " of the rules, but this program knows version ", data_rules,
                  "; use a newer Encoding");
  return record;
}

}  // namespace encoding
