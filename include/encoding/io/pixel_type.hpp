#pragma once

#include <cstdint>

namespace encoding {

/// The numbers that a file stores its pixels as.
enum class PixelType : std::uint8_t {
  bytes,     ///< Unsigned, of up to 8 bits, or colours from a table.
  integers,  ///< Wider or signed.
  floats
};

}  // namespace encoding
