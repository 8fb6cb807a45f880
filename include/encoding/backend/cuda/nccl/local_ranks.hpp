#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace encoding::detail::gpu {

/// One rank's view of those ranks of its communicator that are threads of the same process.
///
/// Threads share the driver's locks. One that allocates, frees or loads a kernel may wait for
/// another GPU, whose collective waits for this very thread's. So the threads meet before and after
/// they queue a collective: while any of them can make another call, none or all have queued it.
class LocalRanks {
 public:
  /// Every rank with this `id` must be made before the first meeting.
  LocalRanks(const std::string& id, int rank) : group_(group_of(id)) {
    const std::scoped_lock lock(group_->mutex);
    own_ = &group_->members.emplace_back(rank);
  }

  /// Waits for the others, calling `check` as it does. They are usually microseconds apart.
  template <class Check>
  void meet(Check check) const {
    constexpr int spins = 1000;
    const std::uint64_t meeting = ++own_->meetings;
    for (const Member& member : group_->members) {
      for (std::int64_t tries = 0; member.meetings < meeting; ++tries) {
        check();
        if (tries < spins)
          std::this_thread::yield();
        else
          std::this_thread::sleep_for(std::chrono::microseconds(100));
      }
    }
  }

  /// A meeting at which each learns all their values, in an order that is the same for all.
  template <class Check>
  [[nodiscard]] std::vector<std::uint64_t> gather(std::uint64_t own, Check check) const {
    const std::size_t side = own_->meetings % 2;
    own_->shown[side] = own;
    meet(check);
    std::vector<std::uint64_t> values;
    for (const Member& member : group_->members) values.push_back(member.shown[side]);
    return values;
  }
  [[nodiscard]] std::size_t count() const { return group_->members.size(); }
  [[nodiscard]] std::uint64_t meetings() const { return own_->meetings; }

  /// The ranks of this process that have not reached this rank's latest meeting.
  [[nodiscard]] std::vector<std::size_t> absent() const {
    const std::scoped_lock lock(group_->mutex);
    std::vector<std::size_t> ranks;
    for (const Member& member : group_->members) {
      if (member.meetings < own_->meetings) ranks.push_back(static_cast<std::size_t>(member.rank));
    }
    return ranks;
  }

  void abandon() const { group_->abandoned = true; }
  [[nodiscard]] bool abandoned() const { return group_->abandoned; }

 private:
  struct Member {
    explicit Member(int number) : rank(number) {}
    int rank;
    std::atomic<std::uint64_t> meetings = 0;
    // Two, since a member may be at the next meeting while another still reads this one's.
    std::array<std::uint64_t, 2> shown{};
  };
  struct Group {
    std::mutex mutex;
    std::list<Member> members;
    std::atomic<bool> abandoned = false;
  };

  static std::shared_ptr<Group> group_of(const std::string& id) {
    static std::mutex mutex;
    static std::map<std::string, std::weak_ptr<Group>> groups;
    const std::scoped_lock lock(mutex);
    std::erase_if(groups, [](const auto& entry) { return entry.second.expired(); });
    std::shared_ptr<Group> group = groups[id].lock();
    if (!group) groups[id] = group = std::make_shared<Group>();
    return group;
  }

  std::shared_ptr<Group> group_;
  Member* own_ = nullptr;
};

}  // namespace encoding::detail::gpu
