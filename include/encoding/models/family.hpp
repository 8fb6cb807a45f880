#pragma once

// All that the library knows of a family of backbones or of a segmentation model, but for how to
// make it. Only the names are required: the rest serves validation and other libraries' weights.

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "encoding/models/recognition/tensor_names.hpp"
#include "encoding/models/spec.hpp"
#include "encoding/nn/concepts.hpp"

namespace encoding {

/// A family of backbones, such as the ResNets.
struct BackboneInfo {
  std::vector<std::string> names{};  ///< In lower case. Weights record them, so keep them.
  /// Whether naming one of them keeps the program's fixed defaults, and so turns its recipe off.
  bool has_fixed_defaults = false;
  std::vector<Index> output_strides{8, 16, 32};
  bool has_fine_features = true;      ///< Whether it gives c1 and c2.
  bool has_resnet_options = false;    ///< Rectified convolutions, DropBlock and a last gamma of 0.
  bool has_stochastic_depth = false;  ///< Whether it heeds `BackboneSpec::stochastic_depth`.
  /// Whether each pixel of its maps stands for a patch, and so lies at that patch's centre. Models
  /// then resize without aligning corners by default.
  bool cuts_patches = false;
  bool has_maps_of_one_size = false;  ///< At every output stride, as a vision transformer has.
  /// The names that its first convolution can have. They tell a file's input channels, and that a
  /// file holds this backbone alone.
  std::vector<std::string> first_layers{};
  /// Whether the tensors under `pretrained.` are those of the backbone of that name.
  std::function<bool(const std::string& name, const StateDict&)> recognize{};
  /// Gives another library's tensors our names. It is shown every file, and must leave others be.
  std::function<void(StateDict&)> to_own_names{};
  /// Gives a classifier the names with which the library that it comes from loads it. It is shown
  /// every classifier, with no prefix on the backbone and a last layer `fc`, and must leave others
  /// be.
  std::function<void(StateDict&)> to_original_classifier_names{};
  /// For each name that has some, its usual weights on the hub: `pretrained = "imagenet"`.
  std::map<std::string, std::string> imagenet_weights{};
};

/// How to tell a head by the names of its tensors.
struct HeadSignature {
  std::string prefix{};  ///< Some tensor's name begins with it.
  /// The layer that has one output for each class, such as `head.conv6`.
  std::string classifier{};
  std::string unless{};         ///< No tensor's name begins with it; empty for no such condition.
  Index outputs_per_class = 1;  ///< The classifier's, side by side, as before a pixel shuffle.
};

/// A segmentation model: a head for any backbone, or a whole network.
struct ModelInfo {
  std::string name{};  ///< In lower case. Weights record it, so keep it.
  /// Whether naming it keeps the program's fixed defaults, and so turns its recipe off.
  bool has_fixed_defaults = false;
  /// The finest map that it may read: 0 for the stem's, or 1 to 4 for c1 to c4. A cache of features
  /// leaves finer ones out.
  Index finest_map = 0;
  /// Its backbone, output stride, corner alignment and `options`, where the user gives none.
  SegmenterSpec defaults{};
  bool reads_fine_features = false;  ///< Whether it needs c1 and c2 of its backbone.
  bool has_aux = false;              ///< Whether a whole network heeds `SegmenterSpec::aux`.
  bool has_se_loss = false;          ///< Likewise `se_loss`.
  bool has_lateral = false;          ///< Likewise `lateral`.
  std::vector<HeadSignature> signatures{};
  /// Throws InputError for a spec that the fields above allow, but that it cannot be made from.
  std::function<void(const SegmenterSpec&)> validate{};
  /// Sets what the tensors of a file with one of its signatures tell of its options.
  std::function<void(const StateDict&, SegmenterSpec&)> infer_options{};
  /// As `BackboneInfo::to_own_names`.
  std::function<void(StateDict&)> to_own_names{};
  /// Gives its tensors the names with which the library that it comes from loads them.
  std::function<void(StateDict&, const SegmenterSpec&)> to_original_names{};
};

/// What a head is told of its backbone.
struct FeatureShapes {
  FeatureChannels channels{};
  FeatureStrides strides{};
  Index stem_channels = 0;  ///< Of `Features::stem`; 0 if the backbone has none.
};

}  // namespace encoding
