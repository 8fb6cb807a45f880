#pragma once

#include <functional>
#include <memory>

#include "encoding/comm/platform.hpp"
#include "encoding/interactive/learning/network.hpp"
#include "encoding/interactive/sam/engine.hpp"
#include "encoding/models/backbones/dinov2.hpp"

namespace encoding::detail::program::interact {

/// Make the networks that no `Trainer` runs, on one back end. Each must be used on the thread that
/// made it.
struct EngineMakers {
  std::function<std::unique_ptr<SamEngine>(const StateDict&, const DeviceSettings&, SamParts)> sam;
  std::function<std::unique_ptr<ProposalNetwork>(const Dinov2Options&, const StateDict&,
                                                 const DeviceSettings&)>
      proposals;
};

}  // namespace encoding::detail::program::interact
