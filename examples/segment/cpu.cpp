#include "common/cpu.hpp"

#include <memory>

#include "segment/network_on.hpp"

namespace segment {

std::unique_ptr<Network> Network::on_cpu(const SegmenterSpec& spec, const Placement& placement) {
  return std::make_unique<SegmenterOn<Cpu>>(spec, placement);
}

}  // namespace segment
