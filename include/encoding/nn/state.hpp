#pragma once

// Parameters to and from the host, in PyTorch's names and layouts.

#include <cstddef>
#include <cstdint>
#include <ostream>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "encoding/autograd/context.hpp"
#include "encoding/core/state_dict.hpp"
#include "encoding/core/words.hpp"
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

/// Which differences between a model and some weights `load_state_dict` accepts.
enum class Loading : std::uint8_t {
  strict,            ///< None, as PyTorch's `strict=True`.
  allow_unexpected,  ///< Entries that the model has no place for.
  lenient            ///< All: whatever fits is loaded, and the other parameters keep their values.
};

/// The tensors that `load_state_dict` left out. It prints as a line for each kind.
struct LoadReport {
  Index loaded = 0;
  std::vector<std::string> missing{};     ///< The model has them, and the weights do not.
  std::vector<std::string> unexpected{};  ///< The weights have them, and the model does not.
  std::vector<std::string> misshapen{};   ///< Both have them, in different shapes.
};

/// How many tensors were loaded, and the first names of those that were not.
inline std::ostream& operator<<(std::ostream& stream, const LoadReport& report) {
  stream << "loaded " << detail::counted(report.loaded, "tensor");
  const auto list = [&](const char* kind, const std::vector<std::string>& names) {
    if (!names.empty()) stream << "\n  " << kind << detail::terminal_text(detail::listed(names));
  };
  list("missing: ", report.missing);
  list("unexpected: ", report.unexpected);
  list("of another shape: ", report.misshapen);
  return stream;
}

namespace detail {

/// Compares a model with weights, and refuses the differences that `loading` does not accept.
inline LoadReport check_fit(const Parameters& parameters, const StateDict& state, Loading loading) {
  LoadReport report;
  std::vector<std::string> misfits;
  std::set<std::string_view> known;
  for (const auto& [name, parameter] : parameters) {
    known.insert(name);
    const NamedArray* const entry = find_array(state, name);
    if (entry != nullptr && entry->shape == parameter.dimensions()) {
      require(std::ssize(entry->values) == parameter.shape().count(), name, ": ",
              entry->values.size(), " values do not fill ", dimensions_text(entry->shape));
      ++report.loaded;
      continue;
    }
    (entry != nullptr ? report.misshapen : report.missing).push_back(name);
    misfits.push_back(text(name, ": the model wants ", dimensions_text(parameter.dimensions()),
                           ", the weights have ",
                           entry != nullptr ? dimensions_text(entry->shape) : "none"));
  }
  for (const NamedArray& entry : state) {
    // PyTorch's batch norms count their batches, and ours have no use for that.
    if (!known.contains(entry.name) && !entry.name.ends_with("num_batches_tracked")) {
      report.unexpected.push_back(entry.name);
    }
  }

  std::string problems;
  if (!misfits.empty() && (loading != Loading::lenient || report.loaded == 0)) {
    problems = text(misfits.size(), " of the model's ", parameters.size(),
                    " tensors do not fit the weights:\n  ", listed(misfits, 5, "\n  "));
  }
  if (!report.unexpected.empty() && (loading == Loading::strict || !problems.empty())) {
    problems += text(problems.empty() ? "" : "\n", "the weights have ",
                     counted(std::ssize(report.unexpected), "tensor"),
                     " that the model lacks: ", terminal_text(listed(report.unexpected, 5)));
  }
  require(problems.empty(), problems);
  return report;
}

}  // namespace detail

/// Sets each parameter from the entry of its name, and says what it left out. For a difference that
/// `loading` does not accept, or if nothing fits, it throws an InputError that names the tensors,
/// and changes nothing.
///
///     load_state_dict(context, allocate(context, net), state, Loading::strict);
template <Backend B>
LoadReport load_state_dict(Context<B>& context, const Parameters& parameters,
                           const StateDict& state, Loading loading = Loading::allow_unexpected) {
  LoadReport report = detail::check_fit(parameters, state, loading);
  for (const auto& [name, parameter] : parameters) {
    const NamedArray* const entry = find_array(state, name);
    if (entry == nullptr || entry->shape != parameter.dimensions()) continue;
    context.upload(parameter.value(), to_channels_last(entry->values, parameter.shape()));
  }
  context.backend().synchronize();  // Other contexts may read the values from now on.
  return report;
}

}  // namespace encoding
