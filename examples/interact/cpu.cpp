#include "common/cpu.hpp"

#include <memory>

#include "interact/network_on.hpp"

namespace interact {

std::unique_ptr<Network> Network::on_cpu(const FbrsSpec& spec, const Placement& placement) {
  return std::make_unique<FbrsOn<Cpu>>(spec, placement);
}

}  // namespace interact
