#include "segment/model.hpp"

#include <malloc.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "encoding/comm/host_collectives.hpp"
#include "encoding/io/export_weights.hpp"
#include "encoding/io/hub.hpp"
#include "encoding/io/recognize.hpp"
#include "encoding/models/foreign_names.hpp"
#include "encoding/models/zoo.hpp"
#include "encoding/train/model_card_file.hpp"
#include "encoding/train/progress.hpp"
#include "encoding/train/transfer.hpp"
#include "segment/commands.hpp"
#include "segment/output.hpp"

namespace segment {
namespace {

using detail::require;
using detail::text;

constexpr const char* flags_key = "encoding.flags";

std::filesystem::path fetch(const std::string& name, const Process& process) {
  std::optional<Progress> progress;
  const auto show = [&](Index done, Index total) {
    constexpr Index megabyte = 1'000'000;
    if (!progress) {
      process.say("downloading " + name);
      progress.emplace(ProgressOptions{.unit = "megabyte",
                                       .total = ceil_div(total, megabyte),
                                       .out = process.leads && total > 0 ? stderr : nullptr});
    }
    progress->update(done == total ? ceil_div(done, megabyte) : done / megabyte);
  };
  return fetch_weights(name, {.progress = show});
}

Flags flags_in(const std::filesystem::path& file, const Metadata& metadata) {
  const auto parse = [](const nlohmann::json& json) { return json.get<Flags>(); };
  return detail::read_entry(file, metadata, flags_key, parse).value_or(Flags());
}

GivenNames given_names(const ModelOptions& options) {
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

/// The card of weights that another program wrote. Their tensors get this library's names.
ModelCard infer_card(Weights& weights, const ModelOptions& options, const Process& process) {
  const RecognizedSegmenter found = recognize_segmenter(weights, given_names(options));
  process.say(text("the weights are of ", found.spec.model, " on ", found.spec.backbone, ", with ",
                   found.spec.classes, " classes"));
  if (!found.corners_known && !options.align_corners) {
    process.say(
        "notice: the weights do not say how they resize; if they were trained with "
        "align_corners=True, as on 769x769 crops, add --align-corners");
  }
  ModelCard card{found.spec, Normalization::imagenet(found.spec.in_channels)};
  card.number_classes();
  if (!found.mean.empty()) card.normalization = {found.mean, found.deviation};
  if (!found.class_names.empty()) card.class_names = found.class_names;
  if (!found.colors.empty()) card.colors = found.colors;
  if (!options.zoo.empty()) {
    const ZooEntry entry = zoo_entry(options.zoo);
    card.base_size = entry.base_size;
    card.crop = {entry.crop_size, entry.crop_size};
  }
  return card;
}

/// `required` begins the names that must match.
Transfer load(Network& network, const Parameters& parameters, const Model& model, const Rank& rank,
              std::string_view required) {
  double sum = 0;
  for (const NamedArray& array : model.state) {
    if (rank.ranks > 1) sum = std::accumulate(array.values.begin(), array.values.end(), sum);
  }
  rank.agree("their weights", text("the sum ", std::setprecision(17), sum));
  try {
    Transfer transfer = match_weights(parameters, model.state, required);
    network.load(transfer.loaded, model.state);
    Parameters fresh = network.parameters();
    std::erase_if(fresh, [&](const NamedParameter& entry) {
      return std::ranges::count(transfer.loaded, entry.name, &NamedParameter::name) > 0;
    });
    network.reset(fresh);
    return transfer;
  } catch (const InputError& error) {
    const SegmenterSpec& spec = model.card.spec;
    const std::string found = infer_backbone(model.state).value_or(spec.backbone);
    const bool differs = found != spec.backbone;
    detail::refuse(model.file.string(), " is not for --model ", spec.model, " --backbone ",
                   spec.backbone, differs ? ", but has the tensors of --backbone " + found : "",
                   "; ", error.what());
  }
}

}  // namespace

SegmenterSpec new_spec(const ModelOptions& options, const std::string& dataset) {
  SegmenterSpec spec = default_spec(options.model.value_or("encnet"));
  spec.lateral = spec.model == "encnet" && lateral_by_default(dataset) &&
                 options.output_stride.value_or(8) == 8;
  if (!options.zoo.empty()) spec = zoo_entry(options.zoo).spec;
  detail::apply_given_names(given_names(options), spec);
  return with_flags(spec, options);
}

Model read_model(const std::string& name, const ModelOptions& options, const Process& process) {
  Model model{.file = fetch(name.empty() ? zoo_file(options) : name, process)};
  Checkpoint checkpoint = read_checkpoint(model.file);
  Weights& weights = checkpoint.weights;
  model.flags = flags_in(model.file, weights.metadata);
  const std::optional<ModelCard> card = model_card_in(model.file, weights.metadata);
  try {
    model.card = card ? *card : infer_card(weights, options, process);
    to_own_names(weights.state);
  } catch (const InputError& error) {
    detail::refuse(model.file.string(), ": ", error.what());
  }
  detail::apply_given_names(given_names(options), model.card.spec);
  model.card.spec = with_flags(model.card.spec, options);
  model.state = std::move(weights.state);
  model.optimizer = std::move(checkpoint.optimizer);
  model.run = checkpoint.run;
  return model;
}

Model read_backbone(const std::string& name, const SegmenterSpec& spec, const Process& process) {
  Model model{.file = fetch(name, process), .card = {spec}};
  model.state = read_checkpoint(model.file).weights.state;
  to_own_names(model.state);
  if (adapt_input_channels(model.state, spec.in_channels)) {
    process.say(text("notice: the first convolution is adapted to --channels ", spec.in_channels));
  }
  return model;
}

Flags recorded_flags(const std::filesystem::path& checkpoint) {
  return flags_in(checkpoint, detail::peek_metadata(checkpoint));
}

Metadata metadata_of(const ModelCard& card, const Flags& flags) {
  Metadata metadata = to_metadata(card);
  if (!flags.empty()) metadata[flags_key] = detail::json_text(flags);
  return metadata;
}

void load_exactly(Network& network, const Model& model, const Rank& rank) {
  load(network, network.parameters(), model, rank, "");
}

void load_what_fits(Network& network, const Model& model, const Rank& rank) {
  const Transfer done = load(network, network.parameters(), model, rank, detail::backbone_prefix);
  rank.say(text("loaded ", done.loaded.size(), " tensors from ", model.file.string()));
  if (!done.fresh.empty()) rank.say("  left fresh: " + detail::some_of(done.fresh));
  if (!done.skipped.empty()) rank.say("  skipped: " + detail::some_of(done.skipped));
}

void load_backbone(Network& network, const Model& model, const Rank& rank) {
  Parameters backbone = network.parameters();
  std::erase_if(backbone, [](const NamedParameter& entry) {
    return !entry.name.starts_with(detail::backbone_prefix);
  });
  const Transfer done = load(network, backbone, model, rank, detail::backbone_prefix);
  rank.say(
      text("loaded the backbone's ", done.loaded.size(), " tensors from ", model.file.string()));
}

void release(Model& model, const Rank& rank) {
  barrier(rank.host);
  if (rank.leads || rank.has_own_process) {
    model.state = StateDict();
    model.optimizer = StateDict();
#ifdef __GLIBC__
    ::malloc_trim(0);  // Tensors do not come from this heap, so its free pages would only idle.
#endif
  }
}

Work export_model(const ExportOptions& options, const Process& process) {
  auto model = std::make_shared<Model>(read_model(options.model.weights, options.model, process));
  std::error_code absent;
  require(!equivalent(model->file, options.out, absent), "--out is the file that is read, ",
          options.out.string(), "; give another");
  return [&options, model](const Rank& rank) {
    const std::unique_ptr<Network> network = rank.make_network(model->card.spec, options.seed);
    load_exactly(*network, *model, rank);
    release(*model, rank);
    if (!rank.leads) return;
    StateDict state = fetch_all(network->save(network->parameters()));
    to_original_names(state, model->card.spec);
    export_weights(options.out, std::move(state), to_metadata(model->card));
    rank.say("wrote " + options.out.string());
    if (options.json) print_json({{"file", options.out.string()}});
  };
}

}  // namespace segment
