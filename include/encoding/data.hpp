#pragma once

// Data sets, transforms and the loader. Needs the libraries of the target encoding::io.

#include "encoding/data/augmentation.hpp"
#include "encoding/data/check.hpp"
#include "encoding/data/classification/dataset.hpp"
#include "encoding/data/classification/loader.hpp"
#include "encoding/data/data_record_file.hpp"
#include "encoding/data/dataset.hpp"
#include "encoding/data/loader.hpp"
#include "encoding/data/overlay.hpp"
