#pragma once

// From weights files to a network, and back.

#include <filesystem>
#include <optional>
#include <string>

#include "common/launch.hpp"
#include "encoding/io/onnx/traceable.hpp"
#include "encoding/io/weights.hpp"
#include "encoding/train/run_state.hpp"

namespace program {

/// A weights file or a checkpoint, which the ranks of a process share.
struct WeightsSource : Weights {
  std::filesystem::path file;
  StateDict optimizer;
  std::optional<RunState> run;
  Flags flags;  ///< of the run that wrote the checkpoint
};

/// `name` is a file, or a name on the hub. The tensors keep the names that they have there.
WeightsSource read_source(const std::string& name, const Process& process);
/// A backbone alone, or any network that has one. Its tensors' names then begin "pretrained.".
WeightsSource read_backbone(const std::string& name, Index channels, const Process& process);

/// Loads all tensors, and refuses weights that have more or fewer.
void load_exactly(Network& network, const WeightsSource& source, const Rank& rank);
/// Loads the whole backbone and whatever else fits, and says what did not.
void load_what_fits(Network& network, const WeightsSource& source, const Rank& rank);
/// Loads the whole backbone and nothing else.
void load_backbone(Network& network, const WeightsSource& source, const Rank& rank);
/// Frees the tensors once all ranks have loaded them.
void release(WeightsSource& source, const Rank& rank);

/// Refuses an --out that names no format, or that would replace the source.
void check_export_path(const WeightsSource& source, const std::filesystem::path& out);
/// What `export` ends with, on the leading rank.
void write_export(const std::filesystem::path& out, StateDict state, const Metadata& metadata,
                  bool json);
/// The same for ONNX.
void write_export(const std::filesystem::path& out, const detail::Traceable& model, Index channels,
                  const Metadata& metadata, bool json);

}  // namespace program
