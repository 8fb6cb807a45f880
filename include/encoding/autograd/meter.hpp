#pragma once

#include <string_view>

#include "encoding/autograd/variable.hpp"
#include "encoding/core/shape.hpp"

namespace encoding::detail {

/// One module of a model. The address alone is not enough: a first member shares its owner's.
struct LayerId {
  const void* address = nullptr;
  std::string_view (*type)() = nullptr;

  friend bool operator==(const LayerId&, const LayerId&) = default;
};

/// Is told which layers run on a context, what they give and how much they compute, for summaries
/// and hooks.
class Meter {
 public:
  virtual ~Meter() = default;

  virtual void enter(LayerId layer) = 0;
  virtual void leave() = 0;
  virtual void note_output(LayerId /*layer*/, Shape /*shape*/) {}
  virtual void count(double /*flop*/, const float* /*weights*/) {}
  /// Whether it needs each layer's own output, so that layers must neither fuse nor fold.
  [[nodiscard]] virtual bool reads_outputs() const { return false; }
  virtual void note_value(LayerId /*layer*/, const Variable& /*output*/) {}
};

}  // namespace encoding::detail
