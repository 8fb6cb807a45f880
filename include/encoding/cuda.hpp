#pragma once

// The CUDA back end. It needs nvcc, cuDNN and NCCL.

#include "encoding/backend/cuda/backend.hpp"
#include "encoding/backend/cuda/devices.hpp"
#include "encoding/backend/cuda/nccl/machines.hpp"
#include "encoding/backend/cuda/nccl/nccl_rank.hpp"
#include "encoding/backend/cuda/platform.hpp"
