#pragma once

// Parameters to and from the host, in PyTorch's names and layouts.

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "encoding/autograd/context.hpp"
#include "encoding/core/state_dict.hpp"
#include "encoding/nn/initialize.hpp"

namespace encoding {

namespace detail {

/// Transposes each of a run of `rows` x `columns` matrices.
inline std::vector<float> transposed(std::span<const float> values, Index rows, Index columns) {
  std::vector<float> result(values.size());
  for (Index first = 0; first < std::ssize(values); first += rows * columns) {
    const float* const from = values.data() + first;
    float* const to = result.data() + first;
    for (Index row = 0; row < rows; ++row) {
      for (Index column = 0; column < columns; ++column) {
        to[column * rows + row] = from[row * columns + column];
      }
    }
  }
  return result;
}

inline std::string dimensions_text(const std::vector<Index>& dimensions) {
  std::string result = "[";
  for (const Index side : dimensions) result += text(result.size() > 1 ? ", " : "", side);
  return result + "]";
}

}  // namespace detail

/// NCHW (or OIHW) values in the library's order.
inline std::vector<float> to_channels_last(std::span<const float> values, Shape shape) {
  detail::require(std::ssize(values) == shape.count(), values.size(), " values do not fill ",
                  shape);
  return detail::transposed(values, shape.channels, shape.size().area());
}
/// Values of the library's order as NCHW (or OIHW).
inline std::vector<float> to_channels_first(std::span<const float> values, Shape shape) {
  detail::require(std::ssize(values) == shape.count(), values.size(), " values do not fill ",
                  shape);
  return detail::transposed(values, shape.size().area(), shape.channels);
}

/// As `state_dict`, but each tensor is downloaded when asked for. The context must outlive it.
template <Backend B>
LazyStateDict lazy_state_dict(Context<B>& context, const Parameters& parameters) {
  LazyStateDict state;
  for (const auto& [name, parameter] : parameters) {
    state.push_back({name, parameter.dimensions(), [&context, value = parameter.value()] {
                       return to_channels_first(context.download(value), value.shape());
                     }});
  }
  return state;
}

/// The values on the host, under PyTorch's names and in its layouts.
template <Backend B>
StateDict state_dict(Context<B>& context, const Parameters& parameters) {
  return fetch_all(lazy_state_dict(context, parameters));
}

/// Sets every parameter from the entry of its name; other entries are passed over. If one is
/// missing or has another shape, it throws and changes nothing.
template <Backend B>
void load_state_dict(Context<B>& context, const Parameters& parameters, const StateDict& state) {
  constexpr int most_named = 5;
  int misfits = 0;
  std::string named;
  for (const auto& [name, parameter] : parameters) {
    const NamedArray* const entry = find_array(state, name);
    if (entry != nullptr && entry->shape == parameter.dimensions()) continue;
    if (++misfits > most_named) continue;
    named += detail::text("\n  ", name, ": the model wants ",
                          detail::dimensions_text(parameter.dimensions()), ", the weights have ",
                          entry != nullptr ? detail::dimensions_text(entry->shape) : "none");
  }
  detail::require(misfits == 0, misfits, " of the model's ", parameters.size(),
                  " tensors do not fit the weights:", named);
  for (const auto& [name, parameter] : parameters) {
    context.upload(parameter.value(),
                   to_channels_last(find_array(state, name)->values, parameter.shape()));
  }
  context.backend().synchronize();  // Other contexts may read the values from now on.
}

}  // namespace encoding
