#include "common/cpu.hpp"

#include <memory>

#include "classify/network_on.hpp"

namespace classify {

std::unique_ptr<Network> Network::on_cpu(const Design& design, const Placement& placement) {
  return std::make_unique<ClassifierOn<Cpu>>(design, placement);
}

}  // namespace classify
