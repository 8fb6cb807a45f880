#include "classify/model.hpp"

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "common/idle_flags.hpp"
#include "encoding/data/data_record_file.hpp"
#include "encoding/io/text_lines.hpp"
#include "encoding/train/recognize_classifier.hpp"

namespace classify {

using detail::require;

namespace {

/// The crops that PyTorch-Encoding takes from a data set.
Framing framing_for(const std::string& dataset) {
  if (dataset == "imagenet") return {.style = Framing::Style::eca, .filter = Filter::bicubic};
  if (dataset == "cifar10") return {Framing::Style::shift, 32, 32};
  return {};
}

RecognizedClassifier recognize(WeightsSource& source, const ModelOptions& options,
                               const std::string& dataset, const Process& process) {
  RecognizedClassifier found = recognize_classifier(
      source.file, source, {framing_for(dataset), options.crop, options.filter});
  const ClassifierSpec& spec = found.card.spec;
  if (!source.metadata.contains(detail::classifier_key)) {
    process.say(detail::text("the weights are of ", spec.deepten ? "deepten on " : "",
                             spec.backbone, ", with ", spec.classes, " classes"));
  }
  found.card.spec = with_flags(spec, options);
  return found;
}

std::set<std::string> with_model_flags(std::set<std::string> given, const ModelOptions& options) {
  if (options.backbone) given.insert("--model");
  if (options.rectify_avg) given.insert("--rectify");
  if (options.style) given.insert({"--base-size", "--interpolation"});
  return given;
}

}  // namespace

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

void notice_idle_model_flags(const ClassifierCard& card, const CommandOptions& command,
                             const Process& process) {
  if (card.framing.style != Framing::Style::eca) return;
  notice_idle(command, process, {"--base-size"}, "--pipeline eca scales by the crop size alone");
}

ClassifierCard card_to_train(WeightsSource& source, const TrainOptions& options,
                             const Process& process) {
  const std::string& dataset = options.data.dataset;
  const RecognizedClassifier found = recognize(source, options.model, dataset, process);
  std::set<std::string> settled = with_model_flags(options.given, options.model);
  settled.insert({"--crop-size", "--base-size", "--interpolation"});  // The run has its own.
  say_assumed(source.file, found.assumed, settled, process);
  ClassifierCard card = found.card;
  const bool resumes = !options.resume.empty() && !options.fine_tune;
  if (dataset != "folder" && !resumes) card.framing = framing_for(dataset);
  return card;
}

ClassifierCard new_card(const TrainOptions& options, const Process& process) {
  PretrainedBackbone backbone;
  if (!options.pretrained.empty()) backbone = describe_backbone(options.pretrained, process);
  const ModelOptions& model = options.model;
  ClassifierCard card{
      with_flags({.backbone = backbone.name, .in_channels = backbone.channels}, model),
      backbone.normalization.value_or(Normalization::imagenet(backbone.channels)),
      framing_for(options.data.dataset)};
  if (backbone.hub && options.data.dataset == "folder") {
    card.framing = detail::framing_of(*backbone.hub, {card.framing, model.crop, model.filter});
  }
  return card;
}

std::shared_ptr<Model> read_model(const CommandOptions& command, const ModelOptions& options,
                                  const std::string& dataset, const Assumption& unnamed,
                                  const Process& process) {
  require(!command.weights.empty(), "--weights is required");
  auto model = std::make_shared<Model>(Model{read_source(command.weights, process)});
  auto [card, assumed] = recognize(*model, options, dataset, process);
  ModelOptions wanted = options;
  if (options.base && !options.style && card.framing.style == Framing::Style::eca) {
    wanted.style = Framing::Style::resize;  // The ECA crop would pass --base-size over.
  }
  const Framing& framing = card.framing = with_flags(card.framing, wanted);

  // The flags may have changed what is assumed: --crop-size moves the base size.
  for (auto& [value, flag] : assumed) {
    if (flag == "--crop-size") value = detail::text("a central crop of ", framing.crop);
    if (flag == "--base-size") {
      value = framing.style == Framing::Style::eca
                  ? "the scale of --pipeline eca"
                  : detail::text("the short side scaled to ", framing.base);
    }
    if (flag == "--interpolation") {
      value = framing.filter == Filter::bicubic ? "bicubic resizing" : "bilinear resizing";
    }
  }
  if (card.class_names.empty()) assumed.push_back(unnamed);
  say_assumed(model->file, assumed, with_model_flags(command.given, options), process);
  notice_idle_model_flags(card, command, process);
  notice_idle(command, process, {"--seed"}, "nothing in this command is random");
  model->card = std::move(card);
  return model;
}

ImageOptions reading_for(const Model& model, ImageOptions given) {
  const Index channels = model.card.spec.in_channels;
  require(given.channels == 0 || given.channels == channels, model.file.string(), " takes ",
          channels, " channels, but --channels is ", given.channels);
  if (channels != 3) given.channels = channels;
  return data_record_in(model.file, model.metadata).value_or(DataRecord()).applied_to(given);
}

std::unique_ptr<Network> load_network(Model& model, const Rank& rank) {
  auto network = rank.make_network<Network>(Design{model.card.spec}, 1);
  load_exactly(*network, model, rank);
  release(model, rank);
  return network;
}

Work export_model(const ExportOptions& options, const Process& process) {
  const auto model = read_model(options, options.model, "", {"no class names"}, process);
  const ExportFile file(options.out, *model, options);
  return [model, file](const Rank& rank) {
    const auto network = load_network(*model, rank);
    if (!rank.leads) return;
    if (file.is_onnx()) {
      file.write(network->traceable(), model->card.spec.in_channels, to_metadata(model->card));
      return;
    }
    StateDict state = fetch_all(network->save(network->parameters()));
    to_original_classifier_names(state);
    file.write(std::move(state), to_metadata(model->card));
  };
}

}  // namespace classify
