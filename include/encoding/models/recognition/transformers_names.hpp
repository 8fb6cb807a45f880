#pragma once

#include <array>
#include <string>

#include "encoding/models/recognition/tensor_names.hpp"

namespace encoding::detail {

/// Gives a ResNet of Hugging Face's transformers the names of torchvision's, which has the same
/// layers. Other networks stay as they are.
inline void rename_transformers_resnet(StateDict& state) {
  if (has_prefix(state, "resnet.embedder.")) {
    rename_prefixes(state, std::array{Renaming{"resnet.", ""}, Renaming{"classifier.1.", "fc."}});
  }
  if (!has_prefix(state, "embedder.embedder.")) return;
  const auto rename_unit = [&](const std::string& unit, const std::string& convolution,
                               const std::string& norm) {
    rename_prefixes(state, std::array{Renaming{unit + "convolution.", convolution},
                                      Renaming{unit + "normalization.", norm}});
  };
  rename_unit("embedder.embedder.", "conv1.", "bn1.");
  for (int stage = 0; stage < 4; ++stage) {
    for (int block = 0;; ++block) {
      const std::string theirs = text("encoder.stages.", stage, ".layers.", block, '.');
      if (!has_prefix(state, theirs)) break;
      const std::string ours = text("layer", stage + 1, '.', block, '.');
      rename_unit(theirs + "shortcut.", ours + "downsample.0.", ours + "downsample.1.");
      for (int unit = 1; unit <= 3; ++unit) {
        rename_unit(text(theirs, "layer.", unit - 1, '.'), text(ours, "conv", unit, '.'),
                    text(ours, "bn", unit, '.'));
      }
    }
  }
}

}  // namespace encoding::detail
