#include "common/weights.hpp"

#include <malloc.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "common/output.hpp"
#include "encoding/comm/host_collectives.hpp"
#include "encoding/data/data_record_file.hpp"
#include "encoding/io/export_onnx.hpp"
#include "encoding/io/export_weights.hpp"
#include "encoding/io/hub.hpp"
#include "encoding/io/outputs.hpp"
#include "encoding/models/infer_spec.hpp"
#include "encoding/train/checkpoint.hpp"
#include "encoding/train/pretrained.hpp"
#include "encoding/train/progress.hpp"
#include "encoding/train/run_flags.hpp"
#include "encoding/train/transfer.hpp"

namespace program {
namespace {

using detail::text;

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

/// `required` begins the names that must match.
WeightMatch load(Network& network, const Parameters& parameters, const WeightsSource& source,
                 const Rank& rank, std::string_view required) {
  double sum = 0;
  for (const NamedArray& array : source.state) {
    if (rank.ranks > 1) sum = std::accumulate(array.values.begin(), array.values.end(), sum);
  }
  rank.agree("their weights", text("the sum ", std::setprecision(17), sum));
  try {
    WeightMatch match = match_weights(parameters, source.state, required);
    network.load(match.loaded, source.state);
    Parameters fresh = network.parameters();
    std::erase_if(fresh, [&](const NamedParameter& entry) {
      return std::ranges::count(match.loaded, entry.name, &NamedParameter::name) > 0;
    });
    network.reset(fresh);
    return match;
  } catch (const InputError& error) {
    const Architecture& wanted = network.architecture();
    const std::string found = infer_backbone(source.state).value_or(wanted.backbone);
    detail::refuse(source.file.string(), " is not for ", wanted.flags,
                   found != wanted.backbone ? ", but has the tensors of --backbone " + found : "",
                   "; ", error.what());
  }
}

void say_which_weights(const std::filesystem::path& file, const Metadata& metadata,
                       const Process& process) {
  if (const auto taken = metadata.find(detail::ema_taken_key); taken != metadata.end()) {
    process.say(text("notice: of ", file.string(), ", the moving average (EMA) in '", taken->second,
                     "' is taken, as its own library does"));
  }
  if (const auto unused = metadata.find(detail::ema_unused_key); unused != metadata.end()) {
    process.say(text("notice: ", file.string(), " also holds an EMA, '", unused->second,
                     "', which is not taken; to use it, save it by itself"));
  }
}

}  // namespace

WeightsSource read_source(const std::string& name, const Process& process) {
  const std::filesystem::path file = fetch(name, process);
  Checkpoint checkpoint = read_checkpoint(file);
  say_which_weights(file, checkpoint.weights.metadata, process);
  Flags flags = detail::flags_in(file, checkpoint.weights.metadata);
  return {std::move(checkpoint.weights), file, std::move(checkpoint.optimizer), checkpoint.run,
          std::move(flags)};
}

WeightsSource read_backbone(const std::string& name, Index channels, const Process& process) {
  WeightsSource source = read_source(name, process);
  source.optimizer = StateDict();
  recognize_backbone(source.file, source);
  if (adapt_input_channels(source.state, channels)) {
    process.say(text("notice: the first convolution is adapted to --channels ", channels));
  }
  return source;
}

PretrainedBackbone describe_backbone(const std::string& name, const Process& process) {
  const std::filesystem::path file = fetch(name, process);
  Weights weights = read_checkpoint(file).weights;
  PretrainedBackbone backbone = recognize_backbone(file, weights);
  if (!backbone.normalization) say_assumed(file, {detail::assumed_normalization()}, {}, process);
  return backbone;
}

void say_assumed(const std::filesystem::path& file, const std::vector<Assumption>& assumed,
                 const std::set<std::string>& settled, const Process& process) {
  std::vector<std::string> open;
  for (const auto& [value, flag] : assumed) {
    if (!settled.contains(flag))
      open.push_back(flag.empty() ? value : text(value, " (", flag, ')'));
  }
  if (open.empty()) return;
  process.say(text("notice: assumed, as ", file.string(),
                   " does not say: ", detail::listed(open, open.size(), "; ")));
}

void load_exactly(Network& network, const WeightsSource& source, const Rank& rank) {
  load(network, network.parameters(), source, rank, "");
}

void load_what_fits(Network& network, const WeightsSource& source, const Rank& rank) {
  const std::string& prefix = network.architecture().backbone_prefix;
  const WeightMatch done = load(network, network.parameters(), source, rank, prefix);
  rank.say(text("loaded ", done.loaded.size(), " tensors from ", source.file.string()));
  if (!done.fresh.empty()) rank.say("  left fresh: " + detail::listed(done.fresh, 6));
  if (!done.skipped.empty()) rank.say("  skipped: " + detail::listed(done.skipped, 6));
}

void load_backbone(Network& network, const WeightsSource& source, const Rank& rank) {
  const std::string& prefix = network.architecture().backbone_prefix;
  Parameters backbone = network.parameters();
  std::erase_if(backbone,
                [&](const NamedParameter& entry) { return !entry.name.starts_with(prefix); });
  const WeightMatch done = load(network, backbone, source, rank, prefix);
  rank.say(
      text("loaded the backbone's ", done.loaded.size(), " tensors from ", source.file.string()));
}

void release(WeightsSource& source, const Rank& rank) {
  rank_barrier(rank.host);
  if (rank.leads || rank.has_own_process) {
    source.state = StateDict();
    source.optimizer = StateDict();
#ifdef __GLIBC__
    ::malloc_trim(0);  // Tensors do not come from this heap, so its free pages would only idle.
#endif
  }
}

ExportFile::ExportFile(std::filesystem::path out, const WeightsSource& source,
                       const CommandOptions& options)
    : out_(std::move(out)), json_(options.json) {
  if (const auto record = data_record_in(source.file, source.metadata)) {
    data_record_ = with_data_record({}, *record);
  }
  const std::filesystem::path format = out_.extension();
  detail::require(is_onnx() || format == ".pth" || format == ".pt" || format == ".safetensors",
                  "cannot tell a format from the name ", out_.string(),
                  "; end it in .onnx, .pth or .safetensors");
  OutputOptions rule{"exports", options.overwrite, options.named_files};
  rule.inputs.push_back(source.file);
  outputs_ = std::make_shared<const Outputs>(rule);
  outputs_->check(out_);
}

void ExportFile::write(StateDict state, const Metadata& metadata) const {
  outputs_->write(out_, [&](const std::filesystem::path& draft) {
    export_weights(draft, std::move(state), with_record(metadata));
  });
  announce();
}

void ExportFile::write(const detail::Traceable& model, Index channels,
                       const Metadata& metadata) const {
  outputs_->write(out_, [&](const std::filesystem::path& draft) {
    detail::write_onnx(draft, model, {.channels = channels, .metadata = with_record(metadata)});
  });
  announce();
}

Metadata ExportFile::with_record(Metadata metadata) const {
  metadata.insert(data_record_.begin(), data_record_.end());
  return metadata;
}

void ExportFile::announce() const {
  std::cerr << detail::terminal_text("wrote " + out_.string() + '\n');
  if (json_) print_json({{"file", out_.string()}});
}

}  // namespace program
