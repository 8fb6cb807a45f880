#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

namespace encoding::detail {

static_assert(std::endian::native == std::endian::little, "weights files are little-endian");

inline float from_half(std::uint16_t bits) {
  const std::uint32_t sign = (bits & 0x8000U) << 16;
  const std::uint32_t rest = bits & 0x7FFFU;
  std::uint32_t wide = (rest << 13) + ((127 - 15) << 23);
  if (rest >= 0x7C00) wide |= 0x7F800000;  // Infinity and NaN.
  if (rest < 0x0400) wide = std::bit_cast<std::uint32_t>(static_cast<float>(rest) * 0x1p-24F);
  return std::bit_cast<float>(sign | wide);
}
inline float from_bfloat(std::uint16_t bits) {
  return std::bit_cast<float>(std::uint32_t{bits} << 16);
}
template <class Stored>
float from_number(Stored value) {
  return static_cast<float>(value);
}

template <class Stored, float (*Convert)(Stored) = from_number<Stored>>
void widen(const std::byte* stored, std::span<float> values) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    Stored value;
    std::memcpy(&value, stored + i * sizeof value, sizeof value);
    values[i] = Convert(value);
  }
}

/// An element type of weights files, and the way from it to fp32.
struct StoredType {
  std::string_view safetensors_name;
  std::string_view torch_name;
  std::size_t size;
  void (*to_floats)(const std::byte* stored, std::span<float> values);
};

inline constexpr std::array<StoredType, 13> stored_types{{
    {"F32", "FloatStorage", 4, widen<float>},
    {"F16", "HalfStorage", 2, widen<std::uint16_t, from_half>},
    {"BF16", "BFloat16Storage", 2, widen<std::uint16_t, from_bfloat>},
    {"F64", "DoubleStorage", 8, widen<double>},
    {"I64", "LongStorage", 8, widen<std::int64_t>},
    {"I32", "IntStorage", 4, widen<std::int32_t>},
    {"I16", "ShortStorage", 2, widen<std::int16_t>},
    {"I8", "CharStorage", 1, widen<std::int8_t>},
    {"U64", "", 8, widen<std::uint64_t>},
    {"U32", "", 4, widen<std::uint32_t>},
    {"U16", "", 2, widen<std::uint16_t>},
    {"U8", "ByteStorage", 1, widen<std::uint8_t>},
    {"BOOL", "BoolStorage", 1, widen<std::uint8_t>},
}};

/// The type that a format calls so, or null.
inline const StoredType* find_stored_type(std::string_view StoredType::* format,
                                          std::string_view name) {
  const auto* found = std::ranges::find(stored_types, name, format);
  return name.empty() || found == stored_types.end() ? nullptr : found;
}

/// Fills the values with elements that `read(bytes)` delivers in turn, a block at a time.
template <class Read>
void read_as_floats(const StoredType& type, std::span<float> values, const Read& read) {
  if (type.safetensors_name == "F32") {
    read(std::as_writable_bytes(values));
    return;
  }
  std::array<std::byte, 1 << 16> block;
  while (!values.empty()) {
    const std::size_t count = std::min(values.size(), block.size() / type.size);
    read(std::span(block.data(), count * type.size));
    type.to_floats(block.data(), values.first(count));
    values = values.subspan(count);
  }
}

}  // namespace encoding::detail
