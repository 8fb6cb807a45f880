#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <iterator>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "encoding/comm/cores.hpp"
#include "encoding/core/error.hpp"
#include "encoding/core/portable.hpp"

namespace encoding {

struct PrefetchOptions {
  Index first = 0;
  Index end = 0;
  /// How many threads make items. With 0, the thread that asks for an item makes it.
  Index workers = 0;
};

/// Yields `make(first)` to `make(end - 1)` in order, while threads work at most `workers + 1` items
/// ahead. What `make` throws is thrown to the consumer in that item's turn, and ends the sequence.
///
///     for (Item& item : Prefetcher<Item>(make, {.end = 100, .workers = 4})) use(item);
template <class Item>
class Prefetcher {
 public:
  Prefetcher(std::function<Item(Index)> make, const PrefetchOptions& options)
      : state_(std::make_unique<State>(std::move(make), options)) {
    for (Index i = 0; i < min_of(options.workers, options.end - options.first); ++i) {
      state_->workers.emplace_back([state = state_.get()] { state->work(); });
    }
  }

  /// The next item, or nothing after the last.
  std::optional<Item> next() { return state_->take(); }
  /// How many items are still to come.
  [[nodiscard]] Index remaining() const { return max_of<Index>(state_->end - state_->taken, 0); }

  struct Iterator {
    Prefetcher* source = nullptr;
    std::optional<Item> item;

    Item& operator*() { return item.value(); }  // NOLINT(bugprone-unchecked-optional-access)
    Iterator& operator++() {
      item.reset();
      item = source->next();
      return *this;
    }
    bool operator==(std::default_sentinel_t /*end*/) const { return !item; }
  };
  Iterator begin() { return {this, next()}; }
  [[nodiscard]] std::default_sentinel_t end() const { return {}; }

 private:
  struct Slot {
    std::optional<Item> item;
    std::exception_ptr error;
  };

  struct State {
    std::function<Item(Index)> make;
    Index claimed;
    Index taken;
    Index end;
    std::vector<Slot> slots;
    std::mutex mutex{};
    std::condition_variable changed;
    std::vector<std::thread> workers;

    State(std::function<Item(Index)> maker, const PrefetchOptions& options)
        : make(std::move(maker)), claimed(options.first), taken(options.first), end(options.end) {
      detail::require(options.workers >= 0 && options.workers <= 4096, "`workers` is ",
                      options.workers, ", but must be 0 to 4096");
      detail::require(options.first >= 0, "the first step is ", options.first, ", below 0");
      slots.resize(options.workers + 1);
    }
    State(const State&) = delete;
    State& operator=(const State&) = delete;
    ~State() {
      {
        const std::lock_guard lock(mutex);
        end = taken;
      }
      changed.notify_all();
      for (std::thread& worker : workers) worker.join();
    }

    Slot attempt(Index position) const {
      try {
        return {make(position), nullptr};
      } catch (...) {
        return {std::nullopt, std::current_exception()};
      }
    }

    void work() {
      detail::spread_over_allowed_cores();
      std::unique_lock lock(mutex);
      while (true) {
        changed.wait(lock, [&] { return claimed >= end || claimed < taken + std::ssize(slots); });
        if (claimed >= end) return;
        const Index position = claimed++;
        lock.unlock();
        Slot made = attempt(position);
        lock.lock();
        slots[position % slots.size()] = std::move(made);
        changed.notify_all();
      }
    }

    std::optional<Item> take() {
      std::unique_lock lock(mutex);
      if (taken >= end) return std::nullopt;
      Slot& slot = slots[taken % slots.size()];
      if (workers.empty()) slot = attempt(taken);
      changed.wait(lock, [&] { return slot.item || slot.error; });
      Slot result = std::exchange(slot, {});
      ++taken;
      if (result.error) end = taken;
      changed.notify_all();
      if (result.error) std::rethrow_exception(result.error);
      return std::move(result.item);
    }
  };

  std::unique_ptr<State> state_;
};

}  // namespace encoding
