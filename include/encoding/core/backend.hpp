#pragma once

#include <concepts>
#include <cstddef>
#include <memory>

#include "encoding/core/convolution.hpp"
#include "encoding/core/element.hpp"
#include "encoding/core/matrix_product.hpp"
#include "encoding/core/shape.hpp"
#include "encoding/core/view.hpp"

namespace encoding {

class CachingAllocator;
struct SparseConvolution;

/// A functor that `map` calls once for every pack of channels of every pixel, in any order.
/// It takes a `Site` of any width; one that takes only `Site<1>` is called for single channels.
template <class K>
concept MapKernel = std::is_trivially_copyable_v<K> && requires(const K kernel, Site<1> at) {
  { kernel(at) } -> std::same_as<void>;
};

/// A functor that `sum_rows` calls as `map` does. It returns `Terms`.
template <class K>
concept SumKernel = std::is_trivially_copyable_v<K> && requires(const K kernel, Site<1> at) {
  { kernel(at).values[0] } -> std::convertible_to<Pack<1>>;
};

/// A functor that `for_each` calls once for every index, in any order.
template <class K>
concept IndexKernel = std::is_trivially_copyable_v<K> && std::invocable<const K, Index>;

namespace detail {

/// How many sums a `SumKernel` feeds.
template <SumKernel K>
inline constexpr int sum_count = std::invoke_result_t<const K, Site<1>>::count;
struct Attention;
struct AttentionGradients;
struct ExclusiveScan;
struct SelectMarked;
struct SortItem;

/// Threads that share one index of `for_each_team` or one row of `for_each_row`, here only one.
/// Each takes every `size`th term.
struct TeamOfOne {
  static constexpr Index size = 1;
  Index member = 0;

  [[nodiscard]] ENCODING_KERNEL static float sum(float value) { return value; }
  [[nodiscard]] ENCODING_KERNEL static float largest(float value) { return value; }
};
template <class K>
concept TeamKernel = std::is_trivially_copyable_v<K> && std::invocable<const K, Index, TeamOfOne>;

struct ProbeMap {
  template <int W>
  ENCODING_KERNEL void operator()(Site<W> /*at*/) const {}
};
struct ProbeSum {
  template <int W>
  ENCODING_KERNEL Terms<W, 1> operator()(Site<W> /*at*/) const {
    return {{0}};
  }
};
struct ProbeIndex {
  ENCODING_KERNEL void operator()(Index /*index*/) const {}
};
struct ProbeRow {
  template <class Team>
  ENCODING_KERNEL void operator()(Index /*row*/, Team /*team*/) const {}
};
}  // namespace detail

/// A device with its memory, its launch skeletons and its convolutions. Work runs in the order of
/// the calls, perhaps later than they return; any launch may be empty.
///
/// - `upload` has read the host memory, and `download` has written it, when they return.
/// - `sum_rows(shape, segments, kernel, sums)` cuts the rows into equal segments (1, or one for
///   each image) and writes `sums[segment][term][channel]`, adding in a fixed order.
/// - `for_each_row(shape, kernel)` calls `kernel(row, team)` on each member of a team of threads
///   that share the row, and that can add up their values with `team.sum`.
/// - `multiply(product)` computes a batch of matrix products, adding in a fixed order.
/// - Convolutions are never empty. They take fp32 weights, as {out, kernel, kernel, in / groups},
///   and activations of one element type. Rows are dense, except in the forward pass's output and
///   residual. `convolve_backward_data` honours `Sink::accumulate`; the weight gradient always
///   accumulates. `packed` is null unless the weights stay as they are.
template <class B>
concept Backend = requires(B& backend, void* to, const void* from, std::size_t bytes, Shape shape,
                           Index count, float* floats, const float* weights, Source source,
                           Sink sink, const Convolution& convolution, const ConvolutionTail& tail,
                           PackedWeights* packed, const MatrixProduct& product) {
  typename B::Options;
  { B::pack_width } -> std::convertible_to<int>;
  { backend.precision() } -> std::same_as<Precision>;
  { backend.allocator() } -> std::convertible_to<std::shared_ptr<CachingAllocator>>;
  backend.upload(to, from, bytes);
  backend.download(to, from, bytes);
  backend.zero(to, bytes);
  backend.synchronize();
  backend.map(shape, detail::ProbeMap{});
  backend.sum_rows(shape, count, detail::ProbeSum{}, floats);
  backend.for_each(count, detail::ProbeIndex{});
  backend.for_each_row(shape, detail::ProbeRow{});
  backend.multiply(product);
  backend.convolve(convolution, source, weights, sink, tail, packed);
  backend.convolve_backward_data(convolution, source, weights, sink);
  backend.convolve_backward_weights(convolution, source, source, floats);
};

// What a back end may offer besides. Without an ability, the library does the same work in a slower
// way and says nothing, so a back end should `static_assert` each one that it means to have.

/// `sum_rows` takes a last kernel, which it calls with `segment * channels + channel` once that
/// channel of that segment is summed. That saves a launch.
template <class B>
concept FinishesSums = requires(B& backend, Shape shape, float* sums) {
  backend.sum_rows(shape, 1, detail::ProbeSum{}, sums, detail::ProbeIndex{});
};

/// `start_download(from, bytes)` returns at once, with a function that finishes the copy into the
/// host memory that it is given. Training then reads each loss a step late, and never waits.
template <class B>
concept DownloadsLater = requires(B& backend, const void* from, void* to, std::size_t bytes) {
  backend.start_download(from, bytes)(to);
};

/// `aside(operands, work)` lets what `work` launches run beside later calls, until `join_aside()`.
/// Weight gradients are computed that way.
template <class B>
concept RunsWorkAside = requires(B& backend, void (*work)()) {
  backend.aside({}, work);
  backend.join_aside();
};

/// `sort_segments(items, segments, length)` sorts each run of `length` items by key, stably.
template <class B>
concept SortsSegments = requires(B& backend, detail::SortItem* items, Index count) {
  backend.sort_segments(items, count, count);
};

/// `scan` and `select` work on a whole array of integers, as core/scan.hpp describes. Without them,
/// the array is copied to the host.
template <class B>
concept ScansAndSelects =
    requires(B& backend, const detail::ExclusiveScan& scan, const detail::SelectMarked& selection) {
      backend.scan(scan);
      backend.select(selection);
    };

/// Sparse convolutions have an algorithm of the back end's own, in place of the general kernels.
template <class B>
concept ConvolvesSparsely =
    requires(B& backend, const SparseConvolution& convolution, const float* in, float* out) {
      backend.convolve_sparse(convolution, in, in, out);
      backend.convolve_sparse_backward_weights(convolution, in, in, out);
    };

/// Attention has an algorithm of the back end's own, in place of matrix products over blocks of
/// queries. It is never empty.
template <class B>
concept AttendsInTiles = requires(B& backend, const detail::Attention& problem, Sink y,
                                  float* log_sums, const detail::AttentionGradients& gradients) {
  backend.attend(problem, y, log_sums);
  backend.attend_backward(problem, gradients);
};

namespace detail {

/// `runs_curves(convolution, type)` tells whether that forward pass applies a tail's `curve`.
template <class B>
concept RunsCurves = requires(const B& backend, const Convolution& convolution) {
  { backend.runs_curves(convolution, ElementType::float32) } -> std::same_as<bool>;
};

/// `try_to_attend` runs attention's forward pass with natural log-sums, or returns false.
template <class B>
concept TriesFusedAttention = requires(B& backend, const Attention& problem, Sink y, float* sums) {
  { backend.try_to_attend(problem, y, sums) } -> std::same_as<bool>;
};

/// A GPU's back end, for which layers have paths of their own. Besides its `switches()`, it has
/// `for_each_team`, and convolutions that take bf16 weights and give bf16 weight gradients.
template <class B>
concept HasSwitches = requires(const B& backend) { backend.switches(); };

/// `sum_rows`, and then `finish(segment * channels + channel)`, which may read that channel's sums.
template <Backend B, SumKernel K, IndexKernel Finish>
void sum_rows_then(B& backend, Shape shape, Index segments, const K& kernel, float* sums,
                   const Finish& finish) {
  if constexpr (FinishesSums<B>) {
    backend.sum_rows(shape, segments, kernel, sums, finish);
  } else {
    backend.sum_rows(shape, segments, kernel, sums);
    backend.for_each(segments * shape.channels, finish);
  }
}

/// Stands for every back end where a concept asks whether a module runs on all of them.
struct AnyBackend {
  struct Options {};
  static constexpr int pack_width = 1;
  [[nodiscard]] static Precision precision() { return Precision::fp32; }
  [[nodiscard]] static std::shared_ptr<CachingAllocator> allocator() { return {}; }
  static void upload(const auto&... /*unused*/) {}
  static void download(const auto&... /*unused*/) {}
  static void zero(const auto&... /*unused*/) {}
  static void synchronize() {}
  static void map(Shape /*unused*/, const auto&... /*unused*/) {}
  static void sum_rows(Shape /*unused*/, const auto&... /*unused*/) {}
  static void for_each(const auto&... /*unused*/) {}
  static void for_each_row(Shape /*unused*/, const auto&... /*unused*/) {}
  static void multiply(const MatrixProduct& /*unused*/) {}
  static void convolve(const Convolution& /*unused*/, Source /*unused*/, const float* /*unused*/,
                       Sink /*unused*/, const ConvolutionTail& /*unused*/,
                       PackedWeights* /*unused*/) {}
  static void convolve_backward_data(const auto&... /*unused*/) {}
  static void convolve_backward_weights(const auto&... /*unused*/) {}
};

}  // namespace detail
}  // namespace encoding
