#include "common/cuda.hpp"

#include <memory>

#include "classify/network_on.hpp"

namespace classify {

std::unique_ptr<Network> Network::on_cuda(const Design& design, const Placement& placement) {
  return std::make_unique<ClassifierOn<Cuda>>(design, placement);
}

}  // namespace classify
