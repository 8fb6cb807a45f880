#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "encoding/autograd/context.hpp"
#include "encoding/kernels/random.hpp"
#include "encoding/nn/visitor.hpp"

namespace encoding {

/// A parameter with its name in the state dict.
struct NamedParameter {
  std::string name{};
  Parameter parameter{};
};

/// A model's parameters and statistics in state-dict order. They share the model's values.
using Parameters = std::vector<NamedParameter>;

/// A model's parameters and statistics, with their names. They have values only if the model has
/// been given memory by then.
template <Visitable M>
Parameters parameters_of(M& model) {
  Parameters all;
  model.visit(Visitor(
      [&](const std::string& name, Parameter& parameter) { all.push_back({name, parameter}); }));
  return all;
}

/// Stops the training of all that is in a module, the statistics of its batch norms included.
template <Visitable M>
void freeze(M& part) {
  part.visit(Visitor([](const std::string&, Parameter& parameter) { parameter.freeze(); }));
}

namespace detail {

/// Parameters start at multiples of this many elements, for vector loads and for cuDNN.
inline constexpr Index parameter_alignment = 64;
/// Large enough that a collective's latency does not count; small enough to allocate late.
inline constexpr Index bucket_elements = Index{6} << 20U;

inline Index padded_count(const Parameter& parameter) {
  return round_up(parameter.shape().count(), parameter_alignment);
}

/// Two parameters of one name would start alike and load the same values; one parameter of two
/// names would be updated twice in each step.
ENCODING_OUT_OF_LINE inline void check_visited_once(const std::vector<Parameter*>& earlier,
                                                    const std::string& name,
                                                    const Parameter& parameter) {
  for (const Parameter* const other : earlier) {
    require(other != &parameter, "one parameter is visited both as ", other->name(), " and as ",
            name, "; name a shared layer only once in `visit`");
    require(other->name() != name, "two parameters are named ", name,
            "; give their layers different names in `visit` or `named`");
  }
}

/// Lays neighbouring parameters into shared buckets, which are reduced and updated whole.
template <Backend B>
void bind_to_buckets(Context<B>& context, const std::vector<Parameter*>& parameters) {
  for (std::size_t first = 0; first < parameters.size();) {
    std::size_t end = first;
    Index count = 0;
    while (end < parameters.size() &&
           (count == 0 || count + padded_count(*parameters[end]) <= bucket_elements)) {
      count += padded_count(*parameters[end++]);
    }
    const Tensor bucket = context.zeros({.channels = count});
    for (Index offset = 0; first < end; offset += padded_count(*parameters[first++])) {
      parameters[first]->bind(bucket.part(offset, parameters[first]->shape()));
    }
  }
}

template <Backend B>
void draw_values(B& backend, const Parameter& parameter, RandomKey key) {
  const auto [kind, centre, spread] = parameter.init();
  float* const values = parameter.value().mutable_data();
  if (kind == Init::Kind::normal) {
    backend.for_each(parameter.shape().count(), FillNormal{values, key, centre, spread});
  } else {
    backend.for_each(parameter.shape().count(), FillUniform{values, key, centre, spread});
  }
}

}  // namespace detail

/// Gives a model memory on the context's back end, all zeros, for weights that are to be loaded.
/// Parameters that this context has already given memory keep it and their values, so an optimiser
/// made earlier trains what is loaded. A copy of a model gets memory of its own.
/// Throws InputError if a parameter has two names, or two have one.
template <Backend B, Visitable M>
Parameters allocate(Context<B>& context, M& model) {
  std::vector<Parameter*> trained;
  std::vector<Parameter*> statistics;
  model.visit(Visitor([&](const std::string& name, Parameter& parameter) {
    std::vector<Parameter*>& alike = parameter.role() == Role::statistic ? statistics : trained;
    detail::check_visited_once(alike, name, parameter);
    parameter.set_name(name);
    alike.push_back(&parameter);
  }));
  const std::shared_ptr<CachingAllocator> allocator = context.backend().allocator();
  const auto has_memory = [&](const Parameter* parameter) {
    return parameter->owns_memory_from(allocator.get());
  };
  std::erase_if(trained, has_memory);
  std::erase_if(statistics, has_memory);
  detail::bind_to_buckets(context, trained);
  detail::bind_to_buckets(context, statistics);
  return parameters_of(model);
}

/// Gives parameters their first values. These depend only on the seed and on each parameter's name,
/// so all ranks start alike.
template <Backend B>
void reset_parameters(Context<B>& context, const Parameters& parameters, std::uint64_t seed = 1) {
  const RandomKey key = RandomKey(seed).fork("initialize");
  for (const auto& [name, parameter] : parameters) {
    detail::draw_values(context.backend(), parameter, key.fork(name));
  }
  context.backend().synchronize();  // Other contexts may read the values from now on.
}

/// Gives a model memory and first values: `allocate`, then `reset_parameters`.
template <Backend B, Visitable M>
Parameters initialize(Context<B>& context, M& model, std::uint64_t seed = 1) {
  Parameters all = allocate(context, model);
  reset_parameters(context, all, seed);
  return all;
}

}  // namespace encoding
