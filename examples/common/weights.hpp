#pragma once

// From weights files to a network, and back.

#include <filesystem>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/launch.hpp"
#include "encoding/io/assumption.hpp"
#include "encoding/io/onnx/traceable.hpp"
#include "encoding/io/weights.hpp"
#include "encoding/train/run_state.hpp"

namespace encoding {
class Outputs;
struct PretrainedBackbone;
}  // namespace encoding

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
/// What the file of --pretrained says of its backbone, for choosing the network that will take it.
PretrainedBackbone describe_backbone(const std::string& name, const Process& process);
/// One notice of all that had to be assumed, less what the flags in `settled` have given.
void say_assumed(const std::filesystem::path& file, const std::vector<Assumption>& assumed,
                 const std::set<std::string>& settled, const Process& process);

/// Loads all tensors, and refuses weights that have more or fewer.
void load_exactly(Network& network, const WeightsSource& source, const Rank& rank);
/// Loads the whole backbone and whatever else fits, and says what did not.
void load_what_fits(Network& network, const WeightsSource& source, const Rank& rank);
/// Loads the whole backbone and nothing else.
void load_backbone(Network& network, const WeightsSource& source, const Rank& rank);
/// Frees the tensors once all ranks have loaded them.
void release(WeightsSource& source, const Rank& rank);

/// The file that `export` writes, on the leading rank.
class ExportFile {
 public:
  /// Refuses an --out that names no format, or that the command may not replace.
  ExportFile(std::filesystem::path out, const WeightsSource& source, const CommandOptions& options);

  [[nodiscard]] bool is_onnx() const { return out_.extension() == ".onnx"; }
  void write(StateDict state, const Metadata& metadata) const;
  void write(const detail::Traceable& model, Index channels, const Metadata& metadata) const;

 private:
  [[nodiscard]] Metadata with_record(Metadata metadata) const;
  void announce() const;

  std::filesystem::path out_;
  bool json_;
  Metadata data_record_;  // that of the source, if it has one
  std::shared_ptr<const Outputs> outputs_;
};

}  // namespace program
