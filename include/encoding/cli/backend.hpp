#pragma once

#include <any>
#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "encoding/comm/platform.hpp"
#include "encoding/models/model_catalog.hpp"
#include "encoding/train/network_on.hpp"

namespace encoding::detail::program {

template <std::derived_from<Network> Interface>
using NetworkMaker =
    std::function<std::unique_ptr<Interface>(const typename Interface::Spec&, const DeviceSettings&,
                                             CommunicatorRef host, std::uint64_t seed)>;

/// A back end with a program's networks compiled for it. Its type is hidden, so that the commands
/// compile once, and by the host's compiler even where nvcc compiles the networks.
struct ProgramBackend {
  Platform platform;
  ModelCatalog catalog;
  std::any make;  ///< The `NetworkMaker` of the program's task.

  /// `make(spec, placement)` makes a network of the task on the back end B.
  template <Backend B, std::derived_from<Network> Interface,
            std::invocable<const typename Interface::Spec&, Placement<B>> Make>
  static ProgramBackend of(ModelCatalog catalog, const Make& make) {
    const NetworkMaker<Interface> maker = [make](const auto& spec, const DeviceSettings& device,
                                                 CommunicatorRef host, std::uint64_t seed) {
      auto context = std::make_shared<Context<B>>(PlatformOf<B>::options(device));
      auto world = PlatformOf<B>::join(context->backend(), host, device.rank_options);
      return make(spec, Placement<B>{std::move(context), std::move(world), seed});
    };
    return {PlatformOf<B>::platform(), std::move(catalog), maker};
  }

  [[nodiscard]] bool is_gpu() const { return platform.find_gpus != nullptr; }
};

/// At most one for the CPU and one for GPUs, with the same models.
using ProgramBackends = std::vector<ProgramBackend>;

}  // namespace encoding::detail::program
