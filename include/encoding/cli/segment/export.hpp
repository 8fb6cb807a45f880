#pragma once

#include <utility>

#include "encoding/cli/export_file.hpp"
#include "encoding/cli/segment/model.hpp"

namespace encoding::detail::program::segment {

inline Work export_model(const ExportOptions& options, const ProgramProcess& process) {
  auto model = read_model(options, options.model, process);
  const ExportFile file(options.out, *model, options, options.onnx);
  return [&options, model, file](const DeviceRank& rank) {
    const auto network = load_network(*model, options.seed, rank);
    if (!rank.leads) return;
    if (file.is_onnx()) {
      file.write(network->traceable(), model->card);
      return;
    }
    StateDict state = fetch_all(network->save(network->parameters()));
    to_original_segmenter_names(state, model->card.spec, rank.backend->catalog);
    file.write(std::move(state), to_metadata(model->card));
  };
}

}  // namespace encoding::detail::program::segment
