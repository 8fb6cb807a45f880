#pragma once

// What the cuDNN stand-in's descriptors hold.

#include <cudnn.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <map>
#include <optional>
#include <vector>

namespace emulator {

/// Thrown inside the stand-in, and returned by its entry points.
struct Refusal {
  cudnnStatus_t status;
  const char* reason;
};

inline void demand(bool condition, const char* reason,
                   cudnnStatus_t status = CUDNN_STATUS_BAD_PARAM) {
  if (!condition) throw Refusal{status, reason};
}

/// As in cuDNN, it only points to its parts, and their owner must keep them alive.
struct Descriptor {
  using Name = cudnnBackendAttributeName_t;
  struct Attribute {
    cudnnBackendAttributeType_t type;
    std::vector<std::byte> bytes;
  };

  cudnnBackendDescriptorType_t kind;
  std::map<Name, Attribute> attributes{};
  bool finalized = false;
  const Descriptor* graph = nullptr;  // of an engine's configuration, or a plan
  std::size_t engine = 0;

  template <class T>
  [[nodiscard]] std::vector<T> all(Name name, cudnnBackendAttributeType_t type) const {
    const auto found = attributes.find(name);
    demand(found != attributes.end() && found->second.type == type,
           "an attribute is missing, or has the wrong type");
    std::vector<T> values(found->second.bytes.size() / sizeof(T));  // NOLINT: T may be a pointer
    std::memcpy(static_cast<void*>(values.data()), found->second.bytes.data(),
                found->second.bytes.size());
    return values;
  }
  template <std::size_t Count>
  [[nodiscard]] std::array<std::int64_t, Count> sizes(Name name) const {
    const auto values = all<std::int64_t>(name, CUDNN_TYPE_INT64);
    demand(values.size() == Count, "an attribute has the wrong length");
    std::array<std::int64_t, Count> fixed{};
    std::memcpy(fixed.data(), values.data(), sizeof(fixed));
    return fixed;
  }
  [[nodiscard]] std::vector<const Descriptor*> parts(Name name) const {
    return all<const Descriptor*>(name, CUDNN_TYPE_BACKEND_DESCRIPTOR);
  }
  [[nodiscard]] const Descriptor& part(Name name) const { return *parts(name).at(0); }
};

}  // namespace emulator
