#pragma once

#include <mpi.h>

#include <chrono>
#include <cstddef>
#include <deque>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "encoding/comm/call.hpp"
#include "encoding/comm/mpi_exchange.hpp"

namespace encoding::detail {

/// A queue of large sums over MPI ranks, which moves on whenever it is polled. Each rank collects
/// all terms of one portion, adds them in rank order, and sends the result to the others. Sums take
/// turns, so that one buffer for the terms serves them all. Every rank must queue the same sums.
class MpiSums {
 public:
  MpiSums(MPI_Comm comm, std::size_t rank, std::size_t size)
      : rank_(rank), size_(size), exchange_(comm, MpiExchange::Tag::sums, rank, size) {}

  /// Allocates for a sum of `count` values. Call it before the ranks agree on that sum: later, a
  /// rank that ran out of memory would leave the others waiting for its terms.
  void reserve(std::size_t count) {
    const std::size_t wanted = Portion::of(rank_, size_, count).count * (size_ - 1);
    // MPI may be writing to `terms_`, so a larger buffer replaces it only at the next turn.
    if (wanted > terms_.size() && wanted > larger_terms_.size()) larger_terms_.resize(wanted);
  }

  /// Queues a sum, after `reserve`. `owner` is held until MPI has let go of the values.
  void push(std::span<float> values, std::shared_ptr<void> owner) {
    queue_.push_back({values, std::move(owner)});
    if (queue_.size() == 1) collect_terms();
  }

  /// Does what can be done without waiting.
  void advance() {
    while (!queue_.empty() && exchange_.is_done()) begin_next_phase();
  }

  /// Completes all sums, as every rank must. Returns the ranks that stayed silent for `limit`.
  [[nodiscard]] std::vector<std::size_t> finish(std::chrono::duration<double> limit) {
    while (!queue_.empty()) {
      std::vector<std::size_t> silent = exchange_.wait(limit, MpiExchange::eager_for_bulk);
      if (!silent.empty()) return silent;
      begin_next_phase();
    }
    return {};
  }

 private:
  struct Sum {
    std::span<float> values{};
    std::shared_ptr<void> owner{};
    bool is_added = false;  // whether this rank's portion holds its result
  };

  /// The part of the current sum's values that a rank adds up.
  [[nodiscard]] std::span<float> portion_of(std::size_t rank) const {
    const std::span<float> values = queue_.front().values;
    const auto [begin, count] = Portion::of(rank, size_, values.size());
    return values.subspan(begin, count);
  }
  /// Where a rank's terms for this rank's portion lie.
  [[nodiscard]] std::span<float> terms_from(std::size_t rank) {
    const std::span<float> own = portion_of(rank_);
    if (rank == rank_) return own;
    return std::span(terms_).subspan((rank < rank_ ? rank : rank - 1) * own.size(), own.size());
  }

  void collect_terms() {
    if (!larger_terms_.empty()) terms_ = std::exchange(larger_terms_, {});
    exchange_.post([&](std::size_t peer) { return portion_of(peer); },
                   [&](std::size_t peer) { return terms_from(peer); });
  }
  void add_and_spread() {
    const std::span<float> own = portion_of(rank_);
    std::vector<float*> terms(size_);
    for (std::size_t rank = 0; rank < size_; ++rank) terms[rank] = terms_from(rank).data();
    sum_in_order(terms, {0, own.size()}, {&terms[rank_], 1});
    queue_.front().is_added = true;
    exchange_.post([&](std::size_t) { return own; },
                   [&](std::size_t peer) { return portion_of(peer); });
  }
  void begin_next_phase() {
    if (!queue_.front().is_added) return add_and_spread();
    queue_.pop_front();
    if (!queue_.empty()) collect_terms();
  }

  std::size_t rank_;
  std::size_t size_;
  MpiExchange exchange_;
  std::deque<Sum> queue_;
  std::vector<float> terms_;
  std::vector<float> larger_terms_;
};

}  // namespace encoding::detail
