#pragma once

#include <functional>
#include <map>
#include <string>

#include "encoding/core/portable.hpp"
#include "encoding/core/type_name.hpp"

namespace encoding {

/// The launches of one kind, added up.
struct LaunchTotals {
  Index launches = 0;
  double seconds = 0;
  double flop = 0;   ///< by the definition of the operation, whatever the algorithm saves
  double bytes = 0;  ///< read and written, for kernels that state their `streams()`
};

/// What a back end has launched, by the kernel's name.
using Profile = std::map<std::string, LaunchTotals, std::less<>>;

namespace detail {

/// How many tensors of the launch's size a kernel reads or writes; 0 if it does not say.
template <class Kernel>
int streams_of(const Kernel& kernel) {
  if constexpr (requires { kernel.streams(); }) {
    return kernel.streams();
  } else {
    return 0;
  }
}

}  // namespace detail
}  // namespace encoding
