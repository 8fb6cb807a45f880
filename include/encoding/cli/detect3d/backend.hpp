#pragma once

#include <memory>
#include <utility>

#include "encoding/cli/backend.hpp"
#include "encoding/detection/training/network.hpp"
#include "encoding/models/catalog.hpp"

namespace encoding::cli {

/// The networks of encoding-detect3d, compiled for one back end.
struct Detect3dBackend : detail::program::ProgramBackend {
  template <Backend B>
  static Detect3dBackend on() {
    return {of<B, detail::DetectorNetwork>(
        built_in_catalog(), [](const auto& spec, detail::Placement<B> placement) {
          return std::make_unique<detail::SecondOn<B>>(spec, std::move(placement));
        })};
  }
};

}  // namespace encoding::cli
