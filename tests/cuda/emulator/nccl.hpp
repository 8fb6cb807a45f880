#pragma once

namespace emulator {

/// The ranks that have joined communicators now learn of a fault, as when a machine is lost.
void break_network();

}  // namespace emulator
