#pragma once

#include "encoding/data/batch.hpp"
#include "encoding/interactive/click.hpp"

namespace encoding {

/// Its labels are 1 on each sample's target.
struct ClickBatch : Batch {
  PackedClicks clicks;
};

}  // namespace encoding
