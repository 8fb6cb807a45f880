#pragma once

#include "encoding/cli/classify/model.hpp"
#include "encoding/cli/train_command.hpp"

namespace encoding::detail::program::classify {

inline void notice_idle_recipe_flags(const ClassificationPlan& plan, const TrainOptions& options,
                                     const Process& process) {
  const auto idle = [&](std::initializer_list<const char*> flags, const char* why) {
    notice_idle(options, process, flags, why);
  };
  notice_idle_model_flags(plan.card(), options, process);
  if (plan.options.no_val) idle({"--test-batch-size"}, "--no-val skips validation");
  if (plan.start != RunPlan::Start::scratch) {
    idle({"--last-gamma"}, "the norms' scales come from the weights");
  }
  if (process.ranks == 1) idle({"--sync-bn"}, "there is only one rank");
  if (plan.card().spec.in_channels < 3) idle({"--lighting"}, "the images have no colours");
}

inline Work train(const TrainOptions& options, const ProgramProcess& process) {
  const auto plan = plan_run(options.task, options, process);
  notice_idle_recipe_flags(*plan, options, process);
  return training_work(plan, options);
}

}  // namespace encoding::detail::program::classify
