#include "segment/model.hpp"

#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "encoding/io/hub.hpp"
#include "encoding/io/recognize.hpp"
#include "encoding/models/foreign_names.hpp"
#include "encoding/models/zoo.hpp"
#include "encoding/train/pretrained.hpp"
#include "encoding/train/segmenter_card_file.hpp"
#include "segment/commands.hpp"
#include "segment/network.hpp"

namespace segment {
namespace {

using detail::require;
using detail::text;

RecognizeOptions given_names(const ModelOptions& options) {
  const SegmenterSpec zoo =
      options.zoo.empty() ? SegmenterSpec{"", ""} : zoo_entry(options.zoo).spec;
  return {options.model.value_or(zoo.model), options.backbone.value_or(zoo.backbone)};
}

SegmenterSpec with_flags(SegmenterSpec spec, const ModelOptions& options) {
  spec.output_stride = options.output_stride.value_or(spec.output_stride);
  spec.aux = options.aux.value_or(spec.aux);
  spec.se_loss = options.se_loss.value_or(spec.se_loss);
  spec.lateral = options.lateral.value_or(spec.lateral);
  spec.rectify = options.rectify.value_or(spec.rectify);
  spec.rectify_avg = options.rectify_avg.value_or(spec.rectify_avg);
  spec.align_corners = options.align_corners.value_or(spec.align_corners);
  validate(spec);
  return spec;
}

/// Where PyTorch-Encoding keeps the zoo entry's weights.
std::string zoo_file(const ModelOptions& options) {
  require(!options.zoo.empty(), "--weights is required");
  const ZooEntry entry = zoo_entry(options.zoo);
  require(!entry.hash.empty(), entry.name, " has no published weights; give --weights");
  std::string file = text(detail::environment({"HOME"}, "."), "/.encoding/models/", entry.name, '-',
                          entry.hash, ".pth");
  require(std::filesystem::exists(file), "the weights of ", entry.name, " are not at ", file,
          "; get them from PyTorch-Encoding's model zoo, or give --weights");
  return file;
}

std::set<std::string> with_model_flags(std::set<std::string> given, const ModelOptions& options) {
  const bool zoo = !options.zoo.empty();
  if (zoo || options.backbone) given.insert("--backbone");
  if (zoo || options.output_stride) given.insert("--output-stride");
  if (zoo || options.align_corners) given.insert("--align-corners");
  if (zoo || options.rectify || options.rectify_avg) given.insert("--rectify");
  return given;
}

Assumption assumed_class_names() { return {"numbers for the class names"}; }

/// The card of weights that another program wrote. Their tensors get this library's names.
SegmenterCard infer_card(WeightsSource& source, const ModelOptions& options,
                         std::vector<Assumption>& assumed, const Process& process) {
  const std::optional<HubConfig> hub = read_hub_config(source.file);
  const RecognizedSegmenter found = detail::naming_file(
      source.file, [&] { return recognize_segmenter(source, given_names(options)); });
  process.say(text("the weights are of ", found.spec.model, " on ", found.spec.backbone, ", with ",
                   found.spec.classes, " classes"));
  assumed.insert(assumed.begin(), found.assumed.begin(), found.assumed.end());
  const Index channels = found.spec.in_channels;
  SegmenterCard card{found.spec, Normalization::imagenet(channels)};
  card.number_classes();
  if (!found.mean.empty()) card.normalization = {found.mean, found.deviation};
  if (const auto configured = hub ? detail::normalization_of(*hub, channels) : std::nullopt) {
    card.normalization = *configured;
    std::erase(assumed, detail::assumed_normalization());
  }
  if (!found.class_names.empty()) std::erase(assumed, assumed_class_names());
  if (!found.class_names.empty()) card.class_names = found.class_names;
  if (!found.colors.empty()) card.colors = found.colors;
  if (!options.zoo.empty()) {
    std::erase(assumed, detail::assumed_normalization());
    const ZooEntry entry = zoo_entry(options.zoo);
    card.base_size = entry.base_size;
    card.crop = {entry.crop_size, entry.crop_size};
  }
  return card;
}

/// `assumed` is what the command itself must guess if another program wrote the weights.
SegmenterCard card_of(WeightsSource& source, const ModelOptions& options,
                      std::vector<Assumption> assumed, const std::set<std::string>& given,
                      const Process& process) {
  std::optional<SegmenterCard> card = segmenter_card_in(source.file, source.metadata);
  if (!card) {
    card = infer_card(source, options, assumed, process);
    say_assumed(source.file, assumed, with_model_flags(given, options), process);
  }
  to_own_segmenter_names(source.state);
  detail::apply_given_names(given_names(options), card->spec);
  card->spec = with_flags(card->spec, options);
  return *card;
}

}  // namespace

SegmenterSpec new_spec(const ModelOptions& options, const std::string& dataset,
                       const std::string& backbone) {
  SegmenterSpec spec = default_segmenter_spec(options.model.value_or("encnet"));
  if (!backbone.empty() && !options.backbone) spec.backbone = backbone;
  spec.lateral = spec.model == "encnet" && detail::lateral_by_default(dataset) &&
                 options.output_stride.value_or(8) == 8;
  if (!options.zoo.empty()) spec = zoo_entry(options.zoo).spec;
  detail::apply_given_names(given_names(options), spec);
  return with_flags(spec, options);
}

SegmenterCard new_card(const TrainOptions& options, const Process& process) {
  PretrainedBackbone backbone;
  if (!options.pretrained.empty()) backbone = describe_backbone(options.pretrained, process);
  SegmenterCard card{new_spec(options.model, options.data.dataset, backbone.name),
                     backbone.normalization.value_or(Normalization::imagenet(backbone.channels))};
  card.spec.in_channels = backbone.channels;
  return card;
}

SegmenterCard recognize(WeightsSource& source, const ModelOptions& options,
                        const Process& process) {
  return card_of(source, options, {}, {}, process);
}

Model read_model(const std::string& name, const ModelOptions& options, const Process& process,
                 const std::set<std::string>& given) {
  Model model{read_source(name.empty() ? zoo_file(options) : name, process)};
  std::vector<Assumption> assumed{assumed_class_names()};
  const auto is_given = [&](const char* flag) { return given.contains(flag); };
  if (std::ranges::none_of(std::array{"--native-size", "--base-size", "--tile"}, is_given)) {
    assumed.push_back({"the scale: pictures at their native size"});
  }
  model.card = card_of(model, options, std::move(assumed), given, process);
  return model;
}

Work export_model(const ExportOptions& options, const Process& process) {
  auto model = std::make_shared<Model>(read_model(options.weights, options.model, process));
  const ExportFile file(options.out, *model, options);
  return [&options, model, file](const Rank& rank) {
    const auto network = rank.make_network<Network>(model->card.spec, options.seed);
    load_exactly(*network, *model, rank);
    release(*model, rank);
    if (!rank.leads) return;
    if (file.is_onnx()) {
      file.write(network->traceable(), model->card.spec.in_channels, to_metadata(model->card));
      return;
    }
    StateDict state = fetch_all(network->save(network->parameters()));
    to_original_segmenter_names(state, model->card.spec);
    file.write(std::move(state), to_metadata(model->card));
  };
}

}  // namespace segment
