#pragma once

// Reading the weights that a command starts from, and telling the user what had to be assumed.

#include <algorithm>
#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "encoding/io/hub.hpp"
#include "encoding/io/text/unicode.hpp"
#include "encoding/io/weights/run_flags.hpp"
#include "encoding/train/checkpoint.hpp"
#include "encoding/train/pretrained.hpp"
#include "encoding/train/rank.hpp"
#include "encoding/train/transfer.hpp"

namespace encoding::detail {

/// A weights file or a checkpoint, which the ranks of a process share.
struct WeightsSource : Weights {
  std::filesystem::path file;
  StateDict optimizer;
  std::optional<RunState> run;
  RunFlags flags;  ///< of the run that wrote the checkpoint
};

inline std::filesystem::path fetch_with_progress(const std::string& name, const Process& process) {
  std::optional<Progress> progress;
  Index earlier = 0;
  Index size = 0;
  const auto show = [&](Index done, Index total) {
    constexpr Index megabyte = 1'000'000;
    if (!progress || done < earlier || total != size) {  // Each shard has a line of its own.
      process.say("downloading " + name);
      progress.emplace(ProgressOptions{.unit = "megabyte",
                                       .total = ceil_div(total, megabyte),
                                       .out = process.leads && total > 0 ? stderr : nullptr});
    }
    earlier = done;
    size = total;
    progress->update(done == total ? ceil_div(done, megabyte) : done / megabyte);
  };
  const auto notice = [&](const std::string& words) { process.say("notice: " + words); };
  return fetch_weights(name, {.progress = show, .notice = notice});
}

inline void say_which_weights(const std::filesystem::path& file, const Metadata& metadata,
                              const Process& process) {
  if (const auto taken = metadata.find(ema_taken_key); taken != metadata.end()) {
    process.say(text("notice: of ", file.string(), ", the moving average (EMA) in '", taken->second,
                     "' is taken, as its own library does"));
  }
  if (const auto unused = metadata.find(ema_unused_key); unused != metadata.end()) {
    process.say(text("notice: ", file.string(), " also holds an EMA, '", unused->second,
                     "', which is not taken; to use it, save it by itself"));
  }
}

/// `name` is a file, or a name on the hub. The tensors keep the names that they have there.
inline WeightsSource read_source(const std::string& name, const Process& process) {
  const std::filesystem::path file = fetch_with_progress(name, process);
  Checkpoint checkpoint = read_checkpoint(file);
  say_which_weights(file, checkpoint.weights.metadata, process);
  RunFlags flags = flags_in(file, checkpoint.weights.metadata);
  return {std::move(checkpoint.weights), file, std::move(checkpoint.optimizer), checkpoint.run,
          std::move(flags)};
}

/// One notice of all that had to be assumed, less what the options named in `settled` have given.
inline void say_assumed(const std::filesystem::path& file, const std::vector<Assumption>& assumed,
                        const std::set<std::string>& settled, const Process& process) {
  std::vector<std::string> open;
  for (const auto& [value, flag] : assumed) {
    std::string field = flag.empty() ? flag : flag.substr(2);
    std::ranges::replace(field, '-', '_');
    if (!settled.contains(field))
      open.push_back(field.empty() ? value : text(value, " (`", field, "`)"));
  }
  if (open.empty()) return;
  process.say(text("notice: assumed, as ", file.string(),
                   " does not say: ", listed(open, open.size(), "; ")));
}

/// Takes away the wrappers around a whole network that `score` knows, and says what was left out.
inline void unwrap_source(WeightsSource& source, const NetworkScore& score,
                          const Process& process) {
  naming_file(source.file, [&] {
    remove_wrappers(source, score);
    require_no_outer_layers(source.metadata);
  });
  std::vector<Assumption> assumed;
  add_assumed_of_wrappers(source.metadata, assumed);
  say_assumed(source.file, assumed, {}, process);
}

/// The weights of `TrainingOptions::pretrained`, with what they say of their backbone.
struct BackboneSource {
  WeightsSource weights;  ///< The names of the backbone's tensors begin with "pretrained.".
  PretrainedBackbone backbone{};
};

/// The hub's name for a backbone's own ImageNet weights. `backbone` is empty for a whole network.
inline std::string imagenet_weights_of(const std::string& backbone, const ModelCatalog& catalog) {
  require(!backbone.empty(),
          "`pretrained = imagenet` cannot tell this network's backbone; name the "
          "weights, as in `pretrained = timm/resnet18.a1_in1k`");
  const auto& known = catalog.backbone(backbone).imagenet_weights;
  const auto found = known.find(lower_case(backbone));
  require(found != known.end(), "no ImageNet weights are known for ", backbone,
          "; give `pretrained` a file, choose another `backbone`, or start from scratch with "
          "`pretrained = none`");
  return found->second;
}

/// `read_source`, with the ways out if a download fails.
inline WeightsSource read_pretrained_source(const std::string& name, const Process& process) {
  try {
    return read_source(name, process);
  } catch (const DownloadError& error) {
    const HubName hub = parse_hub_name(name.substr(name.find(':') + 1)).value();
    throw Error(text(error.what(), ". Without a network, fetch https://huggingface.co/", hub.model,
                     "/resolve/", hub.revision,
                     "/model.safetensors and config.json beside it, put both into a ",
                     "folder of their own, and pass `pretrained = FOLDER/model.safetensors`; or ",
                     "start from scratch with `pretrained = none`"));
  }
}

/// `name` holds a backbone alone, or any network that has one.
inline BackboneSource read_backbone(const std::string& name, const ModelCatalog& catalog,
                                    const Process& process) {
  BackboneSource source{read_pretrained_source(name, process)};
  WeightsSource& weights = source.weights;
  weights.optimizer = StateDict();
  source.backbone = recognize_backbone(weights.file, weights, catalog);
  if (!has_prefix(weights.state, backbone_prefix)) {  // A bare backbone of no known family.
    for (NamedArray& array : weights.state) array.name.insert(0, backbone_prefix);
  }
  std::vector<Assumption> assumed;
  if (!source.backbone.normalization) assumed.push_back(assumed_normalization());
  if (!source.backbone.hub && !weights.metadata.contains(format_key)) {
    add_assumed_padding(source.backbone.name, "", assumed);
  }
  add_assumed_of_wrappers(weights.metadata, assumed);
  say_assumed(weights.file, assumed, {}, process);
  return source;
}

/// Class names that weights record, in the Unicode form in which class lists are read.
inline std::vector<std::string> composed_names(std::vector<std::string> names) {
  for (std::string& name : names) name = composed(name);
  return names;
}

}  // namespace encoding::detail
