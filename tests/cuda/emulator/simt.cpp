#include "cuda/emulator/simt.hpp"

#include <array>
#include <cstdlib>
#include <deque>
#include <utility>
#include <vector>

#include "cuda/emulator/fibre.hpp"
#include "cuda/emulator/machine.hpp"

namespace emulator {
namespace {

constexpr unsigned warp_size = 32;
constexpr unsigned most_threads = 1024;

/// A thread keeps a fibre only while it waits, so a kernel without barriers hardly ever switches.
class Scheduler {
 public:
  enum class State : char { unstarted, ready, at_shuffle, at_barrier, done };

  void run(unsigned blocks, unsigned threads, const std::function<void()>& kernel) {
    kernel_ = &kernel;
    count_ = threads;
    for (unsigned block = 0; block < blocks; ++block) {
      block_index.x = in_order(block, blocks);
      for (unsigned i = 0; i < count_; ++i) threads_[i].state = State::unstarted;
      do {
        for (unsigned first = 0; first < count_; first += warp_size) run_warp(first);
      } while (release(0, count_, State::at_barrier));
    }
  }

  void wait(State state) {
    threads_[current_].state = state;
    Fibre::yield();
  }
  float shuffle_xor(float value, unsigned distance) {
    threads_[current_].offered = value;
    threads_[current_].distance = distance;
    wait(State::at_shuffle);
    return threads_[current_].received;
  }

  static Scheduler& get() {
    static Scheduler scheduler;
    return scheduler;
  }

 private:
  struct Thread {
    State state = State::done;
    Fibre* fibre = nullptr;
    float offered = 0;
    float received = 0;
    unsigned distance = 0;
  };

  [[nodiscard]] unsigned in_order(unsigned place, unsigned count) const {
    return reversed_ ? count - 1 - place : place;
  }
  void switch_to(unsigned place) {
    current_ = place;
    thread_index.x = in_order(place, count_);
  }

  void run_warp(unsigned first) {
    do {
      for (unsigned i = first; i < first + warp_size; ++i) {
        Thread& thread = threads_[i];
        if (thread.state == State::unstarted)
          thread.fibre = take_fibre();
        else if (thread.state != State::ready)
          continue;
        switch_to(i);
        thread.fibre->resume();
      }
      for (unsigned i = first; i < first + warp_size; ++i) {
        threads_[i].received = threads_[i ^ threads_[i].distance].offered;
      }
    } while (release(first, warp_size, State::at_shuffle));
  }

  /// Lets the threads go on if they wait for that. It is all of them, or none.
  bool release(unsigned first, unsigned count, State awaited) {
    unsigned waiting = 0;
    for (unsigned i = first; i < first + count; ++i) {
      if (threads_[i].state != awaited) continue;
      threads_[i].state = State::ready;
      ++waiting;
    }
    if (waiting != 0 && waiting != count) fault("only some threads reach a barrier or a shuffle");
    return waiting != 0;
  }

  Fibre* take_fibre() {
    if (idle_.empty()) return &fibres_.emplace_back([] { get().run_threads(); });
    Fibre* const fibre = idle_.back();
    idle_.pop_back();
    return fibre;
  }
  /// Runs the current thread to its end, and then its neighbours that have not started.
  void run_threads() {
    while (true) {
      threads_[current_].fibre = Fibre::current();
      (*kernel_)();
      threads_[current_].state = State::done;
      const unsigned next = current_ + 1;
      if (next % warp_size == 0 || threads_[next].state != State::unstarted) break;
      switch_to(next);
    }
    idle_.push_back(Fibre::current());
    Fibre::yield();
  }

  bool reversed_ = std::getenv("ENCODING_EMULATOR_REVERSED") != nullptr;
  const std::function<void()>* kernel_ = nullptr;
  unsigned count_ = 0;
  unsigned current_ = 0;
  std::array<Thread, most_threads> threads_;  // in the order in which they run
  std::deque<Fibre> fibres_;
  std::vector<Fibre*> idle_;
};

}  // namespace

cudaError_t launch(const cudaLaunchConfig_t& config, std::function<void()> thread) {
  const Lock lock;
  const dim3 grid = config.gridDim;
  const dim3 block = config.blockDim;
  if (grid.x == 0 || grid.x > 0x7FFFFFFFU || block.x == 0 || block.x > most_threads) {
    return fail(cudaErrorInvalidConfiguration);
  }
  if (grid.y * grid.z * block.y * block.z != 1 || block.x % warp_size != 0) {
    fault("only grids of one dimension and whole warps are emulated");
  }
  ++machine().counts.launches;
  return submit(config.stream, computing([=, kernel = std::move(thread)] {
                  Scheduler::get().run(grid.x, block.x, kernel);
                  return true;
                }));
}

void block_barrier() { Scheduler::get().wait(Scheduler::State::at_barrier); }

float shuffle_xor(unsigned lanes, float value, int distance) {
  if (lanes != 0xFFFFFFFFU || distance < 0 || distance >= int{warp_size}) {
    fault("only shuffles over a whole warp are emulated");
  }
  return Scheduler::get().shuffle_xor(value, static_cast<unsigned>(distance));
}

}  // namespace emulator
