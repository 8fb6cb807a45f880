#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <utility>

#include "encoding/nn/parameter.hpp"

namespace encoding {

class Visitor;

/// Whatever has parameters to show: `void visit(const Visitor&)`.
template <class M>
concept Visitable = requires(M& module, const Visitor& visitor) { module.visit(visitor); };

/// Walks a model's parameters under their state-dict names. A module names its parts:
///
///     void visit(const Visitor& visitor) {
///       visitor("conv", conv_);
///       visitor("scale", scale_);
///     }
class Visitor {
 public:
  using Callback = std::function<void(const std::string& name, Parameter&)>;

  explicit Visitor(Callback callback) : callback_(std::move(callback)) {}

  void operator()(std::string_view name, Parameter& parameter) const {
    if (parameter) callback_(path(name), parameter);
  }
  /// With an empty name, the child's parts count as the parent's own.
  template <Visitable M>
  void operator()(std::string_view name, M& child) const {
    Visitor inner(std::cref(callback_));
    inner.prefix_ = path(name);
    child.visit(inner);
  }

 private:
  [[nodiscard]] std::string path(std::string_view name) const {
    return prefix_ + (prefix_.empty() || name.empty() ? "" : ".") + std::string(name);
  }

  Callback callback_;
  std::string prefix_;
};

}  // namespace encoding
