#include "common/cuda.hpp"

#include <memory>

#include "segment/network_on.hpp"

namespace segment {

std::unique_ptr<Network> Network::on_cuda(const SegmenterSpec& spec, const Placement& placement) {
  return std::make_unique<SegmenterOn<Cuda>>(spec, placement);
}

}  // namespace segment
