#pragma once

// The CPU back end. It needs oneDNN and OpenMP: link encoding::cpu.

#include "encoding/backend/cpu/backend.hpp"
#include "encoding/backend/cpu/peak.hpp"
#include "encoding/backend/cpu/platform.hpp"

#ifdef ENCODING_CPU_PRECOMPILED  // as encoding::cpu_precompiled does
#include "encoding/cpu_precompiled.hpp"
#endif
