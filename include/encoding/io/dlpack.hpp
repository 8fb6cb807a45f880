#pragma once

// Views of other libraries' tensors, and theirs of ours. docs/models.md gives the rules.

// libtorch brings its own copy of the header.
#ifndef DLPACK_DLPACK_H_
#include <dlpack/dlpack.h>
#endif

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "encoding/autograd/context.hpp"

namespace encoding {

/// The order of a DLPack tensor's dimensions. In memory the channels come last in both: `nchw` is
/// what PyTorch calls channels-last.
enum class DlpackAxes : std::uint8_t { nchw, nhwc };

namespace detail {

using DlpackSides = std::array<std::int64_t, 4>;

/// Where DLPack's dimensions have the batch, the height, the width and the channels.
constexpr std::array<std::size_t, 4> dlpack_places(DlpackAxes axes) {
  if (axes == DlpackAxes::nchw) return {0, 2, 3, 1};
  return {0, 1, 2, 3};
}

constexpr DLDataType dlpack_type(ElementType type) {
  if (type == ElementType::bfloat16) return {kDLBfloat, 16, 1};
  if (type == ElementType::int32) return {kDLInt, 32, 1};
  return {kDLFloat, 32, 1};
}

template <class B>
concept CudaLike = requires(B& backend) {
  { backend.device() } -> std::convertible_to<int>;
  backend.waiter()();
};

template <Backend B>
DLDevice dlpack_device([[maybe_unused]] B& backend) {
  if constexpr (CudaLike<B>) {
    return {kDLCUDA, backend.device()};
  } else {
    return {kDLCPU, 0};
  }
}

inline std::string dlpack_text(const DLDevice& device) {
  if (device.device_type == kDLCPU) return "the CPU";
  if (device.device_type == kDLCUDA) return text("GPU ", device.device_id);
  return text("a device of type ", static_cast<int>(device.device_type));
}
inline std::string dlpack_text(const DlpackSides& sides) {
  return text('[', sides[0], ", ", sides[1], ", ", sides[2], ", ", sides[3], ']');
}
inline std::string dlpack_text(const DLDataType& type) {
  constexpr std::array kinds{"int", "uint", "float", "handle", "bfloat", "complex", "bool"};
  return text(type.code < kinds.size() ? text(kinds[type.code], int{type.bits})
                                       : text("of type code ", int{type.code}),
              type.lanes == 1 ? "" : text(" in ", type.lanes, " lanes"));
}

inline void check_dlpack_device(const DLDevice& theirs, const DLDevice& ours) {
  const bool fits = ours.device_type == kDLCPU
                        ? theirs.device_type == kDLCPU || theirs.device_type == kDLCUDAHost
                        : theirs.device_type == kDLCUDA && theirs.device_id == ours.device_id;
  if (fits) return;
  refuse("from_dlpack: the tensor is on ", dlpack_text(theirs), " and the context on ",
         dlpack_text(ours), "; move the tensor there first");
}

inline ElementType element_type_of(const DLDataType& theirs) {
  for (const ElementType type : {ElementType::float32, ElementType::bfloat16, ElementType::int32}) {
    const DLDataType ours = dlpack_type(type);
    if (theirs.code == ours.code && theirs.bits == ours.bits && theirs.lanes == 1) return type;
  }
  refuse("from_dlpack: the elements are ", dlpack_text(theirs),
         "; convert them to float32, bfloat16 or int32 first");
}

/// The elements from one pixel to the next. The stride of a dimension of 1 means nothing.
inline Index dlpack_row_stride(const DLTensor& tensor, DlpackAxes axes, const Shape& shape) {
  if (shape.count() == 0) return shape.channels;
  const DlpackSides sides{tensor.shape[0], tensor.shape[1], tensor.shape[2], tensor.shape[3]};
  const std::int64_t* const given = tensor.strides;
  const DlpackSides strides = given != nullptr ? DlpackSides{given[0], given[1], given[2], given[3]}
                                               : DlpackSides{sides[1] * sides[2] * sides[3],
                                                             sides[2] * sides[3], sides[3], 1};
  const auto [n, h, w, c] = dlpack_places(axes);
  bool fits = sides[c] == 1 || strides[c] == 1;
  Index stride = shape.channels;
  Index rows = 1;
  for (const std::size_t axis : {w, h, n}) {
    if (sides[axis] == 1) continue;
    if (rows == 1) stride = strides[axis];
    fits = fits && stride >= shape.channels && stride <= (Index{1} << 60U) / shape.rows() &&
           strides[axis] == stride * rows;
    rows *= sides[axis];
  }
  if (fits) return stride;
  refuse("from_dlpack: the ", axes == DlpackAxes::nchw ? "NCHW" : "NHWC", " tensor ",
         dlpack_text(sides), " has the strides ", dlpack_text(strides),
         ", but a view needs evenly spaced pixels with adjacent channels; in PyTorch, call "
         "contiguous(",
         axes == DlpackAxes::nchw ? "memory_format=torch.channels_last" : "", ") first");
}

/// `owner` is held for as long as the result, or any view of it, lives.
inline Tensor view_of_dlpack(const DLTensor& tensor, DlpackAxes axes, const DLDevice& device,
                             std::shared_ptr<void> owner) {
  check_dlpack_device(tensor.device, device);
  const ElementType type = element_type_of(tensor.dtype);
  require(tensor.ndim == 4 && tensor.shape != nullptr, "from_dlpack: the tensor has ", tensor.ndim,
          " dimensions; give it 4, with a 1 for each of N, C, H and W that it lacks");
  const auto [n, h, w, c] = dlpack_places(axes);
  const Shape shape{tensor.shape[n], tensor.shape[h], tensor.shape[w], tensor.shape[c]};
  TensorAccess::check(shape);
  const Index stride = dlpack_row_stride(tensor, axes, shape);
  if (shape.count() == 0) return TensorAccess::foreign(nullptr, shape, stride, type, {});
  require(tensor.data != nullptr, "from_dlpack: the tensor ", shape, " has no data");
  std::byte* const data = static_cast<std::byte*>(tensor.data) + tensor.byte_offset;
  require(reinterpret_cast<std::uintptr_t>(data) % size_of(type) == 0,
          "from_dlpack: the data is not aligned to its elements of ", size_of(type),
          " bytes; copy the tensor first");
  return TensorAccess::foreign(data, shape, stride, type, std::move(owner));
}

/// Calls the producer's deleter in the end. A GPU first finishes the work that may use the memory.
template <Backend B, class Managed>
std::shared_ptr<void> own_dlpack([[maybe_unused]] B& backend, Managed* managed) {
  require(managed != nullptr, "from_dlpack: the tensor is null");
  const auto release = [](Managed* self) {
    if (self->deleter != nullptr) self->deleter(self);
  };
  if constexpr (CudaLike<B>) {
    return {managed, [release, wait = backend.waiter()](Managed* self) {
              try {
                wait();
              } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the next call reports it
              }
              release(self);
            }};
  } else {
    return {managed, release};
  }
}

/// What a consumer holds: DLPack's description, and our share of the memory.
template <class Managed>
struct DlpackExport {
  Managed managed{};
  Tensor tensor;
  DlpackSides sides{};
  DlpackSides strides{};
};

template <class Managed, Backend B>
Managed* export_dlpack(B& backend, const Tensor& tensor, DlpackAxes axes) {
  require(static_cast<bool>(tensor), "to_dlpack: there is no tensor");
  backend.synchronize();
  auto held = std::make_unique<DlpackExport<Managed>>();
  held->tensor = tensor;
  const Shape shape = tensor.shape();
  const DlpackSides sides{shape.batch, shape.height, shape.width, shape.channels};
  const DlpackSides strides{shape.size().area() * tensor.stride(), shape.width * tensor.stride(),
                            tensor.stride(), 1};
  for (std::size_t i = 0; i < sides.size(); ++i) {
    held->sides[dlpack_places(axes)[i]] = sides[i];
    held->strides[dlpack_places(axes)[i]] = strides[i];
  }
  held->managed.dl_tensor = {.data = tensor.mutable_data<void>(),
                             .device = dlpack_device(backend),
                             .ndim = 4,
                             .dtype = dlpack_type(tensor.type()),
                             .shape = held->sides.data(),
                             .strides = held->strides.data(),
                             .byte_offset = 0};
  held->managed.manager_ctx = held.get();
  held->managed.deleter = [](Managed* self) {
    delete static_cast<DlpackExport<Managed>*>(self->manager_ctx);
  };
  return &held.release()->managed;
}

}  // namespace detail

/// A view of memory that stays the caller's, and must outlive the view and all work on it.
template <Backend B>
Tensor from_dlpack(Context<B>& context, const DLTensor& tensor, DlpackAxes axes) {
  return detail::view_of_dlpack(tensor, axes, detail::dlpack_device(context.backend()), {});
}

/// A view that owns `managed`. Its deleter runs once: after the last use, or when this throws.
///
///     Tensor images = from_dlpack(context, at::toDLPack(batch), DlpackAxes::nchw);
template <Backend B>
Tensor from_dlpack(Context<B>& context, DLManagedTensor* managed, DlpackAxes axes) {
  std::shared_ptr<void> owner = detail::own_dlpack(context.backend(), managed);
  return detail::view_of_dlpack(managed->dl_tensor, axes, detail::dlpack_device(context.backend()),
                                std::move(owner));
}

/// Shares a tensor, after waiting for the back end. The consumer calls the deleter; until then the
/// memory stays valid, even without the context.
template <Backend B>
[[nodiscard]] DLManagedTensor* to_dlpack(Context<B>& context, const Tensor& tensor,
                                         DlpackAxes axes) {
  return detail::export_dlpack<DLManagedTensor>(context.backend(), tensor, axes);
}

#ifdef DLPACK_MAJOR_VERSION

/// The same for the struct of DLPack 1.x. A `Tensor` is writable, so a read-only one is refused.
template <Backend B>
Tensor from_dlpack(Context<B>& context, DLManagedTensorVersioned* managed, DlpackAxes axes) {
  std::shared_ptr<void> owner = detail::own_dlpack(context.backend(), managed);
  detail::require(managed->version.major == DLPACK_MAJOR_VERSION,
                  "from_dlpack: the tensor is of DLPack ", managed->version.major,
                  ".x, and this program was built with ", DLPACK_MAJOR_VERSION, ".x");
  detail::require((managed->flags & DLPACK_FLAG_BITMASK_READ_ONLY) == 0,
                  "from_dlpack: the tensor is read-only; to use it only as an input, keep it and "
                  "pass its dl_tensor");
  return detail::view_of_dlpack(managed->dl_tensor, axes, detail::dlpack_device(context.backend()),
                                std::move(owner));
}

/// As `to_dlpack`, with the struct of DLPack 1.x.
template <Backend B>
[[nodiscard]] DLManagedTensorVersioned* to_dlpack_versioned(Context<B>& context,
                                                            const Tensor& tensor, DlpackAxes axes) {
  auto* const managed =
      detail::export_dlpack<DLManagedTensorVersioned>(context.backend(), tensor, axes);
  managed->version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
  return managed;
}

#endif

}  // namespace encoding
