#include "interact/model.hpp"

#include <set>
#include <string>

#include "common/idle_flags.hpp"

namespace interact {

FbrsSpec with_flags(FbrsSpec spec, const ModelOptions& options) {
  if (!options.backbone.empty()) spec.backbone = detail::lower_case(options.backbone);
  spec.output_stride = options.output_stride.value_or(spec.output_stride);
  spec.width = options.width.value_or(spec.width);
  static_cast<void>(
      detail::fbrs_backbone_options(spec));  // It refuses a backbone that will not do.
  return spec;
}

FbrsCard card_of(const WeightsSource& source, const ModelOptions& options, const Process& process) {
  FbrsCard card = fbrs_card_of(source.file, source);
  std::set<std::string> settled;
  if (options.output_stride) settled.insert("--output-stride");
  if (!options.backbone.empty()) settled.insert("--backbone");
  say_assumed(source.file, card.assumed, settled, process);
  card.spec = with_flags(card.spec, options);
  return card;
}

TrainedModel::TrainedModel(const ClickingOptions& options, const Process& process)
    : source_(std::make_shared<WeightsSource>(read_source(options.weights, process))),
      card_(card_of(*source_, options.model, process)),
      clicking_(options.clicking) {
  clicking_.normalization = card_.normalization;
  notice_idle(options, process, {"--seed"}, "nothing in this command is random");
  notice_idle(options, process, {"--workers"}, "only train has loader threads");
}

std::unique_ptr<Network> TrainedModel::load(const Rank& rank) const {
  std::unique_ptr<Network> network = rank.make_network<Network>(card_.spec, 1);
  load_exactly(*network, *source_, rank);
  release(*source_, rank);
  return network;
}

void notice_single_click(const ClickingOptions& options, const Process& process) {
  notice_idle(options, process, {"--mode", "--zoom-size", "--network-clicks"},
              "it acts from an object's second click on");
}

}  // namespace interact
