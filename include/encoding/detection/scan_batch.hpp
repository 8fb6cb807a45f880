#pragma once

#include <string>
#include <vector>

#include "encoding/detection/anchors.hpp"
#include "encoding/detection/point_cloud.hpp"

namespace encoding {

/// One rank's frames of one training step.
struct ScanBatch {
  Index epoch = 0;
  std::vector<std::string> names{};
  std::vector<PointCloud> scans{};
  std::vector<AnchorTargets> targets{};
};

}  // namespace encoding
