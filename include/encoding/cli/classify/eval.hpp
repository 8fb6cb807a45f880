#pragma once

#include <iomanip>
#include <optional>
#include <sstream>
#include <string>
#include <vector>

#include "encoding/cli/classify/model.hpp"
#include "encoding/cli/output.hpp"

namespace encoding::detail::program::classify {

/// ImageNet's folders have WordNet's ids, such as n01440764, while hub models name its classes in
/// words. Both keep the published order.
inline bool names_imagenet_in_words(const ClassifierCard& card, const DataOptions& data) {
  const std::vector<std::string>& names = card.class_names;
  return data.dataset == "imagenet" && names.size() == 1000 && names.front() != "n01440764";
}

inline void print_scores(const TopScores& scores, const ClassificationData& split,
                         const Framing& framing, bool as_json) {
  Json json = record_of(scores, framing);
  json["classes"] = split.class_names();
  std::ostringstream table;
  table << "  class  images   top-1  name\n";
  for (Index c = 0; c < split.class_count(); ++c) {
    const std::optional<double> recall = scores.recall(c);
    json["recall"].push_back(or_null(recall));
    table << std::setw(7) << c << std::setw(8) << scores.images(c) << std::setw(8)
          << (recall ? decimals(*recall, 4) : "-") << "  " << split.class_names()[c] << '\n';
  }
  if (as_json) {
    print_json(json);
  } else {
    print(table.str() + summary_of(scores, framing) + '\n');
  }
}

inline Work eval(const EvalOptions& options, const ProgramProcess& process) {
  const auto model = read_model(options, options.model, options.data.dataset,
                                {"the classes in the order of the data's class names"}, process);
  const ClassifierSpec& spec = model->card.spec;
  DataOptions data = options.data;
  if (!names_imagenet_in_words(model->card, data)) data.recorded_classes = model->card.class_names;
  data.recorded = data_record_in(model->file, model->metadata);
  data.image = reading_for(*model, data.image);
  const ClassificationData split = open_class_splits(data, {options.split}, process).front();
  require(split.class_count() == spec.classes, model->file.string(), " has ", spec.classes,
          " classes, but the data has ", split.class_count(),
          "; fine-tune it first, with train --weights FILE");
  return [&options, model, split](const DeviceRank& rank) {
    rank.agree("their data", split.fingerprint());
    const auto network = load_network(*model, rank);
    const TopScores scores =
        score_split(*network, split, model->card, options.batch_size, rank).value();
    if (rank.leads) print_scores(scores, split, model->card.framing, options.json);
  };
}

}  // namespace encoding::detail::program::classify
