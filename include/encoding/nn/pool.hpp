#pragma once

#include "encoding/nn/concepts.hpp"
#include "encoding/ops/pool.hpp"

namespace encoding {

/// Max pooling over windows.
class MaxPool2d {
 public:
  explicit MaxPool2d(const PoolOptions& options) : options_(options) {}

  template <Backend B>
  Variable operator()(Tape<B>& tape, const Variable& x) const {
    return max_pool2d(tape, x, options_);
  }
  static void visit(const Visitor& /*visitor*/) {}

 private:
  PoolOptions options_;
};

/// Average pooling over windows.
class AvgPool2d {
 public:
  explicit AvgPool2d(const PoolOptions& options) : options_(options) {}

  template <Backend B>
  Variable operator()(Tape<B>& tape, const Variable& x) const {
    return avg_pool2d(tape, x, options_);
  }
  static void visit(const Visitor& /*visitor*/) {}

 private:
  PoolOptions options_;
};

/// The mean of each image and channel: {N, 1, 1, C}.
struct GlobalAvgPool2d {
  template <Backend B>
  Variable operator()(Tape<B>& tape, const Variable& x) const {
    return global_avg_pool2d(tape, x);
  }
  static void visit(const Visitor& /*visitor*/) {}
};

}  // namespace encoding
