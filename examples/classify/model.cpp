#include "classify/model.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "encoding/io/text_lines.hpp"

namespace classify {

using detail::require;

ClassifierSpec with_flags(ClassifierSpec spec, const ModelOptions& options) {
  const ClassifierSpec before = spec;
  const std::string model = detail::lower_case(options.model.value_or(""));
  const std::string backbone = detail::lower_case(options.backbone.value_or(""));
  if (model == "deepten" || model == "deepten_resnet50_minc") {
    spec.deepten = true;
    if (spec.backbone.empty()) spec.backbone = "resnet50s";
  } else if (!model.empty()) {
    require(std::ranges::count(backbone_names(), model) > 0, "unknown model '", *options.model,
            "'; --model takes deepten, ", detail::one_of_names(backbone_names()));
    require(backbone.empty() || backbone == model, "--model ", model,
            " is its own backbone; drop --backbone, or give --model deepten");
    spec.deepten = false;
    spec.backbone = model;
  }
  // PyTorch-Encoding's DeepTen calls resnet50s "resnet50".
  const bool is_alias = before.deepten && before.backbone == backbone + 's';
  if (!backbone.empty() && !is_alias) spec.backbone = backbone;
  if (spec.backbone.empty()) spec.backbone = ClassifierSpec{}.backbone;
  spec.rectify = options.rectify.value_or(spec.rectify);
  spec.rectify_avg = options.rectify_avg.value_or(spec.rectify_avg);
  validate(spec);
  return spec;
}

Framing with_flags(Framing framing, const ModelOptions& options) {
  const Framing before = framing;
  framing.style = options.style.value_or(framing.style);
  framing.crop = options.crop.value_or(framing.crop);
  if (framing.style != before.style) {
    framing.filter = framing.style == Framing::Style::eca ? Filter::bicubic : Filter::bilinear;
  }
  if (framing.style != before.style || framing.crop != before.crop) {
    framing.base = framing.style == Framing::Style::shift ? framing.crop : framing.crop * 8 / 7;
  }
  framing.base = options.base.value_or(framing.base);
  framing.filter = options.filter.value_or(framing.filter);
  validate(framing);
  return framing;
}

Framing framing_for(const std::string& dataset) {
  if (dataset == "imagenet") return {.style = Framing::Style::eca, .filter = Filter::bicubic};
  if (dataset == "cifar10") return {Framing::Style::shift, 32, 32};
  return {};
}

ClassifierCard recognize(WeightsSource& source, const ModelOptions& options,
                         const std::string& dataset, const Process& process) {
  std::optional<ClassifierCard> card = classifier_card_in(source.file, source.metadata);
  to_own_classifier_names(source.state);
  if (!card) {
    const std::optional<ClassifierSpec> spec = infer_classifier_spec(source.state);
    require(spec.has_value(), source.file.string(),
            " holds no image classifier; train --pretrained can take a backbone from it");
    require(!spec->backbone.empty(), source.file.string(), ": its backbone is not one of ",
            detail::one_of_names(backbone_names()));
    process.say(detail::text("the weights are of ", spec->deepten ? "deepten on " : "",
                             spec->backbone, ", with ", spec->classes, " classes"));
    card = {*spec, Normalization::imagenet(spec->in_channels), framing_for(dataset)};
  }
  card->spec = with_flags(card->spec, options);
  return *card;
}

std::shared_ptr<Model> read_model(const std::string& name, const ModelOptions& options,
                                  const std::string& dataset, const Process& process) {
  require(!name.empty(), "--weights is required");
  auto model = std::make_shared<Model>(Model{read_source(name, process)});
  ClassifierCard& card = model->card = recognize(*model, options, dataset, process);
  ModelOptions wanted = options;
  if (options.base && !options.style && card.framing.style == Framing::Style::eca) {
    wanted.style = Framing::Style::resize;  // The ECA crop would pass --base-size over.
  }
  card.framing = with_flags(card.framing, wanted);
  return model;
}

ImageOptions reading_for(const Model& model, ImageOptions given) {
  const Index channels = model.card.spec.in_channels;
  require(given.channels == 0 || given.channels == channels, model.file.string(), " takes ",
          channels, " channels, but --channels is ", given.channels);
  if (channels != 3) given.channels = channels;
  return given;
}

std::unique_ptr<Network> load_network(Model& model, const Rank& rank) {
  auto network = rank.make_network<Network>(Design{model.card.spec}, 1);
  load_exactly(*network, model, rank);
  release(model, rank);
  return network;
}

Work export_model(const ExportOptions& options, const Process& process) {
  const auto model = read_model(options.weights, options.model, "", process);
  check_export_path(*model, options.out);
  return [&options, model](const Rank& rank) {
    const auto network = load_network(*model, rank);
    if (!rank.leads) return;
    if (options.out.extension() == ".onnx") {
      write_export(options.out, network->traceable(), model->card.spec.in_channels,
                   to_metadata(model->card), options.json);
      return;
    }
    StateDict state = fetch_all(network->save(network->parameters()));
    to_original_classifier_names(state);
    write_export(options.out, std::move(state), to_metadata(model->card), options.json);
  };
}

}  // namespace classify
