#pragma once

#include <memory>
#include <utility>

#include "encoding/cli/backend.hpp"
#include "encoding/interactive/training/network.hpp"
#include "encoding/models/catalog.hpp"

namespace encoding::cli {

/// The networks of encoding-interact, compiled for one back end.
struct InteractBackend : detail::program::ProgramBackend {
  template <Backend B>
  static InteractBackend on() {
    return {of<B, detail::FbrsNetwork>(
        built_in_catalog(), [](const auto& spec, detail::Placement<B> placement) {
          return std::make_unique<detail::FbrsOn<B>>(spec, std::move(placement));
        })};
  }
};

}  // namespace encoding::cli
