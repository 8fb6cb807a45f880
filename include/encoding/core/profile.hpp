#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "encoding/core/portable.hpp"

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

/// The name of a kernel's type, without namespaces or template arguments.
template <class Kernel>
std::string_view kernel_name() {
  std::string_view name = __PRETTY_FUNCTION__;
  constexpr std::string_view lead = "Kernel = ";
  name.remove_prefix(name.find(lead) + lead.size());
  name = name.substr(0, name.find_first_of("<;]"));
  return name.substr(name.rfind(':') + 1);
}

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
