#pragma once

#include <concepts>
#include <utility>
#include <variant>

#include "encoding/nn/activation.hpp"
#include "encoding/nn/concepts.hpp"
#include "encoding/nn/requirements.hpp"

namespace encoding {

/// One of several modules, chosen at run time. It adds nothing to their names.
template <class... Choices>
  requires detail::Modules<Choices...>
class OneOf {
 public:
  /// Holds a default module of the first type.
  OneOf() = default;
  template <class M>
    requires(std::same_as<M, Choices> || ...)
  OneOf(M module) : chosen_(std::move(module)) {}  // NOLINT(google-explicit-constructor)
  ENCODING_COPIES_OUT_OF_LINE(OneOf);

  template <Backend B, ActivationFunction A = Activation>
  Variable operator()(Tape<B>& tape, const Variable& x, const EpilogueWith<A>& epilogue = {}) {
    return std::visit([&](auto& module) { return run_module(tape, module, x, epilogue); }, chosen_);
  }

  /// The module that it holds.
  [[nodiscard]] std::variant<Choices...>& chosen() { return chosen_; }

  void visit(const Visitor& visitor) {
    std::visit([&](auto& module) { visitor.pass_to(module); }, chosen_);
  }

 private:
  std::variant<Choices...> chosen_;
};

/// A module or, by default, none.
template <Module M>
using Optional = OneOf<Identity, M>;

}  // namespace encoding
