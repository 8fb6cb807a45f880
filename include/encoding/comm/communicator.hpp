#pragma once

#include <concepts>
#include <cstddef>
#include <span>
#include <type_traits>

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

/// A reference to any communicator, so that a model compiles once for all of them.
class CommunicatorRef {
 public:
  template <class C>
    requires(!std::same_as<std::remove_cv_t<C>, CommunicatorRef> && Communicator<C>)
  CommunicatorRef(C& world)  // NOLINT(google-explicit-constructor): converts as a reference does
      : world_(&world),
        rank_(world.rank()),
        size_(world.size()),
        all_reduce_(
            [](void* self, std::span<float> values) { static_cast<C*>(self)->all_reduce(values); }),
        all_gather_([](void* self, std::span<const std::byte> mine, std::span<std::byte> all) {
          static_cast<C*>(self)->all_gather(mine, all);
        }) {
    if constexpr (DeviceCommunicator<C>) {
      host_ = [](void* self) -> CommunicatorRef { return static_cast<C*>(self)->host(); };
    }
  }

  /// A group of one. Operations skip their collectives on it, so it serves any back end.
  CommunicatorRef() = default;

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }
  /// The same ranks, for host memory: a `DeviceCommunicator`'s `host()`, and else this itself.
  [[nodiscard]] CommunicatorRef host() const { return host_ != nullptr ? host_(world_) : *this; }
  void all_reduce(std::span<float> values) const {
    if (size_ > 1) all_reduce_(world_, values);
  }
  /// Call it only if `size()` is above 1: the default group of one cannot copy a back end's memory.
  void all_gather(std::span<const std::byte> mine, std::span<std::byte> all) const {
    detail::require(all_gather_ != nullptr,
                    "all_gather: there are no ranks to gather from; test world.size() > 1 first");
    all_gather_(world_, mine, all);
  }

 private:
  void* world_ = nullptr;
  int rank_ = 0;
  int size_ = 1;
  void (*all_reduce_)(void*, std::span<float>) = nullptr;
  void (*all_gather_)(void*, std::span<const std::byte>, std::span<std::byte>) = nullptr;
  CommunicatorRef (*host_)(void*) = nullptr;
};

}  // namespace encoding
