#pragma once

#include <memory>
#include <utility>

#include "encoding/cli/backend.hpp"
#include "encoding/models/catalog.hpp"
#include "encoding/train/classification/network.hpp"

namespace encoding::cli {

/// The networks of encoding-classify, compiled for one back end.
struct ClassifyBackend : detail::program::ProgramBackend {
  template <Backend B>
  static ClassifyBackend on() {
    return {of<B, detail::ClassifierNetwork>(
        built_in_catalog(), [](const auto& spec, detail::Placement<B> placement) {
          return std::make_unique<detail::ClassifierOn<B>>(
              make_classifier<B>(spec.spec, spec.regularizers), spec.spec, std::move(placement));
        })};
  }
};

}  // namespace encoding::cli
