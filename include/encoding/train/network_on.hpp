#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "encoding/nn/state.hpp"
#include "encoding/train/adamw.hpp"
#include "encoding/train/layer_decay.hpp"
#include "encoding/train/network.hpp"
#include "encoding/train/sgd.hpp"
#include "encoding/train/train_step.hpp"
#include "encoding/train/weight_average.hpp"

namespace encoding::detail {

/// Where a network runs.
template <Backend B>
struct Placement {
  std::shared_ptr<Context<B>> context;
  /// Gives the ranks' communicator for the back end's memory. All must make the first call
  /// together.
  std::function<CommunicatorRef()> world;
  std::uint64_t seed = 1;
};

/// The part of a task's `Interface` that is the same for any model.
template <Backend B, std::derived_from<Network> Interface, Visitable Model>
class NetworkOn : public Interface {
 public:
  NetworkOn(Model model, Architecture architecture, Placement<B> placement)
      : placement_(std::move(placement)),
        model_(std::move(model)),
        architecture_(std::move(architecture)),
        step_{.seed = placement_.seed} {
    model_.visit(Visitor([&](const std::string& name, Parameter& parameter) {
      if (parameter.owns_memory_from(context().backend().allocator().get()))
        given_values_.insert(name);
    }));
    allocate(context(), model_);
  }

  [[nodiscard]] const Architecture& architecture() const override { return architecture_; }
  Parameters parameters() override { return parameters_of(model_); }
  void reset(const Parameters& which) override {
    Parameters fresh = which;
    std::erase_if(fresh,
                  [&](const NamedParameter& entry) { return given_values_.contains(entry.name); });
    reset_parameters(context(), fresh, step_.seed);
  }
  void load(const Parameters& which, const StateDict& state) override {
    load_state_dict(context(), which, state);
  }
  LazyStateDict save(const Parameters& which) override { return lazy_state_dict(context(), which); }

  Parameters start_training(const TrainingOptions& options) override {
    static_cast<void>(world());  // GPUs join here, and not within the first step.
    model_.visit(Visitor([&](const std::string& name, Parameter& parameter) {
      if ((options.freeze_backbone && name.starts_with(architecture_.backbone_prefix)) ||
          (options.freeze_bn && parameter.role() == Role::norm)) {
        parameter.freeze();
      }
    }));
    step_.clip_norm = *options.clip_norm;
    step_.recompute_blocks = options.recompute_blocks;
    step_.sync_norms = *options.sync_bn;
    optimizer_.emplace(make_optimizer(options));
    return std::visit([](const auto& optimizer) { return optimizer.state(); }, *optimizer_);
  }
  Parameters start_averaging(float decay) override {
    return average_.emplace(context(), parameters(), decay).parameters();
  }
  void swap_average() override {
    if (average_) average_->swap();
  }
  std::function<FlaggedLoss()> step(Index step, double rate, std::optional<bool> flag) override {
    if (!flag) {
      const auto loss = context().download_later(update(step, rate));
      if (average_) average_->update(step);
      return [loss] { return FlaggedLoss{loss().front()}; };
    }
    // The loss, and the number of ranks that set the flag, lie together for one download.
    const Tensor both = context().upload({.channels = 2}, std::array{0.0F, *flag ? 1.0F : 0.0F});
    StepScope scope(world());
    world().all_reduce({both.part(1, {}).mutable_data(), 1});
    const Tensor loss = update(step, rate);
    context().backend().map(loss.shape(), Copy{loss.source(), both.part(0, {}).sink()});
    scope.end();
    if (average_) average_->update(step);
    return [download = context().download_later(both)] {
      const std::vector<float> values = download();
      return FlaggedLoss{values[0], values[1] > 0};
    };
  }
  [[nodiscard]] bool runs_ahead() const override { return DownloadsLater<B>; }

 protected:
  /// Gives the loss of one uploaded batch, over all ranks.
  using Pass = std::function<Variable(Tape<B>&)>;

  [[nodiscard]] Context<B>& context() { return *placement_.context; }
  /// All ranks must make the first call together.
  [[nodiscard]] CommunicatorRef world() { return placement_.world(); }
  [[nodiscard]] Model& model() { return model_; }
  void add_to_next_step(Pass pass) { passes_.push_back(std::move(pass)); }
  /// The optimiser must be AdamW.
  void set_beta1(float beta1) { std::get<AdamW<B>>(*optimizer_).set_beta1(beta1); }

 private:
  using AnyOptimizer = std::variant<Sgd<B>, AdamW<B>>;

  /// Trains on the passes that were added, and returns the loss in the back end's memory.
  Tensor update(Index step, double rate) {
    const std::vector<Pass> passes = std::exchange(passes_, {});
    step_.step = step;
    step_.rate = static_cast<float>(rate);
    step_.passes = std::ssize(passes);
    const auto objective = [&](Tape<B>& tape, Index pass) { return passes[pass](tape); };
    return std::visit(
        [&](auto& optimizer) {
          return train_step(context(), world(), optimizer, step_, objective);
        },
        *optimizer_);
  }

  /// The fewest prefixes that hold all but the backbone; none if there is no backbone.
  std::set<std::string> head_prefixes() {
    const std::string& backbone = architecture_.backbone_prefix;
    std::set<std::string> prefixes;
    bool has_backbone = false;
    for (const NamedParameter& entry : parameters()) {
      const std::string& name = entry.name;
      has_backbone = has_backbone || name.starts_with(backbone);
      if (name.starts_with(backbone)) continue;
      std::size_t end = name.find('.');
      while (end != std::string::npos && backbone.starts_with(name.substr(0, end + 1))) {
        end = name.find('.', end + 1);
      }
      prefixes.insert(name.substr(0, end));
    }
    return has_backbone ? prefixes : std::set<std::string>();
  }

  AnyOptimizer make_optimizer(const TrainingOptions& options) {
    std::vector<ParameterGroup> groups =
        layer_decay_groups(parameters(), options.layer_decay, architecture_.backbone_prefix);
    groups.insert(groups.end(), options.groups.begin(), options.groups.end());
    for (const std::string& prefix : head_prefixes()) {
      groups.push_back({.prefix = prefix, .rate = *options.head_lr_scale});
    }
    if (options.no_bn_wd) {
      groups.push_back({.role = Role::norm, .weight_decay = 0});
      groups.push_back({.role = Role::bias, .weight_decay = 0});
    }
    if (options.optimizer == OptimizerKind::adamw) {
      const float decay = options.weight_decay.value_or(AdamWOptions{}.weight_decay);
      return AdamW<B>(context(), parameters(),
                      {.beta1 = options.momentum,
                       .beta2 = *options.beta2,
                       .weight_decay = decay,
                       .groups = groups});
    }
    const float decay = options.weight_decay.value_or(SgdOptions{}.weight_decay);
    return Sgd<B>(context(), parameters(),
                  {.momentum = options.momentum, .weight_decay = decay, .groups = groups});
  }

  Placement<B> placement_;
  Model model_;
  Architecture architecture_;
  TrainStepOptions step_;
  std::set<std::string> given_values_;
  std::optional<AnyOptimizer> optimizer_;
  std::optional<WeightAverage<B>> average_;
  std::vector<Pass> passes_;
};

}  // namespace encoding::detail
