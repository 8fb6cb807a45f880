#pragma once

// A thin wrapper over the C calls of cuDNN's backend API.

#include <cudnn.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

#include "encoding/core/error.hpp"

namespace encoding::detail::cudnn {

/// A call of cuDNN did not succeed.
class Failure : public Error {
 public:
  using Error::Error;
};

inline void check(cudnnStatus_t status, std::string_view doing) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  std::array<char, 512> reason{};
  cudnnGetLastErrorString(reason.data(), reason.size());
  throw Failure(text("cuDNN failed while ", doing, ": ", cudnnGetErrorString(status),
                     reason[0] != 0 ? ": " : "", reason.data()));
}

template <class T>
constexpr cudnnBackendAttributeType_t attribute_type() {
  using std::is_same_v;
  if constexpr (is_same_v<T, std::int64_t>)
    return CUDNN_TYPE_INT64;
  else if constexpr (is_same_v<T, float>)
    return CUDNN_TYPE_FLOAT;
  else if constexpr (is_same_v<T, bool>)
    return CUDNN_TYPE_BOOLEAN;
  else if constexpr (is_same_v<T, char>)
    return CUDNN_TYPE_CHAR;
  else if constexpr (is_same_v<T, const void*>)
    return CUDNN_TYPE_VOID_PTR;
  else if constexpr (is_same_v<T, cudnnHandle_t>)
    return CUDNN_TYPE_HANDLE;
  else if constexpr (is_same_v<T, cudnnDataType_t>)
    return CUDNN_TYPE_DATA_TYPE;
  else if constexpr (is_same_v<T, cudnnConvolutionMode_t>)
    return CUDNN_TYPE_CONVOLUTION_MODE;
  else if constexpr (is_same_v<T, cudnnPointwiseMode_t>)
    return CUDNN_TYPE_POINTWISE_MODE;
  else if constexpr (is_same_v<T, cudnnBackendHeurMode_t>)
    return CUDNN_TYPE_HEUR_MODE;
  else if constexpr (is_same_v<T, cudnnBackendNumericalNote_t>)
    return CUDNN_TYPE_NUMERICAL_NOTE;
  else {
    static_assert(is_same_v<T, cudnnBackendBehaviorNote_t>, "not a type of cuDNN's attributes");
    return CUDNN_TYPE_BEHAVIOR_NOTE;
  }
}

/// Copies share one descriptor. It keeps alive those that it refers to, which cuDNN does not do.
class Descriptor {
 public:
  using Name = cudnnBackendAttributeName_t;

  explicit Descriptor(cudnnBackendDescriptorType_t kind) : node_(std::make_shared<Node>()) {
    check(cudnnBackendCreateDescriptor(kind, &node_->raw), "creating a descriptor");
  }
  [[nodiscard]] cudnnBackendDescriptor_t get() const { return node_->raw; }

  template <class T>
  Descriptor& set_all(Name name, std::span<const T> values) {
    if constexpr (std::is_same_v<T, Descriptor>) {
      const std::vector<cudnnBackendDescriptor_t> raw = raw_of(values);
      for (const Descriptor& part : values) node_->parts.push_back(part.node_);
      return set_raw(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, raw.size(), raw.data());
    } else {
      return set_raw(name, attribute_type<T>(), values.size(), values.data());
    }
  }
  template <class T>
  Descriptor& set(Name name, const T& value) {
    return set_all(name, std::span<const T>(&value, 1));
  }
  Descriptor& set_sizes(Name name, std::initializer_list<std::int64_t> values) {
    return set_all(name, std::span<const std::int64_t>(values));
  }

  [[nodiscard]] cudnnStatus_t try_to_finalize() const { return cudnnBackendFinalize(get()); }
  Descriptor finalized(std::string_view doing) {
    check(try_to_finalize(), doing);
    return *this;
  }

  /// Up to `most` values of a finalised descriptor.
  template <class T>
  [[nodiscard]] std::vector<T> read(Name name, std::size_t most = 1) const {
    std::vector<T> values(most);
    values.resize(read_raw(name, attribute_type<T>(), most, values.data()));
    return values;
  }
  [[nodiscard]] std::size_t count_parts(Name name) const {
    return read_raw(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 0, nullptr);
  }
  /// cuDNN fills descriptors that the caller has made, and they may refer to this one.
  [[nodiscard]] std::vector<Descriptor> read_parts(Name name, cudnnBackendDescriptorType_t kind,
                                                   std::size_t most) const {
    std::vector<Descriptor> parts;
    if (most == 0) return parts;
    for (std::size_t i = 0; i < most; ++i) parts.emplace_back(kind).node_->parts.push_back(node_);
    std::vector<cudnnBackendDescriptor_t> raw = raw_of(parts);
    const std::size_t filled = read_raw(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, most, raw.data());
    while (parts.size() > filled) parts.pop_back();
    return parts;
  }

 private:
  struct Node {
    Node() = default;
    Node(const Node&) = delete;
    Node& operator=(const Node&) = delete;
    ~Node() {
      if (raw != nullptr) cudnnBackendDestroyDescriptor(raw);
    }

    cudnnBackendDescriptor_t raw = nullptr;
    std::vector<std::shared_ptr<Node>> parts;
  };

  static std::vector<cudnnBackendDescriptor_t> raw_of(std::span<const Descriptor> descriptors) {
    std::vector<cudnnBackendDescriptor_t> raw;
    for (const Descriptor& descriptor : descriptors) raw.push_back(descriptor.get());
    return raw;
  }
  Descriptor& set_raw(Name name, cudnnBackendAttributeType_t type, std::size_t count,
                      const void* values) {
    const cudnnStatus_t status =
        cudnnBackendSetAttribute(get(), name, type, static_cast<std::int64_t>(count), values);
    if (status != CUDNN_STATUS_SUCCESS) check(status, text("setting attribute ", int{name}));
    return *this;
  }
  std::size_t read_raw(Name name, cudnnBackendAttributeType_t type, std::size_t most,
                       void* values) const {
    std::int64_t count = 0;
    const cudnnStatus_t status = cudnnBackendGetAttribute(
        get(), name, type, static_cast<std::int64_t>(most), &count, values);
    if (status != CUDNN_STATUS_SUCCESS) check(status, text("reading attribute ", int{name}));
    return static_cast<std::size_t>(count);
  }

  std::shared_ptr<Node> node_;
};

}  // namespace encoding::detail::cudnn
