#pragma once

#include <doctest/doctest.h>

#include <cstdint>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <initializer_list>
#include <string>
#include <string_view>

#include "encoding/core/random.hpp"
#include "encoding/io/weights.hpp"
#include "support/scratch.hpp"

namespace encoding::testing {

template <class T>
std::string stored(std::initializer_list<T> values) {
  return {reinterpret_cast<const char*>(values.begin()), values.size() * sizeof(T)};
}

/// Writes the bytes without waiting for the disk, and returns the path.
inline std::filesystem::path file_of(const Scratch& folder, std::string_view bytes) {
  std::filesystem::remove(folder / "weights");
  std::ofstream(folder / "weights", std::ios::binary) << bytes;
  return folder / "weights";
}

inline std::string safetensors_of(const std::string& header, const std::string& data = "") {
  return stored<std::uint64_t>({header.size()}) + header + data;
}

inline bool same_tensors(const StateDict& left, const StateDict& right) {
  return std::ranges::equal(left, right, [](const NamedArray& a, const NamedArray& b) {
    return a.name == b.name && a.shape == b.shape && a.values == b.values;
  });
}

/// Tensors of up to four dimensions, scalars and empty ones among them.
inline StateDict random_state(Random& random) {
  StateDict state(static_cast<std::size_t>(random.integer(1, 6)));
  for (std::size_t i = 0; i < state.size(); ++i) {
    NamedArray& array = state[i];
    array.name = detail::text("layer", i, random.chance(0.5) ? ".weight" : ".\"道\"\n");
    array.shape.resize(static_cast<std::size_t>(random.integer(0, 4)));
    for (Index& size : array.shape) size = random.integer(0, 5);
    array.values.resize(static_cast<std::size_t>(detail::count_of(array.shape)));
    for (float& value : array.values) value = static_cast<float>(random.normal());
  }
  return state;
}

/// The message of the InputError that the call throws, or "accepted".
template <class Call>
std::string refusal_by(const Call& call) {
  try {
    call();
  } catch (const InputError& error) {
    return error.what();
  }
  return "accepted";
}

inline void check_says(const std::string& message, std::string_view part) {
  CHECK_MESSAGE(message.find(part) != std::string::npos, '"', message, "\" lacks: ", part);
}

}  // namespace encoding::testing
