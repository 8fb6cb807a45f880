#pragma once

// What a kernel sees of tensors, and of its own place in a launch.

#include <cstdint>

#include "encoding/core/element.hpp"
#include "encoding/core/pack.hpp"
#include "encoding/core/portable.hpp"

namespace encoding {

/// The W channels of one pixel that a kernel call works on.
template <int W>
struct Site {
  Index image = 0;
  Index y = 0;
  Index x = 0;
  Index row = 0;
  Index channel = 0;

  /// These channels of a vector that has a value for each channel.
  [[nodiscard]] ENCODING_KERNEL Pack<W> load(const float* per_channel) const {
    return Pack<W>::load(per_channel + channel);
  }
  ENCODING_KERNEL void store(float* per_channel, Pack<W> values) const {
    values.store(per_channel + channel);
  }
};

/// Rows of channels to read, as fp32 whatever their element type. It may be absent.
struct Source {
  const void* data = nullptr;
  Index stride = 0;
  ElementType type = ElementType::float32;

  ENCODING_KERNEL explicit operator bool() const { return data != nullptr; }

  template <int W>
  [[nodiscard]] ENCODING_KERNEL Pack<W> load(Index row, Index channel) const {
    const Index offset = row * stride + channel;
    if (type == ElementType::bfloat16) {
      return Pack<W>::load_bfloat16(static_cast<const std::uint16_t*>(data) + offset);
    }
    return Pack<W>::load(static_cast<const float*>(data) + offset);
  }
  template <int W>
  [[nodiscard]] ENCODING_KERNEL Pack<W> load(Site<W> at) const {
    return load<W>(at.row, at.channel);
  }
  /// The site's channels in another row.
  template <int W>
  [[nodiscard]] ENCODING_KERNEL Pack<W> load(Site<W> at, Index row) const {
    return load<W>(row, at.channel);
  }
  /// Tells a CPU that this element is needed soon. It may lie past the tensor's end.
  ENCODING_KERNEL void prefetch([[maybe_unused]] Index row, [[maybe_unused]] Index channel) const {
#ifndef __CUDACC__
    const auto bytes = static_cast<Index>(size_of(type));
    __builtin_prefetch(static_cast<const char*>(data) + (row * stride + channel) * bytes);
#endif
  }
};

/// Rows of channels to write. With `accumulate`, a store adds to what is there. It may be absent.
struct Sink {
  void* data = nullptr;
  Index stride = 0;
  ElementType type = ElementType::float32;
  bool accumulate = false;

  ENCODING_KERNEL explicit operator bool() const { return data != nullptr; }
  [[nodiscard]] ENCODING_KERNEL Source source() const { return {data, stride, type}; }

  template <int W>
  ENCODING_KERNEL void store(Index row, Index channel, Pack<W> values) const {
    if (accumulate) values += source().load<W>(row, channel);
    const Index offset = row * stride + channel;
    if (type == ElementType::bfloat16) {
      values.store_bfloat16(static_cast<std::uint16_t*>(data) + offset);
    } else {
      values.store(static_cast<float*>(data) + offset);
    }
  }
  template <int W>
  ENCODING_KERNEL void store(Site<W> at, Pack<W> values) const {
    store(at.row, at.channel, values);
  }
};

/// What a `sum_rows` kernel returns: its site's terms of K sums.
template <int W, int K>
struct Terms {
  static constexpr int count = K;
  Pack<W> values[K];  // NOLINT(modernize-avoid-c-arrays): std::array's members are host functions
};

}  // namespace encoding
