#pragma once

#include <concepts>
#include <cstddef>
#include <cstdlib>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "encoding/backend/cuda/cudnn/attention.hpp"
#include "encoding/backend/cuda/cudnn/convolution.hpp"
#include "encoding/backend/cuda/cudnn/dense_product.hpp"
#include "encoding/backend/cuda/devices.hpp"
#include "encoding/backend/cuda/matrix_product.hpp"
#include "encoding/backend/cuda/memory.hpp"
#include "encoding/backend/cuda/scan.hpp"
#include "encoding/backend/cuda/sort.hpp"
#include "encoding/backend/cuda/sum_rows.hpp"
#include "encoding/backend/cuda/teams.hpp"
#include "encoding/backend/cuda/timer.hpp"
#include "encoding/backend/cuda/transfers.hpp"
#include "encoding/core/backend.hpp"
#include "encoding/core/profile.hpp"
#include "encoding/core/switches.hpp"

namespace encoding {

struct CudaOptions {
  int device = 0;
  Precision precision = Precision::fp32;
  bool autotune = false;  ///< choose convolutions by timing; runs then do not repeat exactly
  bool graphs = true;     ///< launch work that repeats as CUDA graphs
  /// Off for a memory checker, which must see each tensor as an allocation of its own.
  bool cache_memory = std::getenv("ENCODING_CUDA_NO_CACHE") == nullptr;
  std::size_t memory_limit = 0;  ///< bytes of tensors; 0 for all that the GPU has
  Profile* profile = nullptr;    ///< where to add up launches; it must outlive the back end
  /// For benchmarks and tests; it may change as `detail` does.
  detail::Switches switches = detail::switches_from_environment();
};

namespace detail::gpu {
struct StreamAccess;
}

/// The back end of one NVIDIA GPU. Calls queue their work and return; only `download` and
/// `synchronize` wait for it. Code that uses it must be compiled by nvcc.
///
///     Context<Cuda> context({.device = 0, .precision = Precision::tf32});
class Cuda {
 public:
  using Options = CudaOptions;
  static constexpr int pack_width = 4;

  explicit Cuda(const Options& options = {})
      : options_(checked(options)),
        stream_(std::make_shared<detail::gpu::Stream>(options.device, options.graphs)),
        allocator_(detail::gpu::make_device_allocator(stream_, options.memory_limit,
                                                      options.cache_memory)),
        downloads_(stream_),
        uploads_(stream_),
        aside_(stream_, allocator_),
        arrivals_(*stream_),
        convolutions_(stream_, aside_, options.precision, options.autotune),
        attention_(stream_, aside_) {}
  Cuda(const Cuda&) = delete;
  Cuda& operator=(const Cuda&) = delete;
  ~Cuda() {
    stream_->settle();
    try {
      profiler_.add_times();
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a failed device has no times
    }
  }

  [[nodiscard]] int device() const { return options_.device; }
  [[nodiscard]] Precision precision() const { return options_.precision; }
  [[nodiscard]] const detail::Switches& switches() const { return options_.switches; }
  [[nodiscard]] const std::shared_ptr<CachingAllocator>& allocator() const { return allocator_; }
  /// The CUDA stream, for your own calls, which then run in order with the library's. Do not keep
  /// it: asking for it also submits the work that is held back for graphs.
  [[nodiscard]] cudaStream_t stream() { return stream_->flush(); }

  void upload(void* to, const void* from, std::size_t bytes) { uploads_.upload(to, from, bytes); }
  void download(void* to, const void* from, std::size_t bytes) {
    if (bytes > 0) detail::gpu::copy(to, from, bytes, cudaMemcpyDeviceToHost, stream());
    stream_->wait();
  }
  /// Starts a copy to the host. The returned function waits for it, and writes it to the address
  /// that it is given.
  [[nodiscard]] std::function<void(void*)> start_download(const void* from, std::size_t bytes) {
    return downloads_.start(from, bytes);
  }
  void zero(void* to, std::size_t bytes) {
    if (bytes == 0) return;
    stream_->enqueue(
        [to, bytes](cudaStream_t queue) {
          detail::gpu::check(cudaMemsetAsync(to, 0, bytes, queue), "clearing memory");
        },
        to, bytes);
  }
  void synchronize() {
    stream_->wait();
    profiler_.add_times();
  }
  /// A function that waits for the work queued by then. It may outlive the back end.
  [[nodiscard]] std::function<void()> waiter() const {
    return [own = stream_] { own->wait(); };
  }

  template <MapKernel K>
  void map(Shape shape, const K& kernel) {
    run_kernel(shape, kernel, [&] { detail::gpu::map(*stream_, activations(), shape, kernel); });
  }
  template <SumKernel K, IndexKernel Finish = detail::gpu::NoFinish>
  void sum_rows(Shape shape, Index segments, const K& kernel, float* sums,
                const Finish& finish = {}) {
    run_kernel(shape, kernel, [&] {
      detail::gpu::sum_rows(*stream_, aside_, switches().one_launch_sums ? &arrivals_ : nullptr,
                            activations(), shape, segments, kernel, sums, finish);
    });
  }
  template <IndexKernel K>
  void for_each(Index count, const K& kernel) {
    run_kernel(Shape{1, 1, 1, count}, kernel,
               [&] { detail::gpu::for_each(*stream_, count, kernel); });
  }
  template <detail::TeamKernel K>
  void for_each_row(Shape shape, const K& kernel) {
    run_kernel(shape, kernel, [&] { detail::gpu::for_each_row(*stream_, shape, kernel); });
  }
  template <detail::TeamKernel K>
  void for_each_team(Index count, const K& kernel) {
    run_kernel(Shape{1, 1, 1, count}, kernel,
               [&] { detail::gpu::for_each_team(*stream_, count, kernel); });
  }

  /// What `work` launches runs beside later calls, until the next `aside` or `join_aside`.
  /// `operands` are held until then; any other tensor that it uses must live as long.
  template <std::invocable Work>
  void aside(std::vector<Tensor> operands, const Work& work) {
    aside_.run(std::move(operands), work);
  }
  void join_aside() { aside_.join(); }

  /// A stable sort of each run of `length` items by their keys.
  template <std::same_as<detail::SortItem> Item>
  void sort_segments(Item* items, Index segments, Index length) {
    run_kernel(Shape{segments, 1, 1, length}, Item{},
               [&] { detail::gpu::sort_segments(*stream_, aside_, items, segments, length); });
  }
  template <std::same_as<detail::ExclusiveScan> Scan>
  void scan(const Scan& work) {
    run_kernel(Shape{1, 1, 1, work.count}, work,
               [&] { detail::gpu::exclusive_scan(*stream_, aside_, work); });
  }
  template <std::same_as<detail::SelectMarked> Selection>
  void select(const Selection& work) {
    run_kernel(Shape{1, 1, 1, work.count}, work,
               [&] { detail::gpu::select_marked(*stream_, aside_, work); });
  }

  template <std::same_as<MatrixProduct> Product>
  void multiply(const Product& product) {
    run_products("MatrixProduct", product.flop(), [&] {
      if (detail::gpu::suits_convolutions(product)) {
        detail::gpu::multiply_by_convolutions(convolutions_, product);
      } else {
        detail::gpu::multiply(*stream_, product);
      }
    });
  }

  /// Runs attention's forward pass in one kernel of cuDNN's, if it can.
  bool try_to_attend(const detail::Attention& problem, Sink y, const float* log_sums) {
    if (!switches().cudnn_attention) return false;
    bool has_run = false;
    run_products("Attention", problem.flop(),
                 [&] { has_run = attention_.try_to_run(problem, y, log_sums); });
    return has_run;
  }

  void convolve(const Convolution& convolution, Source x, const float* weights, Sink y,
                const ConvolutionTail& tail, PackedWeights* packed) {
    convolve(convolution, x, Source{weights, convolution.weights().channels}, y, tail, packed);
  }
  void convolve_backward_data(const Convolution& convolution, Source dy, const float* weights,
                              Sink dx) {
    convolve_backward_data(convolution, dy, Source{weights, convolution.weights().channels}, dx);
  }
  // NOLINTNEXTLINE(readability-non-const-parameter): the sink writes through it
  void convolve_backward_weights(const Convolution& convolution, Source x, Source dy, float* sums) {
    convolve_backward_weights(
        convolution, x, dy, Sink{sums, convolution.weights().channels, ElementType::float32, true});
  }

  // The same passes, with weights of either element type.

  void convolve(const Convolution& convolution, Source x, Source weights, Sink y,
                const ConvolutionTail& tail, PackedWeights* packed) {
    run_convolution(convolution, "forward",
                    [&] { convolutions_.forward(convolution, x, weights, y, tail, packed); });
  }
  void convolve_backward_data(const Convolution& convolution, Source dy, Source weights, Sink dx) {
    run_convolution(convolution, "data gradient",
                    [&] { convolutions_.backward_data(convolution, dy, weights, dx); });
  }
  /// A sink that does not accumulate must hold zeros: taps that miss the map are not written.
  void convolve_backward_weights(const Convolution& convolution, Source x, Source dy, Sink sums) {
    run_convolution(convolution, "weight gradient",
                    [&] { convolutions_.backward_weights(convolution, x, dy, sums); });
  }

 private:
  friend struct detail::gpu::StreamAccess;

  static Options checked(const Options& options) {
    const CudaDevices found = find_cuda_devices();
    detail::require(found.count() > 0, "no GPU can be used: ", found.why_none);
    detail::require(options.device >= 0 && options.device < found.count(), "there is no GPU ",
                    options.device, ": ", found.count(), " are visible, numbered from 0");
    const CudaDevice& chosen = found.devices[static_cast<std::size_t>(options.device)];
    detail::require(options.precision != Precision::bf16 || chosen.capability >= 80, "the ",
                    chosen.name, " has no bf16 instructions; use `precision = Precision::fp32`");
    return options;
  }

  [[nodiscard]] ElementType activations() const { return activation_type(options_.precision); }

  template <class K, class Launch>
  void run_kernel(const Shape& shape, const K& kernel, Launch launch) {
    if (options_.profile == nullptr) return launch();
    const auto bytes = static_cast<double>(shape.count() * detail::streams_of(kernel)) *
                       static_cast<double>(size_of(activations()));
    // Only a long launch shows a kernel's bandwidth.
    const std::string name =
        detail::text(detail::name_of_type<K>(), bytes < 100e6 ? "" : " (100 MB or more)");
    profiler_.measure(*stream_, (*options_.profile)[name], 0, bytes, launch);
  }
  template <class Launch>
  void run_products(const char* name, double flop, Launch launch) {
    if (options_.profile == nullptr) return launch();
    profiler_.measure(*stream_, (*options_.profile)[name], flop, 0, launch);
  }
  template <class Launch>
  void run_convolution(const Convolution& convolution, std::string_view pass, Launch launch) {
    if (options_.profile == nullptr) return launch();
    const auto [input, out, kernel, stride, padding, dilation, groups] = convolution;
    std::string name =
        detail::text("Convolution ", kernel, "x", kernel, " ", pass, " of ", input, " to ", out);
    if (stride > 1) name += detail::text(", stride ", stride);
    if (dilation > 1) name += detail::text(", dilation ", dilation);
    if (groups > 1) name += detail::text(", groups ", groups);
    profiler_.measure(*stream_, (*options_.profile)[name], convolution.flop(), 0, launch);
  }

  Options options_;
  std::shared_ptr<detail::gpu::Stream> stream_;
  std::shared_ptr<CachingAllocator> allocator_;
  detail::gpu::Profiler profiler_;
  detail::gpu::Downloads downloads_;
  detail::gpu::Uploads uploads_;
  detail::gpu::Aside aside_;
  detail::gpu::ArrivalCounters arrivals_;
  detail::gpu::Convolutions convolutions_;
  detail::cudnn::FusedAttention attention_;
};

static_assert(Backend<Cuda> && FinishesSums<Cuda> && DownloadsLater<Cuda> && RunsWorkAside<Cuda> &&
              SortsSegments<Cuda> && ScansAndSelects<Cuda> && detail::TriesFusedAttention<Cuda>);

namespace detail::gpu {
struct StreamAccess {
  static const std::shared_ptr<Stream>& of(const Cuda& backend) { return backend.stream_; }
};
}  // namespace detail::gpu

}  // namespace encoding
