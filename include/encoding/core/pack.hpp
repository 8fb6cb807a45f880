#pragma once

#include <cmath>
#include <cstdint>

#include "encoding/core/lanes.hpp"
#include "encoding/core/portable.hpp"

namespace encoding {
inline namespace ENCODING_LANES_ABI {

/// W neighbouring channels in fp32, with lane-wise arithmetic. A float converts to every lane.
template <int W>
class Pack {
  using Lanes = detail::Lanes<W>;

 public:
  Pack() = default;
  // NOLINTNEXTLINE(google-explicit-constructor): packs mix with scalars in expressions
  ENCODING_KERNEL Pack(float value) : lanes_(Lanes::broadcast(value)) {}

  /// The pack whose lane i is `lane(i)`.
  template <class F>
  ENCODING_KERNEL static Pack generate(F lane) {
    Pack pack = 0;
    ENCODING_UNROLL
    for (int i = 0; i < W; ++i) pack.lanes_.set(i, lane(i));
    return pack;
  }
  ENCODING_KERNEL float operator[](int lane) const { return lanes_.get(lane); }

  ENCODING_KERNEL static Pack load(const float* from) { return Pack(Lanes::load(from)); }
  /// For a loaded pack that several products use. Left to itself, GCC reads it from memory again
  /// for each of them, and the loads then take longer than the arithmetic.
  [[nodiscard]] ENCODING_KERNEL Pack in_register() const {
    Lanes held = lanes_;
    held.keep_in_register();
    return Pack(held);
  }
  ENCODING_KERNEL void store(float* to) const { lanes_.store(to); }
  ENCODING_KERNEL static Pack load_bfloat16(const std::uint16_t* from) {
    return Pack(Lanes::load_bfloat16(from));
  }
  ENCODING_KERNEL void store_bfloat16(std::uint16_t* to) const { lanes_.store_bfloat16(to); }

  friend ENCODING_KERNEL Pack operator+(Pack a, Pack b) {
    return zip([](auto x, auto y) { return x + y; }, a, b);
  }
  friend ENCODING_KERNEL Pack operator-(Pack a, Pack b) {
    return zip([](auto x, auto y) { return x - y; }, a, b);
  }
  friend ENCODING_KERNEL Pack operator*(Pack a, Pack b) {
    return zip([](auto x, auto y) { return x * y; }, a, b);
  }
  friend ENCODING_KERNEL Pack operator/(Pack a, Pack b) {
    return zip([](auto x, auto y) { return x / y; }, a, b);
  }
  friend ENCODING_KERNEL Pack operator-(Pack a) {
    return zip([](auto x) { return -x; }, a);
  }
  ENCODING_KERNEL Pack& operator+=(Pack other) { return *this = *this + other; }
  ENCODING_KERNEL Pack& operator-=(Pack other) { return *this = *this - other; }
  ENCODING_KERNEL Pack& operator*=(Pack other) { return *this = *this * other; }

  /// `a > b ? yes : no` in each lane.
  friend ENCODING_KERNEL Pack where_greater(Pack a, Pack b, Pack yes, Pack no) {
    return zip([](auto x, auto y, auto p, auto q) { return x > y ? p : q; }, a, b, yes, no);
  }
  /// `a == b ? yes : no` in each lane.
  friend ENCODING_KERNEL Pack where_equal(Pack a, Pack b, Pack yes, Pack no) {
    return zip([](auto x, auto y, auto p, auto q) { return x == y ? p : q; }, a, b, yes, no);
  }
  friend ENCODING_KERNEL Pack max(Pack a, Pack b) { return where_greater(a, b, a, b); }
  friend ENCODING_KERNEL Pack exp(Pack a) { return Pack(a.lanes_.exp()); }
  friend ENCODING_KERNEL Pack sqrt(Pack a) {
    return generate([&](int i) { return sqrtf(a[i]); });
  }

  /// 2 to the power of each lane, to a relative error of 3e-7. It is faster than `exp`, and takes
  /// only lanes from -126 to 127.
  [[nodiscard]] ENCODING_KERNEL Pack power_of_two() const { return Pack(lanes_.exp2()); }
  /// The natural logarithm of each lane.
  [[nodiscard]] ENCODING_KERNEL Pack logarithm() const { return Pack(lanes_.log()); }

  [[nodiscard]] ENCODING_KERNEL float sum() const {
    return lanes_.fold([](auto x, auto y) { return x + y; });
  }
  [[nodiscard]] ENCODING_KERNEL float largest() const {
    return lanes_.fold([](auto x, auto y) { return x < y ? y : x; });
  }

 private:
  ENCODING_KERNEL explicit Pack(Lanes lanes) : lanes_(lanes) {}

  template <class F, class... Packs>
  ENCODING_KERNEL static Pack zip(F combine, Packs... packs) {
    return Pack(Lanes::zip(combine, packs.lanes_...));
  }

  Lanes lanes_;
};

}  // namespace ENCODING_LANES_ABI
}  // namespace encoding
