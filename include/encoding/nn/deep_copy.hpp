#pragma once

#include <concepts>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "encoding/kernels/elementwise.hpp"
#include "encoding/nn/initialize.hpp"

namespace encoding {

namespace detail {

/// A second model of the same layers. Its parameters still share the first's values.
template <Visitable M>
M twin_of(const M& model) {
  static_assert(std::copy_constructible<M>,
                "this model cannot be copied, as one from make_segmenter or make_classifier "
                "cannot; make a second one in the same way, and pass it after the first");
  return model;
}

/// Calls `pair(position, own)` for each of the twin's parameters, with the position of its
/// counterpart among the model's. Refuses a twin that has other layers, or the very same ones.
template <Visitable M, std::invocable<std::size_t, Parameter&> Pair>
void pair_parameters(M& model, M& twin, const Pair& pair) {
  using NamedPointer = std::pair<std::string, Parameter*>;
  const auto entries_of = [](M& owner) {
    std::vector<NamedPointer> all;
    owner.visit(Visitor([&](const std::string& name, Parameter& parameter) {
      all.emplace_back(name, &parameter);
    }));
    return all;
  };
  const std::vector<NamedPointer> originals = entries_of(model);
  const std::vector<NamedPointer> copies = entries_of(twin);
  require(originals.size() == copies.size(), "the model has ", originals.size(),
          " tensors and its copy ", copies.size(), "; make both in the same way");
  for (std::size_t i = 0; i < copies.size(); ++i) {
    const auto& [name, original] = originals[i];
    const auto& [copy_name, copy] = copies[i];
    require(original != copy, "the model and its copy both point to the layer of ", name,
            "; hold layers by value, or make a second model and pass it after the first");
    require(name == copy_name && original->dimensions() == copy->dimensions(), "the model has ",
            name, ' ', original->shape(), " where its copy has ", copy_name, ' ', copy->shape(),
            "; make both in the same way");
  }
  for (std::size_t i = 0; i < copies.size(); ++i) pair(i, *copies[i].second);
}

}  // namespace detail

/// Gives `twin`, a second model that was made in the same way, the values of `model` in memory of
/// its own, and returns it. This is for models that cannot be copied, as `make_segmenter`'s.
template <Backend B, Visitable M>
[[nodiscard]] M deep_copy(Context<B>& context, M& model, M twin) {
  const Parameters originals = parameters_of(model);
  detail::pair_parameters(model, twin, [&](std::size_t i, Parameter& own) {
    own = originals[i].parameter;  // It is frozen alike, and `allocate` gives a copy new memory.
  });
  const Parameters copies = allocate(context, twin);
  for (std::size_t i = 0; i < copies.size(); ++i) {
    const Tensor& from = originals[i].parameter.value();
    context.backend().map(from.shape(),
                          detail::Copy{from.source(), copies[i].parameter.value().sink()});
  }
  context.backend().synchronize();  // Other contexts may read the values from now on.
  return twin;
}

/// A model with the same parameters and statistics in memory of its own. A plain copy shares them.
///
///     auto best = deep_copy(context, net);
template <Backend B, Visitable M>
[[nodiscard]] M deep_copy(Context<B>& context, M& model) {
  return deep_copy(context, model, detail::twin_of(model));
}

}  // namespace encoding
