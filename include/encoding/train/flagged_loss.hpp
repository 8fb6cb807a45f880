#pragma once

namespace encoding {

/// A step's loss, and the flag that the ranks sent with that step. Both are alike on all ranks.
struct FlaggedLoss {
  double loss = 0;
  bool flag = false;  ///< whether any rank set it
};

}  // namespace encoding
