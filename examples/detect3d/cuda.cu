#include "common/cuda.hpp"

#include <memory>

#include "detect3d/network_on.hpp"

namespace detect3d {

std::unique_ptr<Network> Network::on_cuda(const SecondOptions& spec, const Placement& placement) {
  Placement own = placement;
  own.device.graphs = false;  // The voxels differ in every batch, so no graph would run twice.
  return std::make_unique<SecondOn<Cuda>>(spec, own);
}

}  // namespace detect3d
