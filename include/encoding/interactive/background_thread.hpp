#pragma once

#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <functional>
#include <thread>
#include <utility>

namespace encoding::detail {

/// How SAM's encoder and the learner share the cores. First comes what the user needs at once or
/// next, then the learner, and last the pictures further ahead.
struct BackgroundTurns {
  std::atomic<bool> encoder_is_urgent = false;
  std::atomic<bool> learner_is_busy = false;
};

/// Runs `body` on a thread that gives way to the others, so that its long computations do not hold
/// up a click. On Linux, a thread has a priority of its own, which its OpenMP team inherits.
inline std::thread background_thread(std::function<void()> body) {
  return std::thread([body = std::move(body)] {
    const auto self = static_cast<id_t>(::gettid());
    ::setpriority(PRIO_PROCESS, self, ::getpriority(PRIO_PROCESS, self) + 15);
    body();
  });
}

}  // namespace encoding::detail
