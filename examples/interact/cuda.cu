#include "common/cuda.hpp"

#include <memory>

#include "interact/network_on.hpp"

namespace interact {

std::unique_ptr<Network> Network::on_cuda(const FbrsSpec& spec, const Placement& placement) {
  return std::make_unique<FbrsOn<Cuda>>(spec, placement);
}

}  // namespace interact
