#pragma once

#include <algorithm>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "encoding/io/weights.hpp"
#include "encoding/io/weights/stored_type.hpp"
#include "encoding/io/weights/weights_file.hpp"

namespace encoding::detail {

inline constexpr const char* safetensors_metadata_key = "__metadata__";

/// A safetensors header, checked: its tensors are in file order, and fill the rest of the file.
class SafetensorsHeader {
 public:
  struct Entry {
    std::string name;
    std::vector<Index> shape;
    const StoredType* type = nullptr;
    std::pair<Index, Index> bytes{};
  };

  static constexpr std::uint64_t longest = 100'000'000;  // The format's own limit, in bytes.

  std::vector<Entry> entries;
  Metadata metadata;

  /// Reads the header, and leaves the file at the first tensor.
  static SafetensorsHeader read(WeightsFile& file) {
    const nlohmann::json json = read_json(file);
    SafetensorsHeader header;
    for (const auto& [name, value] : json.items()) {
      if (name != safetensors_metadata_key) {
        header.entries.push_back(entry_of(file, name, value));
      } else if (value.is_object()) {
        for (const auto& [key, item] : value.items()) {
          header.metadata[key] = item.is_string() ? item.get<std::string>() : item.dump();
        }
      }
    }
    std::ranges::sort(header.entries, {},
                      [](const Entry& entry) { return std::tie(entry.bytes, entry.name); });
    Index end = 0;
    for (const Entry& entry : header.entries) {
      if (entry.bytes.first != end) {
        file.damaged(printable(entry.name), " starts at byte ", entry.bytes.first, ", not ", end);
      }
      end = entry.bytes.second;
    }
    file.expect(static_cast<std::uint64_t>(end));
    const std::uint64_t extra = file.size() - file.position() - static_cast<std::uint64_t>(end);
    if (extra > 0) file.damaged(extra, " bytes follow its last tensor");
    return header;
  }

 private:
  static constexpr Index deepest = 512;

  static nlohmann::json read_json(WeightsFile& file) {
    const std::uint64_t length = file.read_uint64();
    if (length > longest)
      file.over_limit("its header has ", length, " bytes; the limit is ", longest);
    const std::string header = file.read_text(length);
    if (const Index depth = nesting_of(header); depth > deepest) {
      file.over_limit("its header is nested ", depth, " deep; the limit is ", deepest);
    }
    nlohmann::json json = nlohmann::json::parse(header, nullptr, /*allow_exceptions=*/false);
    if (!json.is_object()) file.damaged("its header is not valid JSON");
    return json;
  }

  static Index nesting_of(std::string_view json) {
    Index depth = 0;
    Index most = 0;
    bool quoted = false;
    for (std::size_t i = 0; i < json.size(); ++i) {
      const char letter = json[i];
      if (letter == '\\') ++i;
      if (letter == '"') quoted = !quoted;
      if (!quoted && (letter == '[' || letter == '{')) most = std::max(most, ++depth);
      if (!quoted && (letter == ']' || letter == '}')) --depth;
    }
    return most;
  }

  static Entry entry_of(const WeightsFile& file, const std::string& name,
                        const nlohmann::json& value) {
    const auto field = [&](const char* key) -> const nlohmann::json& {
      if (!value.contains(key)) file.damaged(printable(name), " has no ", key);
      return value[key];
    };
    const auto sizes = [&](const char* key) {
      const nlohmann::json& list = field(key);
      const auto is_size = [](const nlohmann::json& item) {
        return item.is_number_unsigned() && item.get<Index>() >= 0;
      };
      if (!list.is_array() || !std::all_of(list.begin(), list.end(), is_size)) {
        file.damaged(printable(name), " has the ", key, ' ', printable(list.dump()));
      }
      return list.get<std::vector<Index>>();
    };

    const nlohmann::json& dtype = field("dtype");
    Entry entry{.name = name, .shape = sizes("shape")};
    entry.type = find_stored_type(&StoredType::safetensors_name,
                                  dtype.is_string() ? dtype.get<std::string>() : "");
    require(entry.type != nullptr, file.path().string(), ": ", printable(name), " has the type ",
            printable(dtype.dump()), ", which cannot be read; save it as F32, F16, BF16 or F64");
    const std::vector<Index> offsets = sizes("data_offsets");
    const Index count = count_of(entry.shape);
    if (count < 0 || offsets.size() != 2 ||
        offsets[1] - offsets[0] != count * static_cast<Index>(entry.type->size)) {
      file.damaged(printable(name), " has the shape [", printable(joined(entry.shape)),
                   "], which does not fit its offsets [", printable(joined(offsets)), ']');
    }
    entry.bytes = {offsets[0], offsets[1]};
    return entry;
  }
};

}  // namespace encoding::detail
