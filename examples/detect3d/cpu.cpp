#include "common/cpu.hpp"

#include <memory>

#include "detect3d/network_on.hpp"

namespace detect3d {

std::unique_ptr<Network> Network::on_cpu(const SecondOptions& spec, const Placement& placement) {
  return std::make_unique<SecondOn<Cpu>>(spec, placement);
}

}  // namespace detect3d
