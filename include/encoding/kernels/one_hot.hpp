#pragma once

#include <cstdint>

#include "encoding/core/view.hpp"

namespace encoding::detail {

struct OneHot {
  const std::int32_t* labels;
  Sink y;

  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    const auto lanes = Pack<W>::generate([](int lane) { return static_cast<float>(lane); });
    y.store(at, where_equal(lanes, static_cast<float>(labels[at.row] - at.channel), 1, 0));
  }
};

struct IsLabelled {
  const std::int32_t* labels;
  float* y;

  ENCODING_KERNEL void operator()(Index pixel) const { y[pixel] = labels[pixel] < 0 ? 0 : 1; }
};

}  // namespace encoding::detail
