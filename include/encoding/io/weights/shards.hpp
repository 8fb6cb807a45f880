#pragma once

// Weights that are split over several files, with an index as transformers writes it.

#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <string>
#include <string_view>

#include "encoding/core/words.hpp"
#include "encoding/io/file_bytes.hpp"
#include "encoding/io/weights/hub_files.hpp"

namespace encoding::detail {

/// The name of each shard, with those of its tensors.
using ShardIndex = std::map<std::string, std::set<std::string>>;

inline bool is_shard_index(const std::filesystem::path& path) {
  return path.native().ends_with(".index.json");
}

/// A shard's name goes into a URL and a path, so only a plain one is taken.
inline bool is_shard_name(std::string_view name) {
  return is_hub_word(name) && !name.ends_with(".json");
}

inline ShardIndex parse_shard_index(std::string_view bytes) {
  ShardIndex index;
  try {
    const nlohmann::json json = parse_hub_json(bytes);
    const auto& shards = json.at("weight_map").get_ref<const nlohmann::json::object_t&>();
    for (const auto& [tensor, shard] : shards) index[shard.get<std::string>()].insert(tensor);
  } catch (const nlohmann::json::exception&) {
    index.clear();
  }
  require(!index.empty(),
          "it is no index of shards, which is JSON with a \"weight_map\"; fetch it again");
  for (const auto& entry : index) {
    require(is_shard_name(entry.first), "it names the shard '", printable(entry.first),
            "', which is no weights file beside it; mend the index");
  }
  return index;
}

inline ShardIndex read_shard_index(const std::filesystem::path& path) {
  const std::string bytes = file_bytes(path);
  return naming_file(path, [&] { return parse_shard_index(bytes); });
}

}  // namespace encoding::detail
