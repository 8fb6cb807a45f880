#pragma once

// What mmsegmentation's heads are made of, with its names and its initialisation.

#include <string>

#include "encoding/models/family.hpp"
#include "encoding/models/heads/classifier.hpp"
#include "encoding/models/recognition/library_names.hpp"

namespace encoding::detail {

/// A quarter of the input's channels, unless a width is given.
inline Index mmseg_width(Index given, Index in) { return given > 0 ? given : in / 4; }

/// A unit named `name`.conv and `name`.bn.
template <Norm N>
ConvUnit<N> mmseg_unit(const std::string& name, Conv2dOptions options) {
  options.init = Init::fan_out(options.out * options.kernel * options.kernel);
  return conv_unit<N>(options).named({name + ".conv", name + ".bn", ""});
}

using MmsegClassifier = Sequential<Dropout2d, Conv2d>;

inline MmsegClassifier mmseg_classifier(Index in, Index classes) {
  Conv2d conv({.in = in, .out = classes, .bias = true});
  conv.visit(Visitor([](const std::string& name, Parameter& parameter) {
    parameter.set_init(name == "bias" ? Init::constant(0) : Init::normal(0.01F));
  }));
  return MmsegClassifier{Dropout2d{0.1F}, conv}.named({"", "conv_seg"});
}

/// What mmsegmentation's heads share. One is told from the others by a `prefix` of its tensors.
inline ModelInfo mmseg_info(const char* name, const char* prefix, const char* unless = "") {
  return {.name = name,
          .has_fixed_defaults = true,
          .finest_map = 1,
          .defaults = {.backbone = "resnet50_v1c", .align_corners = false},
          .signatures = {{prefix, "head.conv_seg", unless}},
          .infer_options =
              [](const StateDict& state, SegmenterSpec& spec) {
                spec.mmseg_width = side_of(state, "head.conv_seg.weight", 1);
              },
          .to_original_names =
              [](StateDict& state, const SegmenterSpec& /*spec*/) {
                // The first entries rename a deep stem, and would spoil a plain one's names.
                const std::span<const Renaming> all = mmseg_prefixes;
                rename_back(state, has_prefix(state, "pretrained.conv1.0.") ? all : all.last(3));
              }};
}

}  // namespace encoding::detail
