#pragma once

#include <memory>
#include <utility>

#include "encoding/cli/backend.hpp"
#include "encoding/cli/interact/engine_makers.hpp"
#include "encoding/interactive/learning/network_on.hpp"
#include "encoding/interactive/sam/sam_on.hpp"
#include "encoding/interactive/training/network.hpp"
#include "encoding/models/catalog.hpp"

namespace encoding::cli {

/// The networks of encoding-interact, compiled for one back end.
struct InteractBackend : detail::program::ProgramBackend {
  detail::program::interact::EngineMakers makers;

  template <Backend B>
  static InteractBackend on() {
    using Platform = detail::PlatformOf<B>;
    const auto sam = [](const StateDict& state, const detail::DeviceSettings& device,
                        SamParts parts) {
      return std::make_unique<SamOn<B>>(state, Platform::options(device), parts);
    };
    const auto proposals = [](const Dinov2Options& sizes, const StateDict& state,
                              const detail::DeviceSettings& device) {
      return std::make_unique<detail::ProposalNetworkOn<B>>(sizes, state,
                                                            Platform::options(device));
    };
    return {of<B, detail::FbrsNetwork>(built_in_catalog(),
                                       [](const auto& spec, detail::Placement<B> placement) {
                                         return std::make_unique<detail::FbrsOn<B>>(
                                             spec, std::move(placement));
                                       }),
            {sam, proposals}};
  }
};

}  // namespace encoding::cli
