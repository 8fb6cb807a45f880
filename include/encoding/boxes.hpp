#pragma once

// Boxes, their overlaps and non-maximum suppression. Needs no back end and no outside library.

#include "encoding/detection/box.hpp"
#include "encoding/detection/nms.hpp"
#include "encoding/detection/overlap.hpp"
