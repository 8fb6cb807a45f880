#pragma once

// Networks described by names and numbers, as flags and weights files give them.

#include <concepts>
#include <map>
#include <string>
#include <string_view>

#include "encoding/core/rectify.hpp"
#include "encoding/core/words.hpp"
#include "encoding/ops/drop_block_options.hpp"

namespace encoding {

/// All that determines a segmentation network's structure. `default_segmenter_spec` gives a model's
/// own defaults.
struct SegmenterSpec {
  std::string model = "deeplab";
  std::string backbone = "resnet50";
  Index classes = 21;
  Index output_stride = 8;
  Index in_channels = 3;
  bool aux = false;
  bool align_corners = true;  ///< of every resize
  bool se_loss = false;       ///< encnet and atten: logits for the classes that an image holds
  bool lateral = false;       ///< encnet and atten: c2 and c3 join c4
  bool rectify = false;       ///< rectified convolutions in the backbone
  bool rectify_avg = false;   ///< those, in their average mode
  /// The rate at which training skips the backbone's residual blocks, where it can.
  float stochastic_depth = 0;

  bool fcn_global = false;  ///< fcn: the global context joins the features
  bool atten_global = true;
  bool atten_encoding = true;
  Index atten_heads = 8;
  Index atten_mixtures = 1;
  Index mmseg_width = 0;           ///< of the head; 0 for a quarter of c4's channels
  bool torchvision_names = false;  ///< fcn and deeplab: the names that an export gets

  /// Numbers that only some models have, such as a width. `ModelInfo::defaults` names them.
  std::map<std::string, double> options{};

  friend bool operator==(const SegmenterSpec&, const SegmenterSpec&) = default;
};

/// What a registered backbone is made from.
struct BackboneSpec {
  std::string name{};  ///< One of its family's names.
  Index output_stride = 32;
  Index in_channels = 3;
  // Only a family with `BackboneInfo::has_resnet_options` is given the next three.
  Rectify rectify = Rectify::none;
  bool zero_last_gamma = false;
  DropBlockOptions drop_block{};
  bool mmseg_stages = false;   ///< The head is one of mmsegmentation's; see `ResNetOptions`.
  float stochastic_depth = 0;  ///< Only for a family with `BackboneInfo::has_stochastic_depth`.
  /// A mean of c4 and a linear layer follow, so c4 should be what the family's own classifier
  /// reads.
  bool for_classifier = false;
};

namespace detail {

/// Such a model takes mmsegmentation's auxiliary head, and its way of dilating a ResNet.
inline bool is_mmseg(std::string_view model) { return lower_case(model).starts_with("mmseg_"); }

inline Rectify rectify_of(bool rectify, bool average) {
  return average ? Rectify::average : (rectify ? Rectify::sum : Rectify::none);
}

/// Whether PyTorch-Encoding gives EncNet lateral connections on the data set of that name.
inline bool lateral_by_default(std::string_view dataset) {
  const std::string name = lower_case(dataset);
  return name == "pascal_voc" || name == "pascal_aug" || name == "pcontext";
}

/// Calls `field(name, member)` for each member of a spec, to store or to read it.
template <class Spec, class Field>
  requires std::same_as<std::remove_const_t<Spec>, SegmenterSpec>
void for_each_field(Spec& spec, Field field) {
  field("model", spec.model);
  field("backbone", spec.backbone);
  field("classes", spec.classes);
  field("output_stride", spec.output_stride);
  field("in_channels", spec.in_channels);
  field("aux", spec.aux);
  field("align_corners", spec.align_corners);
  field("se_loss", spec.se_loss);
  field("lateral", spec.lateral);
  field("rectify", spec.rectify);
  field("rectify_avg", spec.rectify_avg);
  field("stochastic_depth", spec.stochastic_depth);
  field("fcn_global", spec.fcn_global);
  field("atten_global", spec.atten_global);
  field("atten_encoding", spec.atten_encoding);
  field("atten_heads", spec.atten_heads);
  field("atten_mixtures", spec.atten_mixtures);
  field("mmseg_width", spec.mmseg_width);
  field("torchvision_names", spec.torchvision_names);
  field("options", spec.options);
}

}  // namespace detail

}  // namespace encoding
