#pragma once

// The command line of encoding-segment, for a program with models of its own, with all of
// encoding.hpp. Link encoding::cli, or encoding::cli_precompiled to compile the commands only once.

#include "encoding/cli/segment.hpp"
#include "encoding/encoding.hpp"
