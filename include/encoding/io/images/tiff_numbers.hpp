#pragma once

#include <tiffio.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "encoding/core/error.hpp"
#include "encoding/io/weights/stored_type.hpp"

namespace encoding::detail {

/// How a TIFF stores one value.
struct TiffNumbers {
  int bits = 8;
  int format = SAMPLEFORMAT_UINT;

  [[nodiscard]] bool are_floats() const { return format == SAMPLEFORMAT_IEEEFP; }
  [[nodiscard]] bool are_unsigned_up_to(int most_bits) const {
    return format == SAMPLEFORMAT_UINT && bits <= most_bits;
  }

  void require_known() const {
    const bool fills_bytes = bits == 8 || bits == 16 || bits == 32 || bits == 64;
    const bool is_integer = format == SAMPLEFORMAT_UINT || format == SAMPLEFORMAT_INT;
    require((bits > 0 && are_unsigned_up_to(16)) ||
                (fills_bytes && (is_integer || (are_floats() && bits > 8))),
            "its ", bits, "-bit ", format > SAMPLEFORMAT_VOID ? "complex " : "",
            "numbers are not read; export 8, 16 or 32-bit integers or floats");
  }

  /// Converts `count` values of a row, from number `first` on, and writes them `step` apart. An
  /// integer `Value` must be able to hold them.
  template <class Value>
  void unpack(const std::uint8_t* row, Index first, Index count, Value* to, Index step) const {
    const auto as = [&]<class Number>(Number /*type*/, auto convert) {
      const std::uint8_t* const from = row + first * sizeof(Number);
      if (std::is_same_v<Number, Value> && step == 1) {
        std::memcpy(to, from, count * sizeof(Number));
        return;
      }
      for (Index i = 0; i < count; ++i) {
        Number number{};
        std::memcpy(&number, from + i * sizeof number, sizeof number);
        to[i * step] = static_cast<Value>(convert(number));
      }
    };
    const auto same = [](auto number) { return number; };
    if (are_unsigned_up_to(16)) {
      if (bits == 8) return as(std::uint8_t{}, same);
      if (bits == 16) return as(std::uint16_t{}, same);
      for (Index i = 0; i < count; ++i) to[i * step] = static_cast<Value>(packed(row, first + i));
    } else if constexpr (std::is_same_v<Value, float>) {
      if (are_floats()) {
        if (bits == 16) return as(std::uint16_t{}, from_half);
        return bits == 32 ? as(float{}, same) : as(double{}, within_floats);
      }
      if (format == SAMPLEFORMAT_UINT) {
        return bits == 32 ? as(std::uint32_t{}, same) : as(std::uint64_t{}, same);
      }
      if (bits <= 16) return bits == 8 ? as(std::int8_t{}, same) : as(std::int16_t{}, same);
      return bits == 32 ? as(std::int32_t{}, same) : as(std::int64_t{}, same);
    }
  }

  /// Converting a larger double to a float is undefined.
  static double within_floats(double value) { return std::clamp(value, -3e38, 3e38); }

 private:
  /// Values of other widths follow each other with no gap, from the high bit on.
  [[nodiscard]] unsigned packed(const std::uint8_t* row, Index number) const {
    const Index end = (number + 1) * bits;
    unsigned window = 0;
    for (Index byte = number * bits / 8; 8 * byte < end; ++byte) window = window << 8U | row[byte];
    return window >> (-end & 7) & ((1U << bits) - 1);
  }
};

}  // namespace encoding::detail
