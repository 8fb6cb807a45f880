#pragma once

#include <concepts>
#include <filesystem>
#include <functional>
#include <memory>
#include <utility>

#include "encoding/comm/host_limits.hpp"
#include "encoding/core/type_name.hpp"
#include "encoding/train/fit.hpp"
#include "encoding/train/segmentation/task.hpp"

namespace encoding {

/// What a `Trainer` can be given to learn: `SegmentationTask`, `ClassificationTask`, `ClickTask` or
/// `DetectionTask`. A task holds the data set's options, the augmentation and the loss.
template <class T>
concept TrainerTask = std::derived_from<typename T::Plan, detail::RunPlan>;

/// A task that can train a network of type M.
template <class T, class M>
concept TaskFor = TrainerTask<T> && T::Plan::template takes<M>;

/// A whole training run, as the programs' `train` does it: the data is checked, the first weights
/// are loaded, and the run's folder gets a log, a report, checkpoints and the best weights.
///
/// Every rank makes one, with its own context and network. The context, the communicator and the
/// network must outlive it.
///
///     Trainer trainer(context, world, net, {.data = {.root = "my-data"}}, {.out = "run"});
///     trainer.fit();
class Trainer {
 public:
  /// Trains your own network, which then holds the weights of the last step, or with `ema` their
  /// average. Parameters that already have values in `context` start from those, unless the options
  /// load others. The weights record the task's `model.name`, or else the name of the type M in
  /// lower case.
  template <Backend B, Visitable M, TaskFor<M> Task = SegmentationTask>
  Trainer(Context<B>& context, CommunicatorRef world, M& net, Task task, TrainingOptions options) {
    set_up_own(context, world, net, std::move(task), std::move(options));
  }
  /// The same with `loss(tape, output, labels)` in place of the task's loss and class weights.
  template <Backend B, SegmentationModel M, SegmentationLossOn<B> Loss = detail::LossSignature<B>*>
  Trainer(Context<B>& context, CommunicatorRef world, M& net, SegmentationTask task,
          TrainingOptions options, Loss loss) {
    set_up_own(context, world, net, std::move(task), std::move(options),
               detail::OwnLoss<B>(std::move(loss)));
  }

  /// Trains the built-in network that the task's `model` describes, or the one in the weights that
  /// the options name.
  template <Backend B, TrainerTask Task = SegmentationTask>
  Trainer(Context<B>& context, CommunicatorRef world, Task task, TrainingOptions options) {
    set_up_built_in(context, world, std::move(task), std::move(options));
  }
  /// The same with `loss(tape, output, labels)` in place of the task's loss and class weights.
  template <Backend B, SegmentationLossOn<B> Loss = detail::LossSignature<B>*>
  Trainer(Context<B>& context, CommunicatorRef world, SegmentationTask task,
          TrainingOptions options, Loss loss) {
    set_up_built_in(context, world, std::move(task), std::move(options),
                    detail::OwnLoss<B>(std::move(loss)));
  }

  /// Trains until the run ends, pauses or is interrupted, as by Ctrl-C; the result says which. If
  /// `out` holds a checkpoint and `overwrite` is off, it resumes from that. Bad data or options
  /// throw an InputError before step 1. All ranks call it together.
  RunResult fit() { return fit_(); }

 private:
  /// The options with `resume` set, if there is a run to continue.
  static TrainingOptions continuing(TrainingOptions options, CommunicatorRef host) {
    const std::filesystem::path checkpoint = options.out / RunFolder::checkpoint_name;
    const bool starts_anew =
        options.out.empty() || options.overwrite || (!options.resume.empty() && !options.fine_tune);
    if (!any_rank(host, !starts_anew && host.rank() == 0 && exists(checkpoint))) return options;
    options.resume = checkpoint;
    options.weights.clear();
    options.fine_tune = false;
    return options;
  }

  /// Here and below, `loss` is the user's, or none.
  template <Backend B, Visitable M, TrainerTask Task, class... Loss>
  void set_up_own(Context<B>& context, CommunicatorRef world, M& net, Task task,
                  TrainingOptions options, const Loss&... loss) {
    if (task.model.name.empty()) task.model.name = detail::lower_case(detail::name_of_type<M>());
    detail::Invocation invocation;
    Task::Plan::add_own_model(invocation.catalog, task.model.name);
    set_up(context, world, std::move(task), std::move(options), std::move(invocation),
           [&net, loss...](const auto& spec, detail::Placement<B> placement) {
             return Task::Plan::network_of(std::ref(net), spec, std::move(placement), loss...);
           });
  }
  template <Backend B, TrainerTask Task, class... Loss>
  void set_up_built_in(Context<B>& context, CommunicatorRef world, Task task,
                       TrainingOptions options, const Loss&... loss) {
    set_up(context, world, std::move(task), std::move(options), {},
           [loss...](const auto& spec, detail::Placement<B> placement) {
             return Task::Plan::built_in_network(spec, std::move(placement), loss...);
           });
  }

  template <Backend B, TrainerTask Task, class Make>
  void set_up(Context<B>& context, CommunicatorRef world, Task task, TrainingOptions options,
              detail::Invocation invocation, Make make) {
    if (options.lr) invocation.flags[detail::lr_flag] = {detail::json_text(*options.lr)};
    fit_ = [&context, world, task = std::move(task), options = std::move(options),
            invocation = std::move(invocation), make] {
      detail::Invocation called = invocation;
      called.since_start = {};
      const CommunicatorRef host = world.host();
      const int cores = max_of(1, host_limits().cores / host.size());
      const detail::Rank rank{
          {host.size(), host.rank() == 0},
          host,
          options.workers.value_or(detail::default_workers(cores, DownloadsLater<B>))};
      const TrainingOptions settled = continuing(options, host);
      // The other ranks wait, and then find the check's result and any download in the cache.
      if (!rank.leads) rank_barrier(host);
      typename Task::Plan plan(task, settled, called, rank);
      if (rank.leads) rank_barrier(host);

      const StopSignal stop;
      const std::shared_ptr<Context<B>> borrowed(std::shared_ptr<void>(), &context);
      RunResult result = plan.fit(rank, [&](const auto& spec) {
        return make(spec, {borrowed, [world] { return world; }, options.seed});
      });
      rank.say(detail::describe_ending(result, result.folder));
      rank_barrier(host);
      return result;
    };
  }

  std::function<RunResult()> fit_;
};

}  // namespace encoding
