#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "encoding/train/checkpoint.hpp"

namespace encoding::detail {

inline constexpr const char* step_key = "encoding.step";

/// What a checkpoint or a best model in a run's folder says of itself, without its tensors.
struct SavedWeights {
  bool exists = false;
  std::optional<std::string> identity;  ///< of its run; none if it is damaged, or no run wrote it
  std::optional<Index> step;            ///< the best model of format 1 has none
  std::string checksum;

  explicit SavedWeights(const std::filesystem::path& file) : exists(std::filesystem::exists(file)) {
    if (!exists) return;
    try {
      Metadata metadata = peek_metadata(file);
      const std::optional<RunState> run = run_state_in(file, metadata);
      const auto as_step = [](const nlohmann::json& json) { return json.get<Index>(); };
      step = run ? run->step : read_entry(file, metadata, step_key, as_step);
      if (metadata.contains(identity_key)) identity = metadata[identity_key];
      checksum = metadata["encoding.crc32"];
    } catch (const InputError&) {
      step.reset();
    }
  }
};

}  // namespace encoding::detail
