#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>

#include "encoding/core/pack_math.hpp"

namespace encoding::testing {
namespace {

using Four = Pack<4>;

/// The largest error between two ends, as a share of the true value or of `floor`.
template <class Own, class True>
double worst_between(float low, float high, double floor, Own own, True wanted) {
  constexpr int steps = 20001;
  double worst = 0;
  for (int i = 0; i < steps; ++i) {
    const float x = low + (high - low) * static_cast<float>(i) / (steps - 1);
    const double truth = wanted(double{x});
    const double error = std::abs(own(Four(x))[1] - truth) / std::max(std::abs(truth), floor);
    if (!(error <= worst)) worst = std::isnan(error) ? HUGE_VAL : error;
  }
  return worst;
}

TEST_CASE("the functions of a pack are as exact as they say") {
  const auto own_log = [](Four x) { return x.logarithm(); };
  const auto true_log = [](double x) { return std::log(x); };
  CHECK(worst_between(1e-3F, 4, 1e-30, own_log, true_log) < 4e-7);
  CHECK(worst_between(1e-44F, 1e-37F, 1, own_log, true_log) < 2e-7);
  CHECK(worst_between(1, 1e34F, 1, own_log, true_log) < 2e-7);
  for (const float reach : {1e-6F, 0.9F}) {
    CHECK(worst_between(
              -reach, reach, 1e-30, [](Four x) { return detail::log_of_one_plus(x); },
              [](double x) { return std::log1p(x); }) < 5e-7);
  }
  for (const float reach : {1e-6F, 1.F, 200.F}) {
    CHECK(worst_between(
              -reach, reach, 1e-30, [](Four x) { return detail::hyperbolic_tangent(x); },
              [](double x) { return std::tanh(x); }) < 1e-6);
    CHECK(worst_between(
              -reach, reach, 1e-30, [](Four x) { return detail::error_function(x); },
              [](double x) { return std::erf(x); }) < 1e-6);
  }
  CHECK(worst_between(
            -20, 20, 1, [](Four x) { return detail::Normal<4>{x}.chance_below(); },
            [](double x) { return std::erfc(-x / std::sqrt(2.0)) / 2; }) < 4e-7);
  for (const float reach : {7.F, 9000.F, 1e9F}) {
    CHECK(worst_between(
              -reach, reach, 1, [](Four x) { return detail::sinusoid<false>(x); },
              [](double x) { return std::sin(x); }) < 3e-7);
    CHECK(worst_between(
              -reach, reach, 1, [](Four x) { return detail::sinusoid<true>(x); },
              [](double x) { return std::cos(x); }) < 3e-7);
  }
}

TEST_CASE("the functions of a pack agree with the standard library at the edges") {
  CHECK(Four(0).logarithm()[0] == -HUGE_VALF);
  CHECK(Four(HUGE_VALF).logarithm()[0] == HUGE_VALF);
  CHECK(std::isnan(Four(-1).logarithm()[0]));
  CHECK(std::isnan(Four(NAN).logarithm()[0]));
  CHECK(detail::log_of_one_plus(Four(HUGE_VALF))[0] == HUGE_VALF);
  CHECK(detail::logistic(Four(-1000))[0] < 1e-29F);
  CHECK(std::isnan(detail::logistic(Four(NAN))[0]));
  CHECK(std::isnan(detail::Normal<4>{NAN}.gelu()[0]));
  CHECK(detail::Normal<4>{1e30F}.gelu()[0] == 1e30F);
  CHECK(std::abs(detail::Normal<4>{-1e30F}.gelu()[0]) < 1e-9F);
  CHECK(detail::logistic(Four(1000))[0] == 1);
  CHECK(detail::power(Four(0), Four(0))[0] == 1);
  CHECK(detail::power(Four(0), Four(2.5F))[0] == 0);
  CHECK(detail::power(Four(-2), Four(3))[0] == doctest::Approx(-8));
  CHECK(detail::power(Four(-2), Four(-2))[0] == doctest::Approx(0.25));
  CHECK(std::isnan(detail::power(Four(-2), Four(0.5F))[0]));
}

}  // namespace
}  // namespace encoding::testing
