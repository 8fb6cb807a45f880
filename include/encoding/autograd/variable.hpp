#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <utility>

#include "encoding/tensor/tensor.hpp"

namespace encoding {

namespace detail {

/// Where the backward pass adds up the gradient of one variable.
struct GradientNode {
  Shape shape;
  ElementType type = ElementType::float32;
  Tensor gradient{};                   // none until something flows in
  Tensor parameter{};                  // a parameter's value; its gradient is kept in `Gradients`
  std::shared_ptr<const void> tape{};  // the identity of its tape; none for a parameter
  bool is_watched = false;
};

/// How a value relates to that of the other ranks. See ops/rank_sharing.hpp.
enum class Sharing : std::uint8_t {
  unknown,
  own,         // of this rank's samples
  parameters,  // of parameters alone
  reduced,     // of all ranks' samples, as a loss is
};

}  // namespace detail

/// A variable's gradient, without its value: what a backward function captures of an input.
/// It converts to false if no gradient is wanted.
using GradientSlot = std::shared_ptr<detail::GradientNode>;

/// A value that a backward function needs: either kept, or computed again when first asked for.
class Saved {
 public:
  Saved() = default;
  ENCODING_COPIES_OUT_OF_LINE(Saved);
  ENCODING_OUT_OF_LINE explicit Saved(Tensor value)
      : state_(std::make_shared<State>(State{std::move(value), {}})) {}
  ENCODING_OUT_OF_LINE explicit Saved(std::function<Tensor()> recompute)
      : state_(std::make_shared<State>(State{{}, std::move(recompute)})) {}

  explicit operator bool() const { return state_ != nullptr; }

  /// The value, which lives as long as any copy of this object does.
  [[nodiscard]] ENCODING_OUT_OF_LINE Tensor get() const {
    if (!state_) return {};
    if (state_->recompute) keep(state_->recompute());
    return state_->value;
  }
  /// Whether nothing else can still read the value, so that a backward function may overwrite it.
  [[nodiscard]] ENCODING_OUT_OF_LINE bool is_last_use() const {
    if (state_.use_count() != 1) return false;
    const auto& storage = detail::TensorAccess::storage(state_->value);
    return storage.use_count() == 1 && storage->allocator() != nullptr;
  }
  /// Holds the value from now on, and lets go of what it would have been computed from.
  ENCODING_OUT_OF_LINE void keep(Tensor value) const { *state_ = {std::move(value), {}}; }

 private:
  struct State {
    Tensor value;
    std::function<Tensor()> recompute;
  };
  std::shared_ptr<State> state_;
};

/// A tensor and its place on the tape. Its value never changes once an operation has returned it.
class Variable {
 public:
  Variable() = default;
  ENCODING_COPIES_OUT_OF_LINE(Variable);
  /// Wraps a tensor as a constant, which gets no gradient.
  Variable(Tensor value) : value_(std::move(value)) {}  // NOLINT(google-explicit-constructor)
  Variable(Tensor value, GradientSlot slot, Saved recomputed = {})
      : value_(std::move(value)), slot_(std::move(slot)), recomputed_(std::move(recomputed)) {}

  explicit operator bool() const { return static_cast<bool>(value_); }
  [[nodiscard]] const Tensor& value() const { return value_; }
  [[nodiscard]] const Shape& shape() const { return value_.shape(); }
  [[nodiscard]] ElementType type() const { return value_.type(); }
  [[nodiscard]] Source source() const { return value_.source(); }
  [[nodiscard]] const GradientSlot& slot() const { return slot_; }

  /// The value for a backward function. It holds no memory if the value is cheap to recompute.
  [[nodiscard]] ENCODING_OUT_OF_LINE Saved save() const {
    return recomputed_ ? recomputed_ : Saved(value_);
  }
  /// Keeps the value for the backward pass although it could be recomputed.
  void keep() const {
    if (recomputed_) recomputed_.keep(value_);
  }

  // The next two serve reductions over the ranks. They are internal, and may change.

  [[nodiscard]] detail::Sharing sharing() const { return sharing_; }
  [[nodiscard]] ENCODING_OUT_OF_LINE Variable shared_as(detail::Sharing sharing) const {
    Variable marked = *this;
    marked.sharing_ = sharing;
    return marked;
  }

 private:
  Tensor value_;
  GradientSlot slot_;
  Saved recomputed_;
  detail::Sharing sharing_ = detail::Sharing::unknown;
};

}  // namespace encoding
