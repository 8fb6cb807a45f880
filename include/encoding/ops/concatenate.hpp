#pragma once

#include <vector>

#include "encoding/autograd/tape.hpp"
#include "encoding/ops/elementwise.hpp"
#include "encoding/ops/onnx/layout.hpp"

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

}  // namespace encoding
