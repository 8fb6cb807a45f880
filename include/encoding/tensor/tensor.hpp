#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "encoding/core/element.hpp"
#include "encoding/core/error.hpp"
#include "encoding/core/shape.hpp"
#include "encoding/core/view.hpp"
#include "encoding/tensor/allocator.hpp"
#include "encoding/tensor/storage.hpp"

namespace encoding {

namespace detail {
struct TensorAccess;
}

/// Rows of channels in a back end's memory. Copies and slices share the elements, as pointers do.
/// A tensor belongs to one rank's thread.
class Tensor {
 public:
  /// An empty tensor, which converts to false.
  Tensor() = default;
  ENCODING_COPIES_OUT_OF_LINE(Tensor);

  /// Dense and not initialised.
  ENCODING_OUT_OF_LINE Tensor(std::shared_ptr<CachingAllocator> allocator, Shape shape,
                              ElementType type = ElementType::float32)
      : shape_(shape), stride_(shape.channels), type_(type) {
    check(shape);
    storage_ = std::make_shared<detail::Storage>(std::move(allocator), bytes());
  }

  explicit operator bool() const { return storage_ != nullptr; }
  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] ElementType type() const { return type_; }
  /// Elements from one row to the next.
  [[nodiscard]] Index stride() const { return stride_; }
  [[nodiscard]] bool is_dense() const { return stride_ == shape_.channels; }
  [[nodiscard]] std::size_t bytes() const {
    return static_cast<std::size_t>(shape_.count()) * size_of(type_);
  }

  /// The first element in the back end's memory; null for no tensor.
  template <class T = float>
  [[nodiscard]] const T* data() const {
    return storage_ ? reinterpret_cast<const T*>(storage_->data() + offset_) : nullptr;
  }
  /// Ask for it anew for each write: that is how cached, derived weights learn of a change.
  template <class T = float>
  [[nodiscard]] T* mutable_data() const {
    return storage_ ? reinterpret_cast<T*>(storage_->mutable_data() + offset_) : nullptr;
  }
  [[nodiscard]] Source source() const { return {data<void>(), stride_, type_}; }
  [[nodiscard]] Sink sink() const { return {mutable_data<void>(), stride_, type_}; }

  /// `count` channels from `first`, of every row.
  [[nodiscard]] Tensor channels(Index first, Index count) const {
    detail::require(first >= 0 && count >= 0 && first + count <= shape_.channels, "channels ",
                    first, " to ", first + count, " are outside a tensor of shape ", shape_);
    return view(first, shape_.with_channels(count), stride_);
  }
  /// The elements of a dense tensor from `first` on, seen as a dense tensor of another shape.
  [[nodiscard]] ENCODING_OUT_OF_LINE Tensor part(Index first, Shape shape) const {
    check(shape);
    detail::require(is_dense() && first >= 0 && first + shape.count() <= shape_.count(), "a part ",
                    shape, " at element ", first, " does not lie in a dense tensor of shape ",
                    shape_);
    return view(first, shape, shape.channels);
  }
  [[nodiscard]] Tensor reshaped(Shape shape) const {
    detail::require(shape.count() == shape_.count(), "cannot reshape ", shape_, " to ", shape);
    return part(0, shape);
  }

 private:
  friend struct detail::TensorAccess;

  /// Refuses a shape with a negative side, or whose count of bytes overflows.
  static void check(const Shape& shape) {
    double count = 1;
    for (const Index side : {shape.batch, shape.height, shape.width, shape.channels}) {
      count *= static_cast<double>(side);
      detail::require(side >= 0 && count < 0x1p60, "a tensor cannot have the shape ", shape);
    }
  }

  [[nodiscard]] Tensor view(Index first, Shape shape, Index stride) const {
    Tensor result = *this;
    if (shape.count() > 0) result.offset_ += static_cast<std::size_t>(first) * size_of(type_);
    result.shape_ = shape;
    result.stride_ = stride;
    return result;
  }

  std::shared_ptr<detail::Storage> storage_;
  std::size_t offset_ = 0;
  Shape shape_{0, 0, 0, 0};
  Index stride_ = 0;
  ElementType type_ = ElementType::float32;
};

namespace detail {

/// A sink that adds to the tensor.
inline Sink adding_to(const Tensor& tensor) {
  Sink sink = tensor.sink();
  sink.accumulate = true;
  return sink;
}

/// For what a kernel reads as a plain array of floats, one for each channel.
inline void require_fp32_vector(const char* operation, const char* what, const Tensor& tensor,
                                Index length) {
  require(tensor.shape() == Shape{.channels = length}, operation, ": the ", what, ' ',
          tensor.shape(), " must be a vector of ", length);
  require(tensor.type() == ElementType::float32, operation, ": the ", what, " must be fp32");
}

/// For code that treats all tensors of one storage together.
struct TensorAccess {
  static const std::shared_ptr<Storage>& storage(const Tensor& tensor) { return tensor.storage_; }
  /// The position of the first element in the storage.
  static Index offset(const Tensor& tensor) {
    return static_cast<Index>(tensor.offset_ / size_of(tensor.type_));
  }
  static void check(const Shape& shape) { Tensor::check(shape); }
  /// A view of another library's memory, which `owner` keeps alive.
  static Tensor foreign(std::byte* data, Shape shape, Index stride, ElementType type,
                        std::shared_ptr<void> owner) {
    const Index span = shape.count() > 0 ? (shape.rows() - 1) * stride + shape.channels : 0;
    Tensor tensor;
    tensor.storage_ = std::make_shared<Storage>(
        data, static_cast<std::size_t>(span) * size_of(type), std::move(owner));
    tensor.shape_ = shape;
    tensor.stride_ = stride;
    tensor.type_ = type;
    return tensor;
  }
  /// The whole storage, as one row.
  static Tensor whole(Tensor tensor) {
    tensor.offset_ = 0;
    tensor.stride_ = static_cast<Index>(tensor.storage_->bytes() / size_of(tensor.type_));
    tensor.shape_ = {.channels = tensor.stride_};
    return tensor;
  }
};

}  // namespace detail
}  // namespace encoding
