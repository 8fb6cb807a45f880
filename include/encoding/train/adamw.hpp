#pragma once

#include <span>
#include <string>
#include <utility>
#include <vector>

#include "encoding/autograd/context.hpp"
#include "encoding/autograd/gradients.hpp"
#include "encoding/kernels/adamw.hpp"
#include "encoding/train/parameter_groups.hpp"

namespace encoding {

struct AdamWOptions {
  float beta1 = 0.9F;
  float beta2 = 0.999F;
  float epsilon = 1e-8F;
  float weight_decay = 0.01F;
  std::vector<ParameterGroup> groups{};
};

/// Adam with decoupled weight decay, as PyTorch's, but with one count of updates for all.
template <Backend B>
class AdamW {
 public:
  AdamW(Context<B>& context, Parameters parameters, AdamWOptions options = {})
      : context_(&context),
        parameters_(std::move(parameters)),
        options_(std::move(options)),
        means_(detail::zeros_like(context, parameters_)),
        squares_(detail::zeros_like(context, parameters_)),
        updates_({1}, Role::statistic, Init::constant(0)),
        corrections_(context.empty({.channels = 2})),
        rate_(context.empty({})) {
    detail::require(
        min_of(options_.beta1, options_.beta2) >= 0 && max_of(options_.beta1, options_.beta2) < 1,
        "AdamW: the betas are ", options_.beta1, " and ", options_.beta2,
        ", and must be at least 0 and below 1");
    detail::require_known_prefixes(parameters_, options_.groups);
    updates_.bind(context.zeros({}));
  }

  /// Changes the first beta for the steps from now on, and for their bias correction.
  void set_beta1(float beta1) {
    detail::require(beta1 >= 0 && beta1 < 1, "AdamW: beta1 is ", beta1,
                    ", and must be at least 0 and below 1");
    options_.beta1 = beta1;
  }

  /// Changes nothing if the gradients' loss is not finite.
  void step(const Gradients& gradients, float rate) {
    B& backend = context_->backend();
    const std::vector<detail::ParameterRun> runs =
        detail::runs_of(parameters_, gradients, options_.groups);
    const float* const loss = gradients.loss().data();
    context_->upload(rate_, std::span(&rate, 1));
    backend.for_each(
        1, detail::AdamWAdvance{updates_.value().mutable_data(), corrections_.mutable_data(), loss,
                                options_.beta1, options_.beta2});
    for (const detail::ParameterRun& run : runs) {
      const auto sink = [&](const Parameters& all) {
        return run.rows(all[run.first].parameter.value()).sink();
      };
      const Tensor& first = parameters_[run.first].parameter.value();
      const Tensor gradient = run.rows(gradients.of(first));
      backend.map(
          run.shape,
          detail::AdamWUpdate{gradient.source(), context_->narrow_weights().sinks(run.rows(first)),
                              sink(means_), sink(squares_), rate_.data(), loss, corrections_.data(),
                              run.rate, options_.beta1, options_.beta2, options_.epsilon,
                              options_.weight_decay * run.weight_decay});
    }
  }

  /// `step`, then `exp_avg.NAME` and `exp_avg_sq.NAME` for each parameter.
  [[nodiscard]] Parameters state() const {
    Parameters all{{"step", updates_}};
    for (const auto& [name, mean] : detail::present(means_)) {
      all.push_back({"exp_avg." + name, mean});
    }
    for (const auto& [name, square] : detail::present(squares_)) {
      all.push_back({"exp_avg_sq." + name, square});
    }
    return all;
  }

 private:
  Context<B>* context_;
  Parameters parameters_;
  AdamWOptions options_;
  Parameters means_;
  Parameters squares_;
  Parameter updates_;
  Tensor corrections_;
  Tensor rate_;
};

}  // namespace encoding
