#pragma once

#include "encoding/cli/detect3d/inputs.hpp"
#include "encoding/cli/train_command.hpp"

namespace encoding::detail::program::detect3d {

inline void notice_idle_flags(const DetectionPlan& plan, const TrainOptions& options,
                              const Process& process) {
  if (plan.options.no_val) {
    notice_idle(options, process,
                {"--val-split", "--min-score", "--nms", "--nms-iou", "--max-boxes"},
                "it is for validation, and there is --no-val");
  } else {
    notice_idle_box_flags(options, options.task.model.decode, process);
  }
  if (plan.options.freeze_bn) {
    notice_idle(options, process, {"--bn-momentum"}, "there is --freeze-bn");
  } else if (plan.run.schedule.steps <= plan.settling_steps()) {
    notice_idle(options, process, {"--bn-momentum"},
                text("up to step ", plan.settling_steps(),
                     " the norms' statistics are measured, and the run ends by then"));
  }
}

inline Work train(const TrainOptions& options, const ProgramProcess& process) {
  const auto plan = plan_run(options.task, options, process);
  notice_idle_reflectance_flag(plan->card().reading, options, process);
  notice_idle_flags(*plan, options, process);
  return training_work(plan, options);
}

}  // namespace encoding::detail::program::detect3d
