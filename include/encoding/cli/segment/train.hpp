#pragma once

#include "encoding/cli/segment/options.hpp"
#include "encoding/cli/train_command.hpp"

namespace encoding::detail::program::segment {

inline void notice_idle_flags(const TrainOptions& options, const SegmenterSpec& spec,
                              bool is_own_data, const Process& process) {
  const auto idle = [&](std::initializer_list<const char*> flags, const char* why) {
    notice_idle(options, process, flags, why);
  };
  if (!spec.aux) idle({"--aux-weight"}, "the network has no auxiliary head; add --aux");
  if (!spec.se_loss) idle({"--se-weight"}, "the network has no SE head; add --se-loss");
  if (options.task.loss.cross_entropy_weight == 0) {
    idle({"--focal-gamma", "--label-smoothing", "--ohem-min-kept", "--ohem-threshold",
          "--mean-over-all-pixels"},
         "--ce-weight is 0");
  } else if (options.task.loss.cross_entropy.ohem_min_kept == 0) {
    idle({"--ohem-threshold"}, "it needs --ohem-min-kept");
  }
  if (options.task.augment.pipeline != Pipeline::encoding) {
    idle({"--base-size"}, "this --pipeline resizes to --img-scale");
  }
  if (options.task.augment.pipeline == Pipeline::patches) {
    idle({"--max-class-share"}, "--pipeline patches has --rare-crops for that");
  }
  if (!options.task.feature_cache.enabled)
    idle({"--cache-views", "--cache-gigabytes"}, "it needs --cache-features");
  if (options.training.no_val)
    idle({"--val-whole", "--best-by", "--val-samples"}, "--no-val turns validation off");
  if (!options.training.no_val && is_own_data)
    idle({"--val-whole"}, "own data is always validated on whole images");
}

inline Work train(const TrainOptions& options, const ProgramProcess& process) {
  const auto plan = plan_run(options.task, options, process);
  notice_idle_flags(options, plan->spec(), !plan->info().benchmark, process);
  return training_work(plan, options);
}

}  // namespace encoding::detail::program::segment
