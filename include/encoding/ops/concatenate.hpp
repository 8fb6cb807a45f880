#pragma once

#include <utility>
#include <vector>

#include "encoding/autograd/tape.hpp"
#include "encoding/ops/elementwise.hpp"
#include "encoding/ops/onnx/layout.hpp"
#include "encoding/ops/slice.hpp"

namespace encoding {

/// Joins channels without copies: each branch writes into its slice of one tensor.
///
///     Concatenation joined(tape, x.shape().with_channels(96), x.type());
///     joined.add(run_module(tape, left, x, {.destination = joined.next(32)}));
///     joined.add(run_module(tape, right, x, {.destination = joined.next(64)}));
///     Variable y = joined.result();
template <Backend B>
class Concatenation {
 public:
  Concatenation(Tape<B>& tape, Shape shape, ElementType type)
      : tape_(&tape), whole_(tape.context().empty(shape, type)) {}

  /// The slice that the next part belongs in.
  [[nodiscard]] Tensor next(Index channels) const { return whole_.channels(filled_, channels); }

  /// Appends a part; it is copied unless it was written into `next`.
  void add(const Variable& part) {
    const Tensor slice = next(part.shape().channels);
    detail::require(part.shape() == slice.shape(), "concatenate: the part ", part.shape(),
                    " must have the batch and the size of ", whole_.shape());
    const bool in_place = part.value().data() == slice.data();
    const Variable placed = in_place ? part : apply_epilogue(*tape_, part, {.destination = slice});
    if (tape_->tracks(placed)) parts_.push_back({tape_->slot(placed), filled_});
    if (tape_->observer() != nullptr) observed_.push_back(slice);
    filled_ += part.shape().channels;
  }

  [[nodiscard]] Variable result() const {
    detail::require(filled_ == whole_.shape().channels, "concatenate: the parts have ", filled_,
                    " channels of ", whole_.shape());
    tape_->report_list(whole_, detail::onnx::ConcatenateRecord{}, observed_);
    if (parts_.empty()) return whole_;
    return tape_->record(whole_, [parts = parts_](Tape<B>& pass, const Tensor& dy) {
      for (const Part& part : parts) {
        pass.give(part.slot, dy.channels(part.first, part.slot->shape.channels));
      }
    });
  }

 private:
  struct Part {
    GradientSlot slot;
    Index first;
  };

  Tape<B>* tape_;
  Tensor whole_;
  Index filled_ = 0;
  std::vector<Part> parts_;
  std::vector<Tensor> observed_;
};

/// The channels of all parts, in order.
template <Backend B>
Variable concatenate(Tape<B>& tape, const std::vector<Variable>& parts) {
  detail::require(!parts.empty(), "concatenate: there are no parts");
  Index channels = 0;
  for (const Variable& part : parts) channels += part.shape().channels;
  Concatenation joined(tape, parts[0].shape().with_channels(channels), parts[0].type());
  for (const Variable& part : parts) joined.add(part);
  return joined.result();
}

/// All parts in order along one axis, with the first one's element type. Their other sides must be
/// equal.
template <Backend B>
Variable concatenate(Tape<B>& tape, const std::vector<Variable>& parts, Axis axis) {
  if (axis == Axis::channels || parts.empty()) return concatenate(tape, parts);
  const Shape first = parts[0].shape();
  Index side = 0;
  for (const Variable& part : parts) {
    detail::require(detail::with_side(part.shape(), axis, 0) == detail::with_side(first, axis, 0),
                    "concatenate: the parts ", first, " and ", part.shape(),
                    " may differ only in their ", detail::axis_name(axis));
    side += detail::side_of(part.shape(), axis);
  }
  const Tensor y = tape.context().empty(detail::with_side(first, axis, side), parts[0].type());
  std::vector<std::pair<GradientSlot, detail::Position>> tracked;
  Index filled = 0;
  for (const Variable& part : parts) {
    const detail::Position corner = detail::position_along(axis, filled);
    tape.backend().map(part.shape(), detail::WriteBox{part.source(), y.sink(), y.shape(), corner});
    if (tape.tracks(part)) tracked.emplace_back(tape.slot(part), corner);
    filled += detail::side_of(part.shape(), axis);
  }
  tape.report_list(y, detail::onnx::ConcatenateRecord{axis}, parts);
  if (tracked.empty()) return y;
  return tape.record(y, [tracked](Tape<B>& pass, const Tensor& dy) {
    for (const auto& [input, corner] : tracked) {
      pass.backend().map(input->shape,
                         detail::ReadBox{dy.source(), pass.gradient(input), dy.shape(), corner});
    }
  });
}

}  // namespace encoding
