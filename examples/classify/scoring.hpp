#pragma once

// What validation and `eval` share.

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "classify/model.hpp"
#include "common/output.hpp"
#include "encoding/data/classification/dataset.hpp"
#include "encoding/train/top_scores.hpp"

namespace classify {

/// Checks and opens the splits, and says their notices.
std::vector<ClassificationData> open_splits(DataOptions options,
                                            const std::vector<std::string>& names,
                                            const Process& process);

/// Gives all ranks the scores of the whole split; none if it was interrupted.
std::optional<TopScores> score(Network& network, const ClassificationData& split,
                               const ClassifierCard& card, Index batch_size, const Rank& rank,
                               const std::function<bool()>& interrupted = {});

Json record_of(const TopScores& scores, const Framing& framing);
std::string summary_of(const TopScores& scores, const Framing& framing);

}  // namespace classify
