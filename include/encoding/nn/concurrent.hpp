#pragma once

#include <cstddef>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "encoding/nn/concepts.hpp"
#include "encoding/nn/requirements.hpp"
#include "encoding/ops/concatenate.hpp"

namespace encoding {

/// Runs each branch on the input, and joins their channels. The branches are named by position.
template <class... Branches>
  requires detail::Modules<Branches...>
class Concurrent {
 public:
  explicit Concurrent(Branches... branches) : branches_(std::move(branches)...) {}

  template <Backend B>
  Variable operator()(Tape<B>& tape, const Variable& x) {
    const auto run = [&](Branches&... branches) {
      return std::vector<Variable>{detail::run_part(tape, branches, x)...};
    };
    return detail::as_layer(tape, *this,
                            [&] { return concatenate(tape, std::apply(run, branches_)); });
  }

  void visit(const Visitor& visitor) {
    std::size_t position = 0;
    std::apply([&](Branches&... branches) { (visitor(std::to_string(position++), branches), ...); },
               branches_);
  }

 private:
  std::tuple<Branches...> branches_;
};

}  // namespace encoding
