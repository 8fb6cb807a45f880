#pragma once

#include <concepts>
#include <cstddef>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>

#include "encoding/core/error.hpp"

namespace encoding {

/// One rank's end of a group. Every rank makes the same calls in the same order, with equal sizes.
/// Buffers lie in the memory of the back end that the communicator serves.
///
/// - `all_reduce(values)` replaces the values by their sums over the ranks, alike on every rank.
/// - `all_gather(mine, all)` fills `all` with every rank's `mine`, in rank order.
template <class C>
concept Communicator = requires(C& world, std::span<float> values, std::span<const std::byte> mine,
                                std::span<std::byte> all) {
  { world.rank() } -> std::same_as<int>;
  { world.size() } -> std::same_as<int>;
  world.all_reduce(values);
  world.all_gather(mine, all);
};

/// A communicator for a GPU's memory. Its `host()` joins the same ranks for host memory.
template <class C>
concept DeviceCommunicator = Communicator<C> && requires(C& world) { world.host(); };

/// A communicator that sums in the background, as for gradients during the backward pass.
///
/// - `start_all_reduce(values, owner)` is a collective like any other, and others may follow it
///   before it ends. The communicator holds `owner`, which keeps the values' memory, until then.
/// - `advance_all_reduces()` lets started sums go on, and never waits. Any rank may call it alone.
/// - `finish_all_reduces()` is a collective, after which the values hold their sums.
template <class C>
concept OverlappingCommunicator =
    Communicator<C> && requires(C& world, std::span<float> values, std::shared_ptr<void> owner) {
      world.start_all_reduce(values, owner);
      world.advance_all_reduces();
      world.finish_all_reduces();
    };

/// A communicator that can hold its collectives back, to launch them with all the other work
/// between `begin_step()` and `end_step(completed)`. `StepScope` makes those calls.
template <class C>
concept StepwiseCommunicator = Communicator<C> && requires(C& world, bool completed) {
  world.begin_step();
  world.end_step(completed);
};

/// A reference to any communicator, so that a model compiles once for all of them.
class CommunicatorRef {
 public:
  template <class C>
    requires(!std::same_as<std::remove_cv_t<C>, CommunicatorRef> && Communicator<C>)
  CommunicatorRef(C& world)  // NOLINT(google-explicit-constructor): converts as a reference does
      : world_(&world), rank_(world.rank()), size_(world.size()), calls_(calls_of<C>()) {}

  /// A group of one. Operations skip their collectives on it, so it serves any back end.
  CommunicatorRef() = default;

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }
  /// The same ranks, for host memory: a `DeviceCommunicator`'s `host()`, and else this itself.
  [[nodiscard]] CommunicatorRef host() const {
    return calls_ != nullptr ? calls_->host(*this) : *this;
  }
  void all_reduce(std::span<float> values) const {
    if (size_ > 1) calls_->all_reduce(world_, values);
  }
  /// Call it only if `size()` is above 1: the default group of one cannot copy a back end's memory.
  void all_gather(std::span<const std::byte> mine, std::span<std::byte> all) const {
    detail::require(calls_ != nullptr,
                    "all_gather: there are no ranks to gather from; test world.size() > 1 first");
    calls_->all_gather(world_, mine, all);
  }

  /// As in `OverlappingCommunicator`. Any other communicator sums at once.
  void start_all_reduce(std::span<float> values, const std::shared_ptr<void>& owner) const {
    if (size_ > 1) calls_->start_all_reduce(world_, values, owner);
  }
  void advance_all_reduces() const {
    if (size_ > 1) calls_->advance_all_reduces(world_);
  }
  void finish_all_reduces() const {
    if (size_ > 1) calls_->finish_all_reduces(world_);
  }

 private:
  friend class StepScope;

  struct Calls {
    void (*all_reduce)(void*, std::span<float>);
    void (*all_gather)(void*, std::span<const std::byte>, std::span<std::byte>);
    CommunicatorRef (*host)(CommunicatorRef);
    void (*start_all_reduce)(void*, std::span<float>, const std::shared_ptr<void>&);
    void (*advance_all_reduces)(void*);
    void (*finish_all_reduces)(void*);
    void (*begin_step)(void*);
    void (*end_step)(void*, bool);
  };

  template <class C>
  static const Calls* calls_of() {
    static constexpr Calls calls{
        [](void* self, std::span<float> values) { static_cast<C*>(self)->all_reduce(values); },
        [](void* self, std::span<const std::byte> mine, std::span<std::byte> all) {
          static_cast<C*>(self)->all_gather(mine, all);
        },
        [](CommunicatorRef self) -> CommunicatorRef {
          if constexpr (DeviceCommunicator<C>) {
            return static_cast<C*>(self.world_)->host();
          } else {
            return self;
          }
        },
        [](void* self, std::span<float> values,
           [[maybe_unused]] const std::shared_ptr<void>& owner) {
          if constexpr (OverlappingCommunicator<C>) {
            static_cast<C*>(self)->start_all_reduce(values, owner);
          } else {
            static_cast<C*>(self)->all_reduce(values);
          }
        },
        []([[maybe_unused]] void* self) {
          if constexpr (OverlappingCommunicator<C>) static_cast<C*>(self)->advance_all_reduces();
        },
        []([[maybe_unused]] void* self) {
          if constexpr (OverlappingCommunicator<C>) static_cast<C*>(self)->finish_all_reduces();
        },
        []([[maybe_unused]] void* self) {
          if constexpr (StepwiseCommunicator<C>) static_cast<C*>(self)->begin_step();
        },
        []([[maybe_unused]] void* self, [[maybe_unused]] bool completed) {
          if constexpr (StepwiseCommunicator<C>) static_cast<C*>(self)->end_step(completed);
        }};
    return &calls;
  }

  void* world_ = nullptr;
  int rank_ = 0;
  int size_ = 1;
  const Calls* calls_ = nullptr;
};

/// Marks one training step, which GPU ranks can then launch as one graph, collectives included.
/// All ranks make one, and call `end` on it. In between, none may wait for another on the host.
/// Scopes may nest; `train_step` has its own.
class StepScope {
 public:
  explicit StepScope(CommunicatorRef world) : world_(world), is_open_(world.size() > 1) {
    if (is_open_) world_.calls_->begin_step(world_.world_);
  }
  StepScope(const StepScope&) = delete;
  StepScope& operator=(const StepScope&) = delete;
  /// Without `end`, as under an exception, it waits for no other rank.
  ~StepScope() {
    if (is_open_) world_.calls_->end_step(world_.world_, false);
  }

  void end() {
    if (std::exchange(is_open_, false)) world_.calls_->end_step(world_.world_, true);
  }

 private:
  CommunicatorRef world_;
  bool is_open_;
};

}  // namespace encoding
