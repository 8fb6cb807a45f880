#pragma once

// The data sets of `train` and `eval`.

#include <string>
#include <vector>

#include "common/weights.hpp"
#include "encoding/interactive/fbrs_card.hpp"
#include "encoding/interactive/objects.hpp"
#include "interact/options.hpp"

namespace interact {

/// The options for scoring some weights, with what those record of how their data was read and
/// split.
DataOptions as_recorded(DataOptions options, const WeightsSource& source, const FbrsCard& card);

/// `open_object_splits`, with its progress and its notices shown.
std::vector<ObjectData> open_splits(DataOptions data, const std::vector<std::string>& splits,
                                    ObjectUse use, const CommandOptions& command,
                                    const Process& process);

}  // namespace interact
