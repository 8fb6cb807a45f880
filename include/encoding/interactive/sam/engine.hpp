#pragma once

// What a predictor asks of SAM. It is all in host memory, so that predictors know no back end.

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "encoding/interactive/click.hpp"
#include "encoding/interactive/sam/spec.hpp"

namespace encoding {

/// What is said of one object, in the coordinates of the network's input.
struct SamPrompt {
  Clicks clicks{};
  std::optional<std::array<Click, 2>> box{};  ///< its top left and bottom right corners
  std::span<const float> earlier_logits{};    ///< of one mask, or none
};

/// SAM's four answers. The first is for a clear prompt; the others are three readings of a vague
/// one.
struct SamMasks {
  static constexpr Index count = 4;

  std::vector<float> logits{};  ///< `count` squares of `SamSpec::logits_side`
  std::vector<float> scores{};  ///< the IoU that it expects of each
};

/// Which halves of SAM an engine holds. Two engines with one half each can run on two threads.
enum class SamParts : std::uint8_t { both, encoder, decoder };

/// SAM on some device. `SamOn` makes one.
class SamEngine {
 public:
  SamEngine() = default;
  SamEngine(const SamEngine&) = delete;
  SamEngine& operator=(const SamEngine&) = delete;
  virtual ~SamEngine() = default;

  [[nodiscard]] virtual const SamSpec& spec() const = 0;
  /// The embedding of a normalised RGB square of `SamSpec::input_side`. It is empty if
  /// `should_stop`, which may be null, has said yes on the way.
  [[nodiscard]] virtual std::vector<float> encode(std::span<const float> pixels,
                                                  const std::function<bool()>& should_stop) = 0;
  /// Chooses the image that `decode` is about.
  virtual void set_embedding(std::span<const float> embedding) = 0;
  [[nodiscard]] virtual SamMasks decode(const SamPrompt& prompt) = 0;
};

}  // namespace encoding
