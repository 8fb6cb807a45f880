#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <exception>
#include <functional>
#include <span>
#include <thread>
#include <vector>

#include "encoding/comm/call.hpp"
#include "encoding/comm/communicator.hpp"
#include "encoding/comm/cores.hpp"
#include "encoding/comm/meeting.hpp"
#include "encoding/comm/rank_failure.hpp"

namespace encoding {
namespace detail {

/// What the ranks of one process share. Each posts its buffers here before it attends the meeting.
struct ThreadGroup {
  ThreadGroup(std::size_t ranks, RankOptions options)
      : meeting(ranks, options), values(ranks), mine(ranks), all(ranks) {}

  Meeting meeting;
  std::vector<float*> values;
  std::vector<std::span<const std::byte>> mine;
  std::vector<std::byte*> all;
};

}  // namespace detail

/// The communicator of a rank that is a thread, for host memory. `run_ranks` makes it.
/// Sums are taken in rank order, so they repeat bit for bit.
class ThreadRank {
 public:
  ThreadRank(detail::ThreadGroup& group, std::size_t rank) : group_(&group), rank_(rank) {}

  [[nodiscard]] int rank() const { return static_cast<int>(rank_); }
  [[nodiscard]] int size() const { return static_cast<int>(group_->values.size()); }

  void all_reduce(std::span<float> values) {
    std::vector<float*>& posted = group_->values;
    posted[rank_] = values.data();
    collective({detail::Call::Kind::all_reduce, values.size_bytes()}, [&](std::size_t part) {
      detail::sum_in_order(posted, detail::Portion::of(part, posted.size(), values.size()), posted);
    });
  }

  void all_gather(std::span<const std::byte> mine, std::span<std::byte> all) {
    detail::require_room_to_gather(mine.size(), all.size(), group_->all.size());
    group_->mine[rank_] = mine;
    group_->all[rank_] = all.data();
    collective({detail::Call::Kind::all_gather, mine.size()}, [&](std::size_t part) {
      const std::span<const std::byte> source = group_->mine[part];
      for (std::byte* target : group_->all) {
        std::byte* place = target + part * source.size();
        if (place != source.data()) std::ranges::copy(source, place);
      }
    });
  }

 private:
  // Below this many bytes, doing every part costs less than a second meeting.
  static constexpr std::size_t small = 1 << 16;

  template <class DoPart>
  void collective(detail::Call call, const DoPart& do_part) {
    if (call.bytes <= small) {
      group_->meeting.attend(rank_, call, [&] {
        for (std::size_t part = 0; part < group_->values.size(); ++part) do_part(part);
      });
    } else {
      group_->meeting.attend(rank_, call, [] {});
      do_part(rank_);
      group_->meeting.adjourn();
    }
  }

  detail::ThreadGroup* group_;
  std::size_t rank_;
};

namespace detail {

inline void run_on_threads(std::size_t ranks, const std::function<void(ThreadRank&)>& body,
                           RankOptions options) {
  ThreadGroup group(ranks, options);
  const auto run = [&](std::size_t rank) {
    std::exception_ptr thrown;
    try {
      if (ranks > 1) spread_over_allowed_cores();
      ThreadRank world(group, rank);
      body(world);
      group.meeting.attend(rank, {Call::Kind::finish}, [] {});
    } catch (const RankStopped&) {  // NOLINT(bugprone-empty-catch): the cause is on record
    } catch (...) {
      thrown = std::current_exception();
    }
    group.meeting.leave(rank, thrown);
  };
  if (ranks == 1) {
    run(0);
  } else {
    std::vector<std::jthread> threads;
    for (std::size_t rank = 0; rank < ranks; ++rank) {
      try {
        threads.emplace_back(run, rank);
      } catch (...) {
        group.meeting.leave(rank, std::current_exception());
      }
    }
    group.meeting.wait_for_the_end();
  }
  group.meeting.throw_any_failure();
}

}  // namespace detail

/// Calls `body(world)` once for each rank, each on a thread of its own, and waits for all.
/// If one throws, the others stop and that exception is thrown here, naming the rank. Ranks that
/// make different calls, return early or stay silent give an Error.
///
///     run_ranks(3, [&](ThreadRank& world) { train(world); });
template <std::invocable<ThreadRank&> Body>
void run_ranks(int ranks, Body body, RankOptions options = {}) {
  constexpr int most = 1024;
  detail::require(ranks >= 1 && ranks <= most, "cannot run ", ranks, " ranks: give 1 to ", most);
  detail::run_on_threads(static_cast<std::size_t>(ranks), std::ref(body), options);
}

}  // namespace encoding
