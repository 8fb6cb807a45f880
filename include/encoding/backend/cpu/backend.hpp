#pragma once

#include <chrono>
#include <cstddef>
#include <cstring>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "encoding/backend/cpu/attention/backward.hpp"
#include "encoding/backend/cpu/attention/forward.hpp"
#include "encoding/backend/cpu/convolution/convolution.hpp"
#include "encoding/backend/cpu/convolution/sparse_convolution.hpp"
#include "encoding/backend/cpu/matrix_product.hpp"
#include "encoding/backend/cpu/memory.hpp"
#include "encoding/backend/cpu/processor_check.hpp"
#include "encoding/backend/cpu/skeletons.hpp"
#include "encoding/backend/cpu/team.hpp"
#include "encoding/backend/cpu/unoptimised.hpp"
#include "encoding/core/backend.hpp"
#include "encoding/core/profile.hpp"
#include "encoding/core/scan.hpp"

namespace encoding {

struct CpuOptions {
  int threads = 0;  ///< 0 for OMP_NUM_THREADS, or else the cores of `host_limits`
  Precision precision = Precision::fp32;
  std::size_t memory_limit = 0;  ///< bytes of tensors; 0 for the memory of `host_limits`
  Profile* profile = nullptr;    ///< where to add up launches, if anywhere
  /// Leaves every convolution to oneDNN's direct algorithms: slower, with less rounding error.
  bool onednn_only = false;
};

/// The back end that runs everywhere. Each call has finished when it returns.
class Cpu {
 public:
  using Options = CpuOptions;
  static constexpr int pack_width = detail::simd_width;

  explicit Cpu(const Options& options = {})
      : threads_(detail::granted_threads(options.threads > 0 ? options.threads
                                                             : detail::default_threads())),
        precision_(options.precision),
        profile_(options.profile),
        allocator_(detail::make_host_allocator(options.memory_limit)),
        convolution_({threads_, allocator_}, options.onednn_only
                                                 ? std::optional(detail::Algorithm::onednn)
                                                 : std::nullopt) {
    detail::say_if_unoptimised();
    detail::require(precision_ != Precision::tf32,
                    "tf32 needs a CUDA device; on the CPU, use `precision = Precision::fp32`");
    detail::require(precision_ != Precision::bf16 || supports_bf16(),
                    "this processor has no bf16 instructions; use `precision = Precision::fp32`");
  }

  [[nodiscard]] static bool supports_bf16() {
    return detail::onednn_uses(dnnl_cpu_isa_avx512_core_bf16);
  }

  [[nodiscard]] int threads() const { return threads_; }
  [[nodiscard]] Precision precision() const { return precision_; }
  [[nodiscard]] const std::shared_ptr<CachingAllocator>& allocator() const { return allocator_; }

  static void upload(void* to, const void* from, std::size_t bytes) {
    if (bytes > 0) std::memcpy(to, from, bytes);
  }
  static void download(void* to, const void* from, std::size_t bytes) { upload(to, from, bytes); }
  void zero(void* to, std::size_t bytes) const {
    detail::parallel_ranges(threads_, static_cast<Index>(bytes), Index{1} << 20U,
                            [to](Index begin, Index end) {
                              std::memset(static_cast<std::byte*>(to) + begin, 0,
                                          static_cast<std::size_t>(end - begin));
                            });
  }
  static void synchronize() {}

  template <MapKernel K>
  void map(Shape shape, const K& kernel) {
    const Timed timed = time_kernel(shape, kernel);
    detail::cpu_map(threads_, shape, kernel);
  }
  template <SumKernel K>
  void sum_rows(Shape shape, Index segments, const K& kernel, float* sums) {
    const Timed timed = time_kernel(shape, kernel);
    detail::cpu_sum_rows(threads_, shape, segments, kernel, sums);
  }
  template <IndexKernel K>
  void for_each(Index count, const K& kernel) {
    const Timed timed = time_kernel({.channels = count}, kernel);
    detail::cpu_for_each(threads_, count, kernel);
  }
  template <detail::TeamKernel K>
  void for_each_row(Shape shape, const K& kernel) {
    const Timed timed = time_kernel(shape, kernel);
    detail::cpu_for_each_row(threads_, shape, kernel);
  }

  void scan(const detail::ExclusiveScan& work) {
    const Timed timed = time_kernel({.channels = work.count}, work);
    detail::run_on_host(work);
  }
  void select(const detail::SelectMarked& work) {
    const Timed timed = time_kernel({.channels = work.count}, work);
    detail::run_on_host(work);
  }

  void multiply(const MatrixProduct& product) {
    const Timed timed = time_products("MatrixProduct", product.flop());
    detail::BlockedProduct::run({threads_, allocator_}, product);
  }
  void attend(const detail::Attention& problem, Sink y, float* log_sums) {
    const Timed timed = time_products("Attention", problem.flop());
    detail::attention::ForwardPass::run({threads_, allocator_}, problem, y, log_sums);
  }
  void attend_backward(const detail::Attention& problem,
                       const detail::AttentionGradients& gradients) {
    // Four products give the gradients, and a fifth gives the scores again.
    const Timed timed = time_products("AttentionBackward", 2.5 * problem.flop());
    detail::attention::BackwardPass::run({threads_, allocator_}, problem, gradients);
  }

  void convolve(const Convolution& convolution, Source x, const float* weights, Sink y,
                const ConvolutionTail& tail, PackedWeights* packed) {
    const Timed timed = time_convolution(convolution, x.type, Pass::forward);
    convolution_.forward(convolution, x, weights, y, tail, packed);
  }
  /// Whether that forward pass applies a tail's `curve`. It may change as `detail` does.
  [[nodiscard]] bool runs_curves(const Convolution& convolution, ElementType type) const {
    return convolution_.runs_curves(convolution, type);
  }
  void convolve_backward_data(const Convolution& convolution, Source dy, const float* weights,
                              Sink dx) {
    const Timed timed = time_convolution(convolution, dy.type, Pass::backward_data);
    convolution_.backward_data(convolution, dy, weights, dx);
  }
  void convolve_backward_weights(const Convolution& convolution, Source x, Source dy,
                                 float* d_weights) {
    const Timed timed = time_convolution(convolution, x.type, Pass::backward_weights);
    convolution_.backward_weights(convolution, x, dy, d_weights);
  }

  void convolve_sparse(const SparseConvolution& convolution, const float* x, const float* weights,
                       float* y) {
    const Timed timed = time_kernel({}, convolution);
    detail::convolve_sparse({threads_, allocator_}, convolution, x, weights, y);
  }
  void convolve_sparse_backward_weights(const SparseConvolution& convolution, const float* x,
                                        const float* dy, float* d_weights) {
    const Timed timed = time_kernel({}, convolution);
    detail::sparse_weight_gradient_by_taps({threads_, allocator_}, convolution, x, dy, d_weights);
  }

  /// oneDNN's names for the convolution kernels in use.
  [[nodiscard]] std::set<std::string> onednn_implementations() const {
    return convolution_.onednn_implementations();
  }

 private:
  using Pass = detail::onednn::Pass;

  /// Adds its own lifetime to a profile's entry.
  class Timed {
   public:
    Timed() = default;
    Timed(LaunchTotals& totals, double flop, double bytes)
        : totals_(&totals), start_(std::chrono::steady_clock::now()) {
      ++totals.launches;
      totals.flop += flop;
      totals.bytes += bytes;
    }
    Timed(const Timed&) = delete;
    Timed& operator=(const Timed&) = delete;
    ENCODING_OUT_OF_LINE ~Timed() {
      if (totals_ == nullptr) return;
      totals_->seconds +=
          std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
    }

   private:
    LaunchTotals* totals_ = nullptr;
    std::chrono::steady_clock::time_point start_;
  };

  template <class K>
  Timed time_kernel(const Shape& shape, const K& kernel) {
    return time_launch(detail::name_of_type<K>, shape.count() * detail::streams_of(kernel));
  }
  ENCODING_OUT_OF_LINE Timed time_launch(std::string_view (*name)(), Index elements) {
    if (profile_ == nullptr) return {};
    const auto bytes =
        static_cast<double>(elements) * static_cast<double>(size_of(activation_type(precision_)));
    return {(*profile_)[std::string(name())], 0, bytes};
  }
  ENCODING_OUT_OF_LINE Timed time_products(const char* name, double flop) {
    if (profile_ == nullptr) return {};
    return {(*profile_)[name], flop, 0};
  }
  ENCODING_OUT_OF_LINE Timed time_convolution(const Convolution& convolution, ElementType type,
                                              Pass pass) {
    if (profile_ == nullptr) return {};
    const std::string name = convolution_.describe(convolution, type, pass);
    return {(*profile_)[name], convolution.flop(), 0};
  }

  int threads_;
  Precision precision_;
  Profile* profile_;
  std::shared_ptr<CachingAllocator> allocator_;
  detail::CpuConvolution convolution_;
};

static_assert(Backend<Cpu> && ScansAndSelects<Cpu> && ConvolvesSparsely<Cpu> &&
              detail::RunsCurves<Cpu> && AttendsInTiles<Cpu>);

}  // namespace encoding
