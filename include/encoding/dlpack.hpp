#pragma once

// Tensors shared with libtorch and others, with no copy. It needs DLPack's header, 0.6 or later.

#include "encoding/io/dlpack.hpp"
