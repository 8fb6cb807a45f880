#pragma once

// Which network is meant, by the weights and the flags; and the data.

#include <memory>
#include <string>

#include "common/weights.hpp"
#include "encoding/interactive/objects.hpp"
#include "interact/network.hpp"
#include "interact/options.hpp"

namespace interact {

/// The spec with what the flags change of it.
FbrsSpec with_flags(FbrsSpec spec, const ModelOptions& options);
/// Refuses weights that are not f-BRS's.
FbrsSpec spec_of(const WeightsSource& source, const ModelOptions& options);
Metadata metadata_of(const FbrsSpec& spec);

/// The weights of --weights, which the ranks of a process share.
class TrainedModel {
 public:
  TrainedModel(const ClickingOptions& options, const Process& process);

  /// All ranks call it, once.
  [[nodiscard]] std::unique_ptr<Network> load(const Rank& rank) const;

 private:
  std::shared_ptr<WeightsSource> source_;
  FbrsSpec spec_;
};

/// `open_objects`, with its progress and its notices shown.
ObjectData open_split(DataOptions options, const std::string& split, ObjectUse use,
                      const Process& process);
/// Equal where the layout and the samples' names are.
std::string fingerprint_of(const ObjectData& data);

}  // namespace interact
