#pragma once

#include <cstdint>

namespace encoding {

/// How a convolution makes up for the taps that fall on its padding.
enum class Rectify : std::uint8_t {
  none,
  sum,      ///< scales each output up to a whole window's worth of taps
  average,  ///< divides each output by its number of taps
};

}  // namespace encoding
