#pragma once

// A checkpoint is a weights file that also holds the optimiser's tensors and a RunState.
// docs/training.md gives the layout.

#include <algorithm>
#include <filesystem>
#include <iterator>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "encoding/io/read_weights.hpp"
#include "encoding/io/safetensors.hpp"
#include "encoding/io/weights/metadata.hpp"
#include "encoding/io/weights/network_tensors.hpp"
#include "encoding/train/run_state.hpp"

namespace encoding {

/// What `read_checkpoint` finds in a file.
struct Checkpoint {
  Weights weights{};
  StateDict optimizer{};
  std::optional<RunState> run{};  ///< absent if the file held only weights
};

/// A checkpoint to be written, whose tensors are fetched one at a time.
struct LazyCheckpoint {
  LazyStateDict weights{};
  Metadata metadata{};
  LazyStateDict optimizer{};
  std::optional<RunState> run{};
};

namespace detail {

inline constexpr const char* identity_key = "encoding.run_id";

inline std::optional<RunState> run_state_in(const std::filesystem::path& file,
                                            const Metadata& metadata) {
  return read_entry(file, metadata, run_key, [&](const nlohmann::json& json) {
    RunState run{.identity = metadata.at(identity_key),
                 .step = json.at("step"),
                 .global_batch = json.at("global_batch"),
                 .base_rate = json.at("base_rate"),
                 .validations_since_best = json.at("validations_since_best"),
                 .validation_due = json.at("validation_due"),
                 .scored_on = json.value("scored_on", "")};
    if (!json.at("best_score").is_null()) run.best_score = json.at("best_score").get<double>();
    if (json.contains("length")) {
      const nlohmann::json& length = json.at("length");
      run.length = {length.at("minutes"), length.at("steps"), length.at("hold_steps"),
                    length.at("cut_steps")};
    }
    require(run.step >= 0 && run.global_batch >= 0 && run.base_rate >= 0, "a count is negative");
    return run;
  });
}

inline std::string run_state_text(const RunState& run) {
  nlohmann::ordered_json json{{"step", run.step},
                              {"global_batch", run.global_batch},
                              {"base_rate", run.base_rate},
                              {"best_score", or_null(run.best_score)},
                              {"validations_since_best", run.validations_since_best},
                              {"validation_due", run.validation_due},
                              {"scored_on", run.scored_on}};
  if (run.length) {
    json["length"] = {{"minutes", run.length->minutes},
                      {"steps", run.length->steps},
                      {"hold_steps", run.length->hold_steps},
                      {"cut_steps", run.length->cut_steps}};
  }
  return json_text(json);
}

/// Without reading any tensor. A PyTorch file gives none.
inline Metadata peek_metadata(const std::filesystem::path& path) {
  WeightsFile file(path);
  if (file.format() != WeightsFormat::safetensors) return {};
  return SafetensorsHeader::read(file).metadata;
}

}  // namespace detail

/// Writes a safetensors file, whole or not at all.
inline void write_checkpoint(const std::filesystem::path& path, LazyCheckpoint checkpoint) {
  auto& [state, metadata, optimizer, run] = checkpoint;
  for (LazyArray& array : optimizer) {
    array.name.insert(0, detail::optimizer_prefix);
    state.push_back(std::move(array));
  }
  // Entries that were read from an older file are still of its version.
  metadata.try_emplace(detail::format_key, detail::text(checkpoint_format));
  if (run) {
    metadata[detail::identity_key] = run->identity;
    metadata[detail::run_key] = detail::run_state_text(*run);
  }
  write_safetensors(path, state, metadata);
}

/// Reads a checkpoint, or any weights file as one with no run.
inline Checkpoint read_checkpoint(const std::filesystem::path& path) {
  Checkpoint checkpoint{.weights = read_weights(path)};
  auto& [state, metadata] = checkpoint.weights;
  checkpoint.run = detail::run_state_in(path, metadata);
  if (!checkpoint.run) return checkpoint;
  metadata.erase(detail::run_key);
  const auto rest = std::ranges::stable_partition(state, [](const NamedArray& array) {
    return !array.name.starts_with(detail::optimizer_prefix);
  });
  for (NamedArray& array : rest) {
    array.name.erase(0, detail::optimizer_prefix.size());
    checkpoint.optimizer.push_back(std::move(array));
  }
  state.erase(rest.begin(), rest.end());
  return checkpoint;
}

}  // namespace encoding
