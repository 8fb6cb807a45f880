#pragma once

// PyTorch-Encoding's model zoo: the options of its segmentation entries.

#include <string>
#include <string_view>
#include <vector>

#include "encoding/models/catalog.hpp"

namespace encoding {

/// A published network, with the data set and the sizes that it was trained on.
struct ZooEntry {
  std::string name{};
  SegmenterSpec spec{};
  std::string dataset{};
  Index base_size = 520;
  Index crop_size = 480;
  /// The published weights are NAME-HASH.pth, and their SHA-1 begins so. Empty if there are none.
  std::string hash{};
};

/// All segmentation entries of PyTorch-Encoding's model zoo.
inline std::vector<ZooEntry> zoo_entries() {
  std::vector<ZooEntry> entries;
  const auto add = [&](const std::string& model, const std::string& backbone,
                       const std::string& data, const char* hash) -> ZooEntry& {
    const bool encnet = model == "encnet";
    const SegmenterSpec spec{.model = model,
                             .backbone = backbone,
                             .classes = data == "ade" ? 150 : (data == "pcontext" ? 59 : 21),
                             .aux = true,
                             .se_loss = encnet,
                             .lateral = encnet && detail::lateral_by_default(data)};
    entries.push_back({.name = detail::text(model, '_', backbone, '_', data),
                       .spec = spec,
                       .dataset = data == "ade" ? "ade20k" : data,
                       .hash = hash});
    return entries.back();
  };
  add("fcn", "resnet50s", "ade", "662e979d");
  add("fcn", "resnet50s", "pcontext", "").spec.aux = false;
  add("fcn", "resnest50", "ade", "4aba491a");
  add("fcn", "resnest50", "pcontext", "77a2161d");
  add("psp", "resnet50s", "ade", "");
  add("encnet", "resnet50s", "ade", "07ac287c");
  add("encnet", "resnet50s", "pcontext", "4de91d59");
  ZooEntry& large = add("encnet", "resnet101s", "ade", "3f54fa3b");
  large.base_size = 640;
  large.crop_size = 576;
  add("encnet", "resnet101s", "pcontext", "9f27ea13");
  add("encnet", "resnet101s", "coco", "");
  add("deeplab", "resnest50", "ade", "2225f09d");
  add("deeplab", "resnest101", "ade", "06ca799c");
  add("deeplab", "resnest200", "ade", "7b9e7d3e");
  add("deeplab", "resnest269", "ade", "0074dd10");
  add("deeplab", "resnest50", "pcontext", "08dccbc4");
  add("deeplab", "resnest101", "pcontext", "faf58418");
  add("deeplab", "resnest200", "pcontext", "fe76a265");
  add("deeplab", "resnest269", "pcontext", "b661fd26");
  return entries;
}

/// The entry of that name, in any case. Throws InputError if there is none.
inline ZooEntry zoo_entry(std::string_view name) {
  std::vector<std::string> names;
  for (const ZooEntry& entry : zoo_entries()) {
    if (entry.name == detail::lower_case(name)) return entry;
    names.push_back(entry.name);
  }
  detail::refuse("the model zoo has no '", name, "'; `zoo` takes ", detail::one_of_names(names));
}

}  // namespace encoding
