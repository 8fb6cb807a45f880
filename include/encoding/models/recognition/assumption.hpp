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

/// Only a config tells timm's EfficientNets from its ports of TensorFlow's.
inline void add_assumed_padding(const std::string& backbone, const char* name_flag,
                                std::vector<Assumption>& assumed) {
  if (backbone.starts_with("efficientnet_")) {
    assumed.push_back({text(backbone, " and not tf_", backbone), name_flag});
  }
}

/// The variants of a backbone that have the same tensors.
inline std::vector<Assumption> assumed_variant(const std::string& backbone, const char* name_flag) {
  std::vector<Assumption> assumed;
  if (resnet_named(backbone)) {
    assumed.push_back({"no rectified convolutions", "--rectify"});
  }
  if (backbone == "resnest50" || backbone == "resnest101") {
    assumed.push_back({text(backbone, " and not ", backbone, "_fast"), name_flag});
  }
  add_assumed_padding(backbone, name_flag, assumed);
  return assumed;
}

}  // namespace detail
}  // namespace encoding
