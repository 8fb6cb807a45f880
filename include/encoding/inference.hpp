#pragma once

// Running trained segmentation networks on pictures in memory, with all of encoding.hpp. It needs
// only nlohmann/json's header and zlib: link encoding::inference.

#include "encoding/encoding.hpp"
#include "encoding/inference/predictor.hpp"
