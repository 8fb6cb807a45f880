#pragma once

// Ranks that are MPI processes. Link encoding::mpi.

#include "encoding/comm/host_collectives.hpp"
#include "encoding/comm/mpi_session.hpp"
