#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "encoding/autograd/meter.hpp"
#include "encoding/autograd/narrow_weights.hpp"
#include "encoding/autograd/per_owner.hpp"
#include "encoding/core/backend.hpp"
#include "encoding/core/error.hpp"
#include "encoding/kernels/elementwise.hpp"
#include "encoding/tensor/tensor.hpp"

namespace encoding {

/// One rank's back end, and the making and moving of tensors on it. There is no global state: all
/// work goes through a context, which must outlive its tapes. A context serves one thread at a
/// time; threads with a context each may predict with one network at once.
///
///     Context<Cpu> context({.threads = 8});
template <Backend B>
class Context {
 public:
  Context() = default;
  explicit Context(const typename B::Options& options) : backend_(options) {}
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context() = default;

  [[nodiscard]] B& backend() { return backend_; }
  /// The element type of feature maps at the back end's precision.
  [[nodiscard]] ElementType activation_type() const {
    return encoding::activation_type(backend_.precision());
  }

  /// A dense tensor whose values are not initialised.
  [[nodiscard]] Tensor empty(Shape shape, ElementType type = ElementType::float32) {
    return {backend_.allocator(), shape, type};
  }
  [[nodiscard]] ENCODING_OUT_OF_LINE Tensor zeros(Shape shape,
                                                  ElementType type = ElementType::float32) {
    Tensor tensor = empty(shape, type);
    backend_.zero(tensor.mutable_data<void>(), tensor.bytes());
    return tensor;
  }

  /// Overwrites a dense fp32 tensor with host values in NHWC order.
  void upload(const Tensor& to, std::span<const float> values) {
    detail::require(to.is_dense() && to.type() == ElementType::float32 &&
                        std::ssize(values) == to.shape().count(),
                    "upload: ", values.size(), " values do not fill a dense fp32 tensor of shape ",
                    to.shape());
    backend_.upload(to.mutable_data(), values.data(), values.size_bytes());
  }
  /// A new tensor of host values in NHWC order.
  [[nodiscard]] Tensor upload(Shape shape, std::span<const float> values,
                              ElementType type = ElementType::float32) {
    const Tensor tensor = empty(shape);
    upload(tensor, values);
    return dense(tensor, type);
  }
  /// A network's input, in the element type of its feature maps.
  [[nodiscard]] Tensor upload_images(Shape shape, std::span<const float> values) {
    return upload(shape, values, activation_type());
  }

  /// Copies a tensor to the host, in NHWC order, once the back end has finished its queued work.
  [[nodiscard]] std::vector<float> download(const Tensor& tensor) {
    const Tensor floats = dense(tensor, ElementType::float32);
    std::vector<float> values(static_cast<std::size_t>(floats.shape().count()));
    backend_.download(values.data(), floats.data(), floats.bytes());
    return values;
  }
  /// Starts a download, and gives a function that returns the values. That waits only for the work
  /// queued before this call, so a GPU goes on with the next step while a loss is read.
  [[nodiscard]] std::function<std::vector<float>()> download_later(const Tensor& tensor) {
    if constexpr (DownloadsLater<B>) {
      const Tensor floats = dense(tensor, ElementType::float32);
      return [finish = backend_.start_download(floats.data(), floats.bytes()),
              count = static_cast<std::size_t>(floats.shape().count())] {
        std::vector<float> values(count);
        finish(values.data());
        return values;
      };
    } else {
      return [values = download(tensor)] { return values; };
    }
  }
  /// The values of an int32 tensor, such as predicted classes.
  [[nodiscard]] std::vector<std::int32_t> download_integers(const Tensor& tensor) {
    detail::require(tensor.type() == ElementType::int32 && tensor.is_dense(),
                    "download_integers wants a dense int32 tensor");
    std::vector<std::int32_t> values(static_cast<std::size_t>(tensor.shape().count()));
    backend_.download(values.data(), tensor.data<void>(), tensor.bytes());
    return values;
  }

  /// A dense copy of a tensor, in the given element type.
  [[nodiscard]] ENCODING_OUT_OF_LINE Tensor clone(const Tensor& tensor, ElementType type) {
    detail::require(tensor.type() != ElementType::int32 && type != ElementType::int32,
                    "int32 tensors do not convert; read them with download_integers");
    Tensor copy = empty(tensor.shape(), type);
    backend_.map(tensor.shape(), detail::Copy{tensor.source(), copy.sink()});
    return copy;
  }
  /// The tensor itself if it is dense and of that type, else a copy that is.
  [[nodiscard]] ENCODING_OUT_OF_LINE Tensor dense(const Tensor& tensor, ElementType type) {
    return tensor.is_dense() && tensor.type() == type ? tensor : clone(tensor, type);
  }
  [[nodiscard]] Tensor dense(const Tensor& tensor) { return dense(tensor, tensor.type()); }

  /// An operation states its arithmetic here, for `summary_of`. It counts towards the layer that
  /// owns the parameter at `weights`, or else towards the layer that is running.
  void count_flop(double flop, const float* weights = nullptr) {
    if (meter_ != nullptr) meter_->count(flop, weights);
  }
  // The meter counts layers and FLOP for `summary_of`. It is internal, and may change.
  [[nodiscard]] detail::Meter* meter() const { return meter_; }
  void set_meter(detail::Meter* meter) { meter_ = meter; }
  /// The key of what layers keep for this context. It may change as `detail` does.
  [[nodiscard]] detail::CacheOwner& cache_owner() { return cache_owner_; }
  /// The bf16 copies of parameters. They may change as `detail` does.
  [[nodiscard]] detail::NarrowWeights& narrow_weights() { return narrow_weights_; }

 private:
  B backend_;
  detail::CacheOwner cache_owner_;
  detail::NarrowWeights narrow_weights_;
  detail::Meter* meter_ = nullptr;
};

}  // namespace encoding
