#pragma once

#include <cstdint>
#include <vector>

#include "encoding/core/random.hpp"
#include "support/backend.hpp"

namespace encoding::testing {

/// A tensor of seeded, normally distributed values.
inline Tensor normal_noise(TestContext& context, Shape shape, std::uint64_t seed = 1,
                           double deviation = 1) {
  Random random{RandomKey(seed)};
  std::vector<float> values(shape.count());
  for (float& value : values) value = static_cast<float>(deviation * random.normal());
  return context.upload(shape, values);
}

}  // namespace encoding::testing
