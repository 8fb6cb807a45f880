#pragma once

#include <string>
#include <utility>

#include "encoding/nn/activation.hpp"
#include "encoding/nn/concepts.hpp"

namespace encoding {

/// activation(body(x) + shortcut(x)). The sum and the activation run in the body's last kernel.
/// The body's parts count as this block's own; the shortcut's go under `shortcut_name`.
template <Module Body, Module Shortcut = Identity, ActivationModule Act = Relu>
class Residual {
 public:
  explicit Residual(Body body, Shortcut shortcut = {}, Act activation = {},
                    std::string shortcut_name = "downsample")
      : body_(std::move(body)),
        shortcut_(std::move(shortcut)),
        activation_(std::move(activation)),
        shortcut_name_(std::move(shortcut_name)) {}
  ENCODING_COPIES_OUT_OF_LINE(Residual);

  template <Backend B>
  Variable operator()(Tape<B>& tape, const Variable& x) {
    const auto sum = [&] {
      using Tail = EpilogueWith<decltype(activation_.activation())>;
      return run_module(tape, body_, x, Tail{shortcut_(tape, x), activation_.activation()});
    };
    return detail::as_layer(tape, *this, [&] { return tape.block(sum); });
  }

  void visit(const Visitor& visitor) {
    visitor("", body_);
    visitor(shortcut_name_, shortcut_);
  }

 private:
  Body body_;
  Shortcut shortcut_;
  Act activation_;
  std::string shortcut_name_;
};

}  // namespace encoding
