#pragma once

#include <concepts>
#include <functional>
#include <string>
#include <string_view>
#include <utility>

#include "encoding/autograd/meter.hpp"
#include "encoding/core/type_name.hpp"
#include "encoding/nn/parameter.hpp"

namespace encoding {

class Visitor;

/// Whatever has parameters to show: `void visit(const Visitor&)`.
template <class M>
concept Visitable = requires(M& module, const Visitor& visitor) { module.visit(visitor); };

namespace detail {

/// Refers to a module of any type.
struct LayerRef {
  LayerId id;
  void (*visit)(const void*, const Visitor&) = nullptr;
  std::string (*description)(const void*) = nullptr;  // null if the module has none

  [[nodiscard]] std::string label() const {
    return description != nullptr ? description(id.address) : std::string(id.type());
  }
};

/// Call operators may be const while `visit` is not, so this casts the const away.
template <Visitable M>
LayerRef layer_ref(const M& module) {
  LayerRef layer{{&module, &name_of_type<M>}, [](const void* self, const Visitor& visitor) {
                   const_cast<M*>(static_cast<const M*>(self))->visit(visitor);
                 }};
  if constexpr (requires { std::string(module.description()); }) {
    layer.description = [](const void* self) -> std::string {
      return static_cast<const M*>(self)->description();
    };
  }
  return layer;
}

/// Sees the modules that a visitor walks through.
class LayerWatcher {
 public:
  virtual ~LayerWatcher() = default;

  virtual void enter(const LayerRef& layer, std::string_view name, const std::string& path) = 0;
  virtual void leave() = 0;
  /// The module that was entered last is only a wrapper of this one.
  virtual void unwrap(const LayerRef& layer) = 0;
};

}  // namespace detail

/// Walks a model's parameters under their state-dict names. A module names its parts:
///
///     void visit(const Visitor& visitor) {
///       visitor("conv", conv_);
///       visitor("scale", scale_);
///     }
class Visitor {
 public:
  using Callback = std::function<void(const std::string& name, Parameter&)>;

  explicit Visitor(Callback callback, detail::LayerWatcher* watcher = nullptr)
      : callback_(std::move(callback)), watcher_(watcher) {}

  ENCODING_OUT_OF_LINE void operator()(std::string_view name, Parameter& parameter) const {
    if (parameter) callback_(path(name), parameter);
  }
  /// With an empty name, the child's parts count as the parent's own.
  template <Visitable M>
  void operator()(std::string_view name, M& child) const {
    descend(name, detail::layer_ref(child));
  }
  /// For a wrapper: visits the module that it stands for, which summaries then show in its place.
  template <Visitable M>
  void pass_to(M& inner) const {
    if (watcher_ != nullptr) watcher_->unwrap(detail::layer_ref(inner));
    inner.visit(*this);
  }

 private:
  [[nodiscard]] std::string path(std::string_view name) const {
    return prefix_ + (prefix_.empty() || name.empty() ? "" : ".") + std::string(name);
  }

  ENCODING_OUT_OF_LINE void descend(std::string_view name, const detail::LayerRef& child) const {
    Visitor inner(std::cref(callback_), watcher_);
    inner.prefix_ = path(name);
    if (watcher_ != nullptr) watcher_->enter(child, name, inner.prefix_);
    child.visit(child.id.address, inner);
    if (watcher_ != nullptr) watcher_->leave();
  }

  Callback callback_;
  detail::LayerWatcher* watcher_;
  std::string prefix_;
};

}  // namespace encoding
