#pragma once

#include <utility>

#include "encoding/cli/classify/model.hpp"
#include "encoding/cli/export_file.hpp"

namespace encoding::detail::program::classify {

inline Work export_model(const ExportOptions& options, const ProgramProcess& process) {
  const auto model = read_model(options, options.model, "", {"no class names"}, process);
  const ExportFile file(options.out, *model, options, options.onnx);
  return [model, file](const DeviceRank& rank) {
    const auto network = load_network(*model, rank);
    if (!rank.leads) return;
    if (file.is_onnx()) {
      file.write(network->traceable(), model->card);
      return;
    }
    StateDict state = fetch_all(network->save(network->parameters()));
    to_original_classifier_names(state);
    file.write(std::move(state), to_metadata(model->card));
  };
}

}  // namespace encoding::detail::program::classify
