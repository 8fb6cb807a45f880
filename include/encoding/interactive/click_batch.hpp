#pragma once

#include "encoding/data/batch.hpp"
#include "encoding/interactive/click.hpp"

namespace encoding {

/// A batch with clicks. Its labels are 1 on the object that each sample's clicks mean.
struct ClickBatch : Batch {
  PackedClicks clicks{};
};

}  // namespace encoding
