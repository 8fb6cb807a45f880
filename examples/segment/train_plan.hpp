#pragma once

// All that is settled before the ranks of a training run start.

#include <optional>
#include <vector>

#include "encoding/train/run.hpp"
#include "segment/data.hpp"
#include "segment/model.hpp"

namespace segment {

struct TrainPlan {
  enum class Start : std::uint8_t { scratch, backbone, fine_tune, resume };

  Start start = Start::scratch;
  Model source;  ///< the weights to start from
  ModelCard card;
  Flags flags;  ///< for the checkpoint, with the data's fingerprint as "data"
  Split train;
  std::optional<Split> val;
  Learning learning;
  Index batch_size = 0;  ///< of one pass on one rank
  RunOptions run;
  RunState state;
};

TrainPlan plan_training(const TrainOptions& options, const Process& process);

}  // namespace segment
