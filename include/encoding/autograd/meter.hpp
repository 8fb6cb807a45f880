#pragma once

#include <string_view>

#include "encoding/core/shape.hpp"

namespace encoding::detail {

/// One module of a model. The address alone is not enough: a first member shares its owner's.
struct LayerId {
  const void* address = nullptr;
  std::string_view (*type)() = nullptr;

  friend bool operator==(const LayerId&, const LayerId&) = default;
};

/// Is told which layers run on a context and how much they compute, for model summaries.
class Meter {
 public:
  virtual ~Meter() = default;

  virtual void enter(LayerId layer) = 0;
  virtual void leave() = 0;
  virtual void note_output(LayerId layer, Shape shape) = 0;
  virtual void count(double flop, const float* weights) = 0;
};

}  // namespace encoding::detail
