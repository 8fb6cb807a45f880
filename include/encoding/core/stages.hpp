#pragma once

// Kernels that stream large tensors come in three stages, so that a GPU can have the loads of many
// rows in flight, and read each channel's constants once:
//
//   inputs()                      the tensors that it reads at its own site; any may be absent
//   constants(at)                 optional: what depends on the channels alone, and in a `map` or a
//                                 sum for each image, on the image
//   apply(at, constants, values)  the rest; absent inputs give zeros
//
// Of its site, it may use the image, the row and the channel, but not `y` and `x`.
// Such a kernel may also have:
//
//   at_channel(channel)           a kernel whose views are moved to where that channel lies
//   constants_by_image            a member that lets the constants of any sum depend on the image
//   many_constants                a member that gives a thread more registers for them

#include <utility>

#include "encoding/core/view.hpp"

namespace encoding::detail {

template <int N>
struct Inputs {
  static constexpr int count = N;
  Source sources[N];  // NOLINT(modernize-avoid-c-arrays): std::array's members are host functions
};

struct NoConstants {};

template <class K>
concept StagedKernel = requires(const K kernel) { kernel.inputs().sources; };

template <class K>
concept HasConstantsByImage = K::constants_by_image;
template <class K>
concept HasManyConstants = K::many_constants;

template <class K>
ENCODING_KERNEL decltype(auto) kernel_at(const K& kernel, [[maybe_unused]] Index channel) {
  if constexpr (requires { kernel.at_channel(channel); }) {
    return kernel.at_channel(channel);
  } else {
    return (kernel);
  }
}

template <class K, int W>
ENCODING_KERNEL auto constants_of(const K& kernel, Site<W> at) {
  if constexpr (requires { kernel.constants(at); }) {
    return kernel.constants(at);
  } else {
    return NoConstants{};
  }
}

template <StagedKernel K>
inline constexpr int input_count = decltype(std::declval<const K>().inputs())::count;

/// Unlike a loop, this lets GCC keep the views in registers. Copied to the stack for each site,
/// they took longer than the arithmetic.
template <int W, int... I>
ENCODING_KERNEL Terms<W, sizeof...(I)> load_inputs(const Inputs<sizeof...(I)>& inputs, Site<W> at,
                                                   std::integer_sequence<int, I...> /*all*/) {
  return {{(inputs.sources[I] ? inputs.sources[I].load(at) : 0)...}};
}

/// The stages for one site: the body of such a kernel's call operator.
template <class K, int W>
ENCODING_KERNEL auto run_stages(const K& given, Site<W> at) {
  const auto& kernel = kernel_at(given, at.channel);
  const auto values =
      load_inputs(kernel.inputs(), at, std::make_integer_sequence<int, input_count<K>>{});
  return kernel.apply(at, constants_of(kernel, at), values);
}

}  // namespace encoding::detail
