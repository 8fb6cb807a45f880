#pragma once

#include <mutex>

#include "encoding/core/standard_error.hpp"

namespace encoding::detail {

/// The kernels are in headers, so they get the user's flags, and CMake's default has no -O.
inline void say_if_unoptimised() {
#if !defined(__OPTIMIZE__) && !defined(ENCODING_ALLOW_UNOPTIMISED)
  static std::once_flag said;
  std::call_once(said, print_error_line,
                 "notice: this program was compiled without optimisation, so its networks run many "
                 "times slower; use -O3 or -DCMAKE_BUILD_TYPE=Release, or define "
                 "ENCODING_ALLOW_UNOPTIMISED");
#endif
}

}  // namespace encoding::detail
