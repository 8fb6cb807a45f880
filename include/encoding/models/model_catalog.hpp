#pragma once

#include <algorithm>
#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "encoding/models/family.hpp"
#include "encoding/models/recognition/library_names.hpp"

namespace encoding {

namespace detail {

inline void require_stochastic_depth(const BackboneInfo& family, const std::string& backbone,
                                     float rate) {
  require(rate == 0 || family.has_stochastic_depth, "the backbone ", backbone,
          " does not take `stochastic_depth`; drop that, or use an EfficientNet, a ConvNeXt or "
          "DINOv2");
}

}  // namespace detail

/// The backbones and models that a program has, by name. It needs no back end, and makes nothing:
/// `ModelRegistry` does. Names are looked up in any case, and an unknown one is an InputError.
class ModelCatalog {
 public:
  /// A model, with whether it runs on a registered backbone.
  struct Model : ModelInfo {
    bool takes_backbone = true;
  };

  /// Throws InputError if one of its names is taken.
  void add(BackboneInfo family) {
    for (const std::string& name : family.names) require_new_name(name, backbone_names());
    backbones_.push_back(std::move(family));
  }
  /// Adds a model. Throws InputError if its name is taken.
  void add(ModelInfo info, bool takes_backbone = true) {
    require_new_name(info.name, model_names());
    info.defaults.model = info.name;
    if (!takes_backbone) info.defaults.backbone.clear();
    models_.push_back({std::move(info), takes_backbone});
  }

  /// The families of backbones, in the order in which they were added.
  [[nodiscard]] const std::vector<BackboneInfo>& backbones() const { return backbones_; }
  /// The models, in the order in which they were added. The first is the default one.
  [[nodiscard]] const std::vector<Model>& models() const { return models_; }

  [[nodiscard]] std::vector<std::string> backbone_names() const {
    std::vector<std::string> names;
    for (const BackboneInfo& family : backbones_)
      names.insert(names.end(), family.names.begin(), family.names.end());
    return names;
  }
  [[nodiscard]] std::vector<std::string> model_names() const {
    std::vector<std::string> names;
    for (const Model& model : models_) names.push_back(model.name);
    return names;
  }

  /// The family of the backbone of that name.
  [[nodiscard]] const BackboneInfo& backbone(std::string_view name) const {
    if (const BackboneInfo* const family = find_backbone(name)) return *family;
    detail::refuse("unknown backbone '", name, "'; `backbone` takes ", choices(backbone_names()));
  }
  /// The same, or null if there is none.
  [[nodiscard]] const BackboneInfo* find_backbone(std::string_view name) const {
    for (const BackboneInfo& family : backbones_) {
      if (std::ranges::count(family.names, detail::lower_case(name)) > 0) return &family;
    }
    return nullptr;
  }
  [[nodiscard]] const Model& model(std::string_view name) const {
    const auto found = std::ranges::find(models_, detail::lower_case(name), &Model::name);
    if (found != models_.end()) return *found;
    detail::refuse("unknown model '", name, "'; `model` takes ", choices(model_names()));
  }

  /// Refuses the weights in `file` if they record a model or a backbone that is not here. An empty
  /// name is not looked for.
  void require_registered(const std::filesystem::path& file, const std::string& model,
                          const std::string& backbone) const {
    const auto require_among = [&](const char* kind, const std::string& name,
                                   const std::vector<std::string>& names) {
      detail::require(name.empty() || std::ranges::count(names, detail::lower_case(name)) > 0,
                      file.string(), " needs the ", kind, " '", detail::printable(name),
                      "', which this program lacks; use the program that trained it, or register "
                      "that ",
                      kind, ". This one has ", choices(names));
    };
    require_among("model", model, model_names());
    require_among("backbone", backbone, backbone_names());
  }

  /// Changes those of a model's defaults that do not suit the spec's backbone. An output stride
  /// that it lacks becomes its next larger one, or else its largest. An unknown backbone changes
  /// nothing.
  void suit_to_backbone(SegmenterSpec& spec) const {
    const BackboneInfo* const family = find_backbone(spec.backbone);
    if (family == nullptr || family->output_strides.empty()) return;
    const std::set<Index> strides(family->output_strides.begin(), family->output_strides.end());
    const auto larger = strides.lower_bound(spec.output_stride);
    spec.output_stride = larger != strides.end() ? *larger : *strides.rbegin();
    if (family->cuts_patches) spec.align_corners = false;
  }

  /// Throws InputError unless the spec describes a network that can be made.
  void validate(const SegmenterSpec& spec) const {
    using detail::require;
    const Model& known = model(spec.model);
    const std::string& name = known.name;
    require(spec.classes > 0 && spec.in_channels > 0, "a network cannot have ", spec.classes,
            " classes and ", spec.in_channels, " input channels");
    require(
        !spec.se_loss || known.has_se_loss, "the model ", name,
        " has no Encoding layer to take an SE loss from; drop `se_loss`, or use `model = encnet`");
    require(!spec.lateral || known.has_lateral, "the model ", name,
            " has no lateral connections; only encnet and atten take `lateral`");
    const BackboneInfo* const family = find_backbone(spec.backbone);
    require(!spec.lateral || spec.output_stride == 8 ||
                (family != nullptr && family->has_maps_of_one_size),
            "lateral connections join maps of one size, which takes `output_stride = 8`, not ",
            spec.output_stride, "; or give `lateral = false`");
    std::vector<std::string> options;
    for (const auto& option : known.defaults.options) options.push_back(option.first);
    for (const auto& option : spec.options) {
      require(known.defaults.options.contains(option.first), "the model ", name, " has no option '",
              detail::printable(option.first), "'; `model_options` takes ", choices(options));
    }
    if (known.takes_backbone) {
      validate_backbone(spec, known);
    } else {
      require(spec.backbone.empty() && spec.output_stride == known.defaults.output_stride &&
                  !spec.rectify && !spec.rectify_avg,
              "the model ", name,
              " is a whole network; drop `backbone`, `output_stride` and `rectify`");
      require(spec.stochastic_depth == 0, "the model ", name,
              " is a whole network; drop `stochastic_depth`");
      require(!spec.aux || known.has_aux, "the model ", name, " has no auxiliary head; drop `aux`");
    }
    if (known.validate) known.validate(spec);
  }

  /// Renames another library's network, or a bare backbone, for `load_state_dict`. Names that are
  /// ours already, or unknown, stay.
  void to_own_names(StateDict& state) const {
    for (const BackboneInfo& family : backbones_) {
      if (family.to_own_names) family.to_own_names(state);
    }
    if (is_bare_backbone(state)) {
      for (NamedArray& array : state) array.name.insert(0, "backbone.");
    }
    if (detail::has_prefix(state, "backbone.")) detail::rename_from_libraries(state);
    for (const Model& known : models_) {
      if (known.to_own_names) known.to_own_names(state);
    }
  }

  /// The input channels of the backbone in tensors under our names; 3 if it is not found.
  [[nodiscard]] Index input_channels(const StateDict& state) const {
    for (const BackboneInfo& family : backbones_) {
      for (const std::string& layer : family.first_layers) {
        const Index channels =
            detail::side_of(state, detail::text(detail::backbone_prefix, layer, ".weight"), 1);
        if (channels > 0) return channels;
      }
    }
    return 3;
  }

  /// The first backbone that recognises these tensors, under our names.
  [[nodiscard]] std::optional<std::string> infer_backbone(const StateDict& state) const {
    for (const BackboneInfo& family : backbones_) {
      for (const std::string& name : family.names) {
        if (family.recognize && family.recognize(name, state)) return name;
      }
    }
    return std::nullopt;
  }

  /// The model whose signature these tensors have, with that signature; two nulls if there is none.
  [[nodiscard]] std::pair<const Model*, const HeadSignature*> find_head(
      const StateDict& state) const {
    for (const Model& known : models_) {
      for (const HeadSignature& head : known.signatures) {
        if (detail::has_prefix(state, head.prefix) &&
            detail::side_of(state, head.classifier + ".weight") > 0 &&
            (head.unless.empty() || !detail::has_prefix(state, head.unless))) {
          return {&known, &head};
        }
      }
    }
    return {};
  }

  /// The spec of tensors under our names, if their head is known. Its backbone is empty if that is
  /// not. What no tensor reveals, such as the output stride, is the model's default.
  [[nodiscard]] std::optional<SegmenterSpec> infer_spec(const StateDict& state) const {
    const auto [known, head] = find_head(state);
    if (known == nullptr) return std::nullopt;
    SegmenterSpec spec = known->defaults;
    if (known->takes_backbone) spec.backbone = infer_backbone(state).value_or("");
    suit_to_backbone(spec);
    spec.classes = detail::side_of(state, head->classifier + ".weight") / head->outputs_per_class;
    spec.in_channels = input_channels(state);
    spec.aux = detail::has_prefix(state, "auxlayer.");
    if (known->infer_options) known->infer_options(state, spec);
    return spec;
  }

 private:
  static std::string choices(const std::vector<std::string>& names) {
    return names.empty() ? "none" : detail::one_of_names(names);
  }

  static void require_new_name(const std::string& name, const std::vector<std::string>& taken) {
    detail::require(!name.empty() && name == detail::lower_case(name), "cannot register '", name,
                    "'; give a name in lower case");
    detail::require(std::ranges::count(taken, name) == 0, "cannot register '", name,
                    "' twice; give another name");
  }

  [[nodiscard]] bool is_bare_backbone(const StateDict& state) const {
    const auto has_layer = [&](const std::string& layer) {
      return detail::has_prefix(state, layer + '.');
    };
    return std::ranges::any_of(backbones_, [&](const BackboneInfo& family) {
      return std::ranges::any_of(family.first_layers, has_layer);
    });
  }

  void validate_backbone(const SegmenterSpec& spec, const Model& known) const {
    using detail::require;
    const BackboneInfo& family = backbone(spec.backbone);
    std::vector<std::string> strides;
    for (const Index stride : family.output_strides) strides.push_back(detail::text(stride));
    require(std::ranges::count(family.output_strides, spec.output_stride) > 0, "the backbone ",
            spec.backbone, " takes `output_stride` ", choices(strides), ", not ",
            spec.output_stride);
    require(!(spec.rectify || spec.rectify_avg) || family.has_resnet_options, "the backbone ",
            spec.backbone,
            " has no rectified convolutions; drop `rectify`, or use a ResNet or ResNeSt");
    detail::require_stochastic_depth(family, spec.backbone, spec.stochastic_depth);
    if (family.has_fine_features) return;
    require(!known.reads_fine_features, "the model ", known.name,
            " reads the fine feature maps, which the backbone ", spec.backbone,
            " lacks; choose another `model` or `backbone`");
    require(!spec.lateral, "the lateral connections of ", known.name,
            " read c2, which the backbone ", spec.backbone,
            " lacks; give `lateral = false`, or choose another `backbone`");
  }

  std::vector<BackboneInfo> backbones_;
  std::vector<Model> models_;
};

}  // namespace encoding
