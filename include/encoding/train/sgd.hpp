#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include "encoding/autograd/context.hpp"
#include "encoding/autograd/gradients.hpp"
#include "encoding/kernels/sgd.hpp"
#include "encoding/train/parameter_groups.hpp"

namespace encoding {

struct SgdOptions {
  float momentum = 0.9F;
  float weight_decay = 1e-4F;
  std::vector<ParameterGroup> groups{};
};

/// Stochastic gradient descent with momentum, as PyTorch's: v = momentum v + g + decay p, then
/// p = p - rate v. One kernel updates each run of neighbouring parameters of one group.
///
///     Sgd sgd(context, initialize(context, net), {.groups = {{.prefix = "head", .rate = 10}}});
template <Backend B>
class Sgd {
 public:
  Sgd(Context<B>& context, Parameters parameters, SgdOptions options = {})
      : context_(&context),
        parameters_(std::move(parameters)),
        options_(std::move(options)),
        velocities_(detail::zeros_like(context, parameters_)),
        rate_(context.empty({})) {
    detail::require_known_prefixes(parameters_, options_.groups);
  }

  /// Changes nothing if the gradients' loss is not finite.
  void step(const Gradients& gradients, float rate) {
    context_->upload(rate_, std::span(&rate, 1));
    for (const detail::ParameterRun& run :
         detail::runs_of(parameters_, gradients, options_.groups)) {
      const Tensor& first = parameters_[run.first].parameter.value();
      context_->backend().map(
          run.shape,
          detail::SgdUpdate{run.rows(gradients.of(first)).source(),
                            context_->narrow_weights().sinks(run.rows(first)),
                            run.rows(velocities_[run.first].parameter.value()).sink(), rate_.data(),
                            gradients.loss().data(), run.rate, options_.momentum,
                            options_.weight_decay * run.weight_decay});
    }
  }

  /// The velocities under their parameters' names, for `state_dict` and `load_state_dict`.
  [[nodiscard]] Parameters state() const { return detail::present(velocities_); }

 private:
  Context<B>* context_;
  Parameters parameters_;
  SgdOptions options_;
  Parameters velocities_;
  Tensor rate_;
};

}  // namespace encoding
