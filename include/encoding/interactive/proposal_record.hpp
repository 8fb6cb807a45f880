#pragma once

// The file in which a labelled folder tells which of its masks began as a model's proposal.

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>

namespace encoding::detail {

inline constexpr const char* proposal_record_name = "proposals.jsonl";

/// The record with one line for the mask if it `is_listed`, and else with none. Other lines stay.
inline std::string with_proposal_entry(std::string record, const std::filesystem::path& mask,
                                       bool is_listed) {
  using nlohmann::json;
  const std::string entry =
      json{{"mask", mask.string()}}.dump(-1, ' ', false, json::error_handler_t::replace);
  const json wanted = json::parse(entry);
  for (std::size_t start = 0; start < record.size();) {
    const std::size_t end = std::min(record.find('\n', start), record.size() - 1) + 1;
    const json line = json::parse(record.substr(start, end - start), nullptr, false);
    if (line.is_object() && line.value("mask", json()) == wanted["mask"])
      return is_listed ? record : record.erase(start, end - start);
    start = end;
  }
  if (!is_listed) return record;
  return record + (record.empty() || record.ends_with('\n') ? "" : "\n") + entry + '\n';
}

}  // namespace encoding::detail
