#pragma once

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "encoding/autograd/context.hpp"
#include "encoding/autograd/gradients.hpp"
#include "encoding/nn/initialize.hpp"

namespace encoding {

namespace detail {

/// Whether the prefix is the name, or whole parts at its front.
inline bool is_name_under(std::string_view name, std::string_view prefix) {
  return name.starts_with(prefix) && (name.size() == prefix.size() || name[prefix.size()] == '.');
}

}  // namespace detail

/// Factors on the optimiser's settings for some parameters. All groups that match multiply. An
/// optimiser refuses a prefix that none of its parameters has.
struct ParameterGroup {
  std::string prefix{};        ///< whole parts of the name, such as "head" or "pretrained.layer4"
  std::optional<Role> role{};  ///< by default, any
  float rate = 1;
  float weight_decay = 1;

  [[nodiscard]] bool holds(const NamedParameter& entry) const {
    const bool named = prefix.empty() || detail::is_name_under(entry.name, prefix);
    return named && (!role || *role == entry.parameter.role());
  }
};

namespace detail {

inline void require_known_prefixes(const Parameters& parameters,
                                   const std::vector<ParameterGroup>& groups) {
  for (const ParameterGroup& group : groups) {
    const ParameterGroup of_any_role{.prefix = group.prefix};
    const auto is_held = [&](const NamedParameter& entry) { return of_any_role.holds(entry); };
    require(group.prefix.empty() || std::ranges::any_of(parameters, is_held),
            "no parameter is in the group '", group.prefix,
            "'; give whole parts of the names in the state dict, with no dot at the end");
  }
}

/// Parameters that are neighbours in a bucket and have the same settings, padding included.
struct ParameterRun {
  std::size_t first;
  Shape shape;
  float rate;
  float weight_decay;

  /// The run in any memory that is laid out as the parameters are, from its first tensor there.
  [[nodiscard]] Tensor rows(const Tensor& start) const {
    return TensorAccess::whole(start).part(TensorAccess::offset(start), shape);
  }
};

/// The runs of the parameters that have gradients. If none has, a step would do nothing in silence.
inline std::vector<ParameterRun> runs_of(const Parameters& parameters, const Gradients& gradients,
                                         const std::vector<ParameterGroup>& groups) {
  std::vector<ParameterRun> runs;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const Parameter& parameter = parameters[i].parameter;
    const Tensor& value = parameter.value();
    if (!gradients.of(value)) continue;
    ParameterRun own{
        i,
        {.width = padded_count(parameter) / parameter_alignment, .channels = parameter_alignment},
        1,
        1};
    for (const ParameterGroup& group : groups) {
      if (!group.holds(parameters[i])) continue;
      own.rate *= group.rate;
      own.weight_decay *= group.weight_decay;
    }
    if (!runs.empty()) {
      ParameterRun& last = runs.back();
      const Tensor& start = parameters[last.first].parameter.value();
      if (TensorAccess::storage(start) == TensorAccess::storage(value) &&
          start.data() + last.shape.count() == value.data() && last.rate == own.rate &&
          last.weight_decay == own.weight_decay) {
        last.shape.width += own.shape.width;
        continue;
      }
    }
    runs.push_back(own);
  }
  require(!runs.empty(),
          "step: the loss reaches none of this optimiser's parameters; make the optimiser from "
          "the parameters of the network that runs, in its context, and leave some unfrozen");
  return runs;
}

/// An optimiser's state: zeros laid out as the parameters are. Statistics get absent entries.
template <Backend B>
Parameters zeros_like(Context<B>& context, Parameters parameters) {
  std::map<const Storage*, Tensor> buckets;
  for (auto& [name, parameter] : parameters) {
    if (parameter.role() == Role::statistic) {
      parameter = {};
      continue;
    }
    const Tensor value = parameter.value();
    Tensor& bucket = buckets[TensorAccess::storage(value).get()];
    if (!bucket) bucket = context.zeros(TensorAccess::whole(value).shape());
    parameter.bind(bucket.part(TensorAccess::offset(value), value.shape()));
  }
  return parameters;
}

inline Parameters present(Parameters parameters) {
  std::erase_if(parameters, [](const NamedParameter& entry) { return !entry.parameter; });
  return parameters;
}

}  // namespace detail
}  // namespace encoding
