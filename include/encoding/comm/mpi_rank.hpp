#pragma once

#include <mpi.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstring>
#include <exception>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "encoding/comm/call.hpp"
#include "encoding/comm/communicator.hpp"
#include "encoding/comm/mpi_exchange.hpp"
#include "encoding/comm/mpi_sums.hpp"
#include "encoding/comm/rank_failure.hpp"

namespace encoding {

/// The communicator of a rank that is an MPI process, for host memory. `MpiSession::run` makes it.
/// Its sums equal those of thread ranks bit for bit.
///
/// Every collective starts with a letter from each rank to each other: its call, and its data if
/// that is small. An error travels as such a letter too, so all ranks reach the same verdict.
/// They then complete the sums that they have started before any throws, since MPI cannot be made
/// to let go of a buffer.
class MpiRank {
 public:
  [[nodiscard]] int rank() const { return static_cast<int>(rank_); }
  [[nodiscard]] int size() const { return static_cast<int>(size_); }

  void all_reduce(std::span<float> values) {
    begin_sum(Kind::all_reduce, values, nullptr);
    if (values.size_bytes() > enclosure_size) finish_sums();
  }

  /// As in `OverlappingCommunicator`. A started sum also goes on while this rank waits for others.
  void start_all_reduce(std::span<float> values, const std::shared_ptr<void>& owner) {
    begin_sum(Kind::start_all_reduce, values, owner);
  }
  void advance_all_reduces() { sums_.advance(); }
  void finish_all_reduces() {
    meet({Kind::finish_all_reduces}, {});
    finish_sums();
  }

  void all_gather(std::span<const std::byte> mine, std::span<std::byte> all) {
    detail::require_room_to_gather(mine.size(), all.size(), size_);
    meet({Kind::all_gather, mine.size()}, mine);
    const auto place = [&](std::size_t of) { return all.subspan(of * mine.size(), mine.size()); };
    if (mine.size() <= enclosure_size) {
      for (std::size_t peer = 0; peer < size_; ++peer) {
        std::ranges::copy(enclosed(peer), place(peer).begin());
      }
      return;
    }
    std::memmove(place(rank_).data(), mine.data(), mine.size());
    exchange_.post([&](std::size_t) { return mine; }, place);
    abort_if_any(exchange_.wait(options_.timeout, detail::MpiExchange::eager_for_bulk));
  }

 private:
  friend class MpiSession;
  using Kind = detail::Call::Kind;

  static constexpr std::size_t enclosure_size = 1 << 15;
  struct Letter {
    detail::Call call;
    std::array<float, enclosure_size / sizeof(float)> enclosure;
  };

  MpiRank(MPI_Comm comm, int rank, int size, RankOptions options)
      : rank_(static_cast<std::size_t>(rank)),
        size_(static_cast<std::size_t>(size)),
        options_(options),
        exchange_(comm, detail::MpiExchange::Tag::calls, rank_, size_),
        sums_(comm, rank_, size_),
        letters_(size_) {}

  void finish() {
    meet({Kind::finish}, {});
    finish_sums();
  }

  // Values that fit in a letter are summed at once, and others are queued.
  void begin_sum(Kind kind, std::span<float> values, const std::shared_ptr<void>& owner) {
    const bool is_large = values.size_bytes() > enclosure_size;
    if (is_large) sums_.reserve(values.size());
    meet({kind, values.size_bytes()}, std::as_bytes(values));
    if (is_large) return sums_.push(values, owner);
    std::vector<float*> terms(size_);
    for (std::size_t peer = 0; peer < size_; ++peer) terms[peer] = letters_[peer].enclosure.data();
    float* sum = values.data();
    detail::sum_in_order(terms, {0, values.size()}, {&sum, 1});
  }
  void finish_sums() { abort_if_any(sums_.finish(options_.timeout)); }

  // Tells the others, unless the error came from them, and throws what all ranks throw.
  [[noreturn]] void fail(const std::exception_ptr& thrown) {
    if (verdict_) verdict_->raise();
    detail::Failure failure = detail::Failure::of(thrown);
    const std::string note =
        (static_cast<char>(failure.kind) + failure.message).substr(0, enclosure_size);
    const std::vector<std::size_t> silent =
        send_letters({Kind::fail, note.size()}, std::as_bytes(std::span(note)), options_.grace);
    if (!silent.empty()) {
      // All who waited in NCCL have given up by now, so the ranks that are left held them up.
      if (is_time_out(thrown)) abort_if_any(silent);
      failure.message = detail::said_by(rank_, failure.message);
      detail::abort_job(failure);
    }
    finish_sums();
    const std::size_t culprit = first_failed();
    if (culprit != rank_) failure_of(culprit).raise();
    detail::rethrow_saying(thrown, failure_of(culprit).message);
  }

  static bool is_time_out(const std::exception_ptr& thrown) {
    try {
      std::rethrow_exception(thrown);
    } catch (const detail::WaitedTooLong&) {
      return true;
    } catch (...) {
      return false;
    }
  }

  void meet(detail::Call call, std::span<const std::byte> data) {
    if (verdict_) verdict_->raise();
    abort_if_any(send_letters(call, data, options_.timeout));
    std::vector<detail::Call> calls;
    calls.reserve(size_);
    for (const Letter& letter : letters_) calls.push_back(letter.call);
    if (const std::size_t culprit = first_failed(); culprit < size_) {
      verdict_ = failure_of(culprit);
    } else if (std::string problem = detail::disagreement(calls); !problem.empty()) {
      verdict_ = {.message = std::move(problem)};
    }
    if (!verdict_) return;
    finish_sums();
    verdict_->raise();
  }

  // Exchanges each rank's description of the call with all others. Returns the ranks that did not
  // answer in time.
  std::vector<std::size_t> send_letters(detail::Call call, std::span<const std::byte> data,
                                        std::chrono::duration<double> limit) {
    if (data.size() > enclosure_size) data = {};
    const auto bytes = [&](std::size_t of) {
      return std::as_writable_bytes(std::span(&letters_[of], 1));
    };
    letters_[rank_].call = call;
    std::ranges::copy(data, bytes(rank_).begin() + sizeof call);
    exchange_.post([&](std::size_t) { return bytes(rank_).first(sizeof call + data.size()); },
                   bytes);
    return exchange_.wait(limit, std::chrono::microseconds(200), [this] { sums_.advance(); });
  }

  // Ends the job if any rank was silent. It cannot throw, since MPI still holds buffers on the
  // stack.
  void abort_if_any(const std::vector<std::size_t>& silent) const {
    if (!silent.empty()) detail::abort_job({.message = detail::silence(silent, options_)});
  }

  [[nodiscard]] std::span<const std::byte> enclosed(std::size_t peer) const {
    return std::as_bytes(std::span(letters_[peer].enclosure)).first(letters_[peer].call.bytes);
  }

  [[nodiscard]] std::size_t first_failed() const {
    std::size_t peer = 0;
    while (peer < size_ && letters_[peer].call.kind != Kind::fail) ++peer;
    return peer;
  }

  // The error of the rank that failed, with that rank's number unless all had the same.
  [[nodiscard]] detail::Failure failure_of(std::size_t culprit) const {
    const std::span<const std::byte> note = enclosed(culprit);
    const std::string message(reinterpret_cast<const char*>(note.data()) + 1, note.size() - 1);
    bool shared = true;
    for (std::size_t peer = 0; peer < size_; ++peer) {
      shared = shared && letters_[peer].call == letters_[culprit].call &&
               std::ranges::equal(enclosed(peer), note);
    }
    return {static_cast<detail::Failure::Kind>(note.front()),
            shared ? message : detail::said_by(culprit, message)};
  }

  std::size_t rank_;
  std::size_t size_;
  RankOptions options_;
  detail::MpiExchange exchange_;
  detail::MpiSums sums_;
  std::vector<Letter> letters_;
  std::optional<detail::Failure> verdict_;
};

static_assert(OverlappingCommunicator<MpiRank>);

}  // namespace encoding
