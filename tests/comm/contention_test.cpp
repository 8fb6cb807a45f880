#include "encoding/comm/contention.hpp"

#include <doctest/doctest.h>

#include <chrono>

namespace encoding::testing {

TEST_CASE("threads sleep after repeated stalls, for longer while the stalls go on") {
  using detail::CoreContention;
  using std::chrono::milliseconds;
  CoreContention contention;
  CoreContention::Clock::time_point now(std::chrono::hours(1));
  const auto delay = [&](CoreContention::Clock::duration length) {
    contention.note_delay(now, now + length);
    now += length;
  };

  for (int i = 0; i < 100; ++i) delay(std::chrono::microseconds(50));
  for (int i = 0; i < 10; ++i) {
    now += milliseconds(100);
    delay(milliseconds(4));
    CHECK_FALSE(contention.is_contended(now));
  }

  delay(milliseconds(4));
  CHECK(contention.is_contended(now));
  CHECK(contention.spell_end() == now + milliseconds(25));
  for (const int spell : {100, 400, 1600, 1600}) {
    now = contention.spell_end();
    CHECK_FALSE(contention.is_contended(now));
    delay(milliseconds(4));
    CHECK(contention.spell_end() == now + milliseconds(spell));
  }

  now += std::chrono::seconds(10);
  delay(milliseconds(4));
  delay(milliseconds(4));
  CHECK(contention.spell_end() == now + milliseconds(25));
}

}  // namespace encoding::testing
