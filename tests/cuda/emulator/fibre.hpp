#pragma once

// A stack of its own for each thread of a block. swapcontext would make a system call for each of
// the hundred million switches in one pass of a network.

#include <cstddef>
#include <cstdint>
#include <memory>

#if defined(__SANITIZE_ADDRESS__)
#define ENCODING_ASAN
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define ENCODING_ASAN
#endif
#endif
#ifdef ENCODING_ASAN
#include <sanitizer/common_interface_defs.h>
#endif

/// Saves the registers that a call must keep, and the stack pointer, and resumes another stack.
extern "C" void emulator_switch_stacks(void** saved, void* next);
asm(R"(
  .pushsection .text
  .weak emulator_switch_stacks
emulator_switch_stacks:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  ret
  .popsection
)");

namespace emulator {

/// Calls a function again and again, and can be left and resumed anywhere inside it.
class Fibre {
 public:
  explicit Fibre(void (*body)()) : body_(body) {
    constexpr std::size_t saved_registers = 6;
    std::uintptr_t* const entry = stack_->words + stack_words - 2;
    entry[0] = reinterpret_cast<std::uintptr_t>(&start);
    entry[1] = 0;
    position_ = entry - saved_registers;
  }

  /// Returns when the fibre yields.
  void resume() {
    running = this;
    void* frames = nullptr;
    leave(&frames, stack_->words, sizeof(Stack));
    emulator_switch_stacks(&caller, position_);
    arrive(frames, nullptr, nullptr);
  }
  static void yield() {
    void* frames = nullptr;
    leave(&frames, caller_stack, caller_stack_bytes);
    emulator_switch_stacks(&running->position_, caller);
    arrive(frames, &caller_stack, &caller_stack_bytes);
  }
  static Fibre* current() { return running; }

 private:
  static constexpr std::size_t stack_words = 1 << 15;
  struct alignas(16) Stack {
    std::uintptr_t words[stack_words];
  };

  [[noreturn]] static void start() {
    arrive(nullptr, &caller_stack, &caller_stack_bytes);
    while (true) running->body_();
  }

#ifdef ENCODING_ASAN
  static constexpr auto leave = __sanitizer_start_switch_fiber;
  static constexpr auto arrive = __sanitizer_finish_switch_fiber;
#else
  static void leave(void**, const void*, std::size_t) {}
  static void arrive(void*, const void**, std::size_t*) {}
#endif

  static inline Fibre* running = nullptr;
  static inline void* caller = nullptr;
  static inline const void* caller_stack = nullptr;
  static inline std::size_t caller_stack_bytes = 0;

  void (*body_)();
  std::unique_ptr<Stack> stack_ = std::make_unique_for_overwrite<Stack>();
  void* position_;
};

}  // namespace emulator
