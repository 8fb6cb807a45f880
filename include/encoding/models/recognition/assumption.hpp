#pragma once

#include <string>
#include <vector>

#include "encoding/models/backbones/resnet_options.hpp"

namespace encoding {

/// Something that another program's weights do not record, and that had to be guessed.
struct Assumption {
  std::string value{};  ///< for people, such as "output stride 8"
  std::string flag{};   ///< with which the programs are told; empty if there is none

  friend bool operator==(const Assumption&, const Assumption&) = default;
};

namespace detail {

inline Assumption assumed_normalization() { return {"ImageNet's normalisation"}; }

/// The variants of PyTorch-Encoding's backbone that have the same tensors.
inline std::vector<Assumption> assumed_variant(const std::string& backbone, const char* name_flag) {
  std::vector<Assumption> assumed;
  if (resnet_named(backbone)) {
    assumed.push_back({"no rectified convolutions", "--rectify"});
  }
  if (backbone == "resnest50" || backbone == "resnest101") {
    assumed.push_back({text(backbone, " and not ", backbone, "_fast"), name_flag});
  }
  return assumed;
}

}  // namespace detail
}  // namespace encoding
