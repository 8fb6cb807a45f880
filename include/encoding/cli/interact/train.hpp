#pragma once

#include "encoding/cli/interact/data.hpp"
#include "encoding/cli/train_command.hpp"

namespace encoding::detail::program::interact {

inline Work train(const TrainOptions& options, const ProgramProcess& process) {
  const auto plan = plan_run(options.task, options, process);
  notice_idle_data_flags(plan->layout(), options, process);
  return training_work(plan, options);
}

}  // namespace encoding::detail::program::interact
