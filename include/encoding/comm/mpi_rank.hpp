#pragma once

#include <mpi.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstring>
#include <exception>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "encoding/comm/call.hpp"
#include "encoding/comm/communicator.hpp"
#include "encoding/comm/mpi_exchange.hpp"
#include "encoding/comm/rank_failure.hpp"

namespace encoding {

/// The communicator of a rank that is an MPI process, for host memory. `MpiSession::run` makes it.
/// Its sums equal those of thread ranks bit for bit.
///
/// Every collective starts with a letter from each rank to each other: its call, and its data if
/// that is small. An error travels as such a letter too, so all ranks reach the same verdict.
class MpiRank {
 public:
  [[nodiscard]] int rank() const { return static_cast<int>(rank_); }
  [[nodiscard]] int size() const { return static_cast<int>(size_); }

  void all_reduce(std::span<float> values) {
    meet({Kind::all_reduce, values.size_bytes()}, std::as_bytes(values));
    std::vector<float*> terms(size_);
    if (values.size_bytes() <= enclosure_size) {
      for (std::size_t peer = 0; peer < size_; ++peer)
        terms[peer] = letters_[peer].enclosure.data();
      float* sum = values.data();
      detail::sum_in_order(terms, {0, values.size()}, {&sum, 1});
      return;
    }
    const auto share = [&](std::size_t of) {
      const auto [begin, count] = detail::Portion::of(of, size_, values.size());
      return values.subspan(begin, count);
    };
    const std::span<float> own = share(rank_);
    received_.resize(std::max(received_.size(), own.size() * size_));
    for (std::size_t peer = 0; peer < size_; ++peer) {
      terms[peer] = peer == rank_ ? own.data() : received_.data() + peer * own.size();
    }
    trade([&](std::size_t peer) { return share(peer); },
          [&](std::size_t peer) { return std::span(terms[peer], own.size()); });
    detail::sum_in_order(terms, {0, own.size()}, {&terms[rank_], 1});
    trade([&](std::size_t) { return own; }, share);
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
    trade([&](std::size_t) { return mine; }, place);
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
        exchange_(comm),
        letters_(size_) {}

  void finish() { meet({Kind::finish}, {}); }

  // Tells the others, unless the error came from them, and throws what all ranks throw.
  [[noreturn]] void fail(const std::exception_ptr& thrown) {
    if (verdict_) verdict_->raise();
    detail::Failure failure = detail::Failure::of(thrown);
    const std::string note =
        (static_cast<char>(failure.kind) + failure.message).substr(0, enclosure_size);
    if (!send_letters({Kind::fail, note.size()}, std::as_bytes(std::span(note)), options_.grace)
             .empty()) {
      failure.message = detail::said_by(rank_, failure.message);
      detail::abort_job(failure);
    }
    const std::size_t culprit = first_failed();
    if (culprit != rank_) failure_of(culprit).raise();
    detail::rethrow_saying(thrown, failure_of(culprit).message);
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
    if (verdict_) verdict_->raise();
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
    post([&](std::size_t) { return bytes(rank_).first(sizeof call + data.size()); }, bytes);
    return exchange_.wait(limit, std::chrono::microseconds(200));
  }

  // The bulk of a large collective. All ranks are known to be at it, so it pays to poll for longer.
  template <class Outgoing, class Incoming>
  void trade(const Outgoing& outgoing, const Incoming& incoming) {
    post(outgoing, incoming);
    abort_if_any(exchange_.wait(options_.timeout, std::chrono::milliseconds(250)));
  }

  template <class Outgoing, class Incoming>
  void post(const Outgoing& outgoing, const Incoming& incoming) {
    for (std::size_t step = 1; step < size_; ++step) {
      const std::size_t peer = (rank_ + step) % size_;
      exchange_.receive(peer, std::as_writable_bytes(incoming(peer)));
      exchange_.send(peer, std::as_bytes(outgoing(peer)));
    }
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
  std::vector<Letter> letters_;
  std::vector<float> received_;
  std::optional<detail::Failure> verdict_;
};

}  // namespace encoding
