#pragma once

// The back end under test. To test another than the CPU, define ENCODING_TEST_BACKEND_HEADER as a
// header that gives `TestBackend` and `on_ranks`. Its options must have `.profile`.

#include <functional>

#include "encoding/autograd/tape.hpp"

#ifdef ENCODING_TEST_BACKEND_HEADER
#include ENCODING_TEST_BACKEND_HEADER
#else
#include "encoding/comm/thread_ranks.hpp"
#include "encoding/cpu.hpp"

namespace encoding::testing {

using TestBackend = Cpu;

/// Calls `body(context, world)` on a thread for each rank, and waits for all.
inline void on_ranks(int ranks,
                     const std::function<void(Context<TestBackend>&, CommunicatorRef)>& body) {
  run_ranks(ranks, [&](ThreadRank& world) {
    Context<TestBackend> context({.threads = 1});
    body(context, world);
  });
}

}  // namespace encoding::testing
#endif

namespace encoding::testing {

using TestContext = Context<TestBackend>;
using TestTape = Tape<TestBackend>;

}  // namespace encoding::testing
