#pragma once

// Images, masks, weights files and ONNX. Link encoding::io.

#include "encoding/io/atomic_file.hpp"
#include "encoding/io/distinct_palette.hpp"
#include "encoding/io/export_onnx.hpp"
#include "encoding/io/export_weights.hpp"
#include "encoding/io/find_images.hpp"
#include "encoding/io/geotiff.hpp"
#include "encoding/io/hub.hpp"
#include "encoding/io/image_file.hpp"
#include "encoding/io/mask_file.hpp"
#include "encoding/io/npy.hpp"
#include "encoding/io/outputs.hpp"
#include "encoding/io/palette.hpp"
#include "encoding/io/png.hpp"
#include "encoding/io/read_weights.hpp"
#include "encoding/io/safetensors.hpp"
#include "encoding/io/text_lines.hpp"
#include "encoding/models/recognition/hub_config.hpp"
#include "encoding/models/recognition/recognize.hpp"
