#pragma once

// The library's own backbones and heads, by name.

#include <string>
#include <string_view>
#include <vector>

#include "encoding/models/backbones/convnext.hpp"
#include "encoding/models/backbones/dinov2.hpp"
#include "encoding/models/backbones/efficientnet.hpp"
#include "encoding/models/backbones/resnet.hpp"
#include "encoding/models/backbones/wide_resnet.hpp"
#include "encoding/models/backbones/xception.hpp"
#include "encoding/models/heads/atten.hpp"
#include "encoding/models/heads/deeplab.hpp"
#include "encoding/models/heads/encnet.hpp"
#include "encoding/models/heads/fcn.hpp"
#include "encoding/models/heads/fpn.hpp"
#include "encoding/models/heads/light.hpp"
#include "encoding/models/heads/mmseg_aspp.hpp"
#include "encoding/models/heads/mmseg_fcn.hpp"
#include "encoding/models/heads/mmseg_psp.hpp"
#include "encoding/models/heads/psp.hpp"
#include "encoding/models/heads/unet.hpp"
#include "encoding/models/registry.hpp"

namespace encoding {

namespace detail {

/// Each family has `info()` and `make<Norm>(...)`, the two arguments of `add_backbone` or
/// `add_head`. They are types so that a catalog can be had without compiling any network.
template <class... Families>
struct FamilyList {
  static void add_to(ModelCatalog& catalog) { (catalog.add(Families::info()), ...); }
  template <Norm N, Backend B>
  static void add_as_backbones(ModelRegistry<B>& models) {
    (models.add_backbone(Families::info(), &Families::template make<N>), ...);
  }
  template <Norm N, Backend B>
  static void add_as_heads(ModelRegistry<B>& models) {
    (models.template add_head<N>(Families::info(), &Families::template make<N>), ...);
  }
};

// A new backbone or head joins one of these two lists.
using BuiltInBackbones = FamilyList<ResNetFamily, WideResNetFamily, XceptionFamily,
                                    EfficientNetFamily, ConvNextFamily, Dinov2Family>;
using BuiltInHeads =
    FamilyList<EncNetFamily, FcnFamily, PspFamily, DeepLabFamily, AttenFamily, FpnFamily<false>,
               FpnFamily<true>, MmsegFcnFamily, MmsegPspFamily, MmsegAsppFamily<false>,
               MmsegAsppFamily<true>, UNetFamily, LightFamily>;

}  // namespace detail

/// The names, defaults and tensor names of the library's own backbones and heads.
inline const ModelCatalog& built_in_catalog() {
  static const ModelCatalog catalog = [] {
    ModelCatalog all;
    detail::BuiltInBackbones::add_to(all);
    detail::BuiltInHeads::add_to(all);
    return all;
  }();
  return catalog;
}

/// A registry of the library's backbones, with the norm N, and of no head.
template <Backend B, Norm N = SyncBatchNorm>
ModelRegistry<B> built_in_backbones() {
  ModelRegistry<B> models;
  detail::BuiltInBackbones::add_as_backbones<N>(models);
  return models;
}

/// A registry of the library's backbones and heads, with the norm N, to which you can add your own.
template <Backend B, Norm N = SyncBatchNorm>
ModelRegistry<B> built_in_models() {
  ModelRegistry<B> models = built_in_backbones<B, N>();
  detail::BuiltInHeads::add_as_heads<N>(models);
  return models;
}

/// The built-in models: what `SegmenterSpec::model` takes.
inline std::vector<std::string> segmenter_names() { return built_in_catalog().model_names(); }

/// The built-in backbones: what `SegmenterSpec::backbone` and `ClassifierSpec::backbone` take.
inline std::vector<std::string> backbone_names() { return built_in_catalog().backbone_names(); }

/// A built-in model with the backbone, output stride and corner alignment that its authors give it.
inline SegmenterSpec default_segmenter_spec(std::string_view model) {
  return built_in_catalog().model(model).defaults;
}

/// The same on another built-in backbone, at an output stride that this one has.
inline SegmenterSpec default_segmenter_spec(std::string_view model, std::string_view backbone) {
  static_cast<void>(built_in_catalog().backbone(backbone));  // Refuses an unknown name.
  SegmenterSpec spec = default_segmenter_spec(model);
  spec.backbone = detail::lower_case(backbone);
  built_in_catalog().suit_to_backbone(spec);
  return spec;
}

/// Throws InputError unless the spec describes a built-in network.
inline void validate(const SegmenterSpec& spec) { built_in_catalog().validate(spec); }

/// The built-in network that a spec describes, not yet initialised. Throws InputError if there is
/// none.
template <Backend B, Norm N = SyncBatchNorm>
AnySegmenter<B> make_segmenter(const SegmenterSpec& spec) {
  return built_in_models<B, N>().make_segmenter(spec);
}

}  // namespace encoding
