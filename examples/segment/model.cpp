#include "segment/model.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "encoding/comm/host_collectives.hpp"
#include "encoding/io/export_weights.hpp"
#include "encoding/io/hub.hpp"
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

/// The card of weights that another program wrote.
ModelCard infer_card(const Model& model, const ModelOptions& options) {
  require(options.model && options.backbone, model.file.string(),
          " does not say what network it is; give --model and --backbone");
  ModelCard card;
  card.spec.classes = 0;
  for (const NamedArray& array : model.state) {
    card.spec.aux = card.spec.aux || array.name.starts_with("auxlayer.");
    const std::string layer = array.name.substr(0, array.name.rfind('.'));
    if (array.name.starts_with("head.") && array.shape.size() == 4 &&
        find(model.state, layer + ".bias") != nullptr) {
      card.spec.classes = array.shape[0];
    }
  }
  require(card.spec.classes > 0, model.file.string(),
          " has no segmentation head; give a backbone's weights to train --pretrained");
  card.number_classes();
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
    detail::refuse(model.file.string(), " is not for --model ", spec.model, " --backbone ",
                   spec.backbone, "; ", error.what());
  }
}

}  // namespace

SegmenterSpec spec_of(const ModelOptions& options, SegmenterSpec spec) {
  spec.model = options.model.value_or(spec.model);
  spec.backbone = options.backbone.value_or(spec.backbone);
  spec.output_stride = options.output_stride.value_or(spec.output_stride);
  spec.aux = options.aux.value_or(spec.aux);
  spec.align_corners = options.align_corners.value_or(spec.align_corners);
  validate(spec);
  return spec;
}

Model read_model(const std::string& name, const ModelOptions& options, const Process& process) {
  require(!name.empty(), "--weights is required");
  Model model{.file = fetch(name, process)};
  Checkpoint checkpoint = read_checkpoint(model.file);
  const Metadata& metadata = checkpoint.weights.metadata;
  model.state = std::move(checkpoint.weights.state);
  model.optimizer = std::move(checkpoint.optimizer);
  model.run = checkpoint.run;
  model.flags = flags_in(model.file, metadata);
  const std::optional<ModelCard> card = model_card_in(model.file, metadata);
  model.card = card ? *card : infer_card(model, options);
  model.card.spec = spec_of(options, model.card.spec);
  return model;
}

Model read_backbone(const std::string& name, const SegmenterSpec& spec, const Process& process) {
  Model model{.file = fetch(name, process), .card = {spec}};
  model.state = read_checkpoint(model.file).weights.state;
  const auto is_backbone = [](const NamedArray& array) {
    return array.name.starts_with(detail::backbone_prefix);
  };
  if (std::ranges::none_of(model.state, is_backbone)) {
    for (NamedArray& array : model.state) array.name.insert(0, detail::backbone_prefix);
  }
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
    export_weights(options.out, fetch_all(network->save(network->parameters())),
                   to_metadata(model->card));
    rank.say("wrote " + options.out.string());
    if (options.json) print_json({{"file", options.out.string()}});
  };
}

}  // namespace segment
