#pragma once

#include <string>

#include "encoding/cli/idle_flags.hpp"
#include "encoding/cli/interact/options.hpp"

namespace encoding::detail::program::interact {

inline void notice_idle_data_flags(const std::string& layout, const CommandOptions& command,
                                   const Process& process) {
  const auto idle = [&](std::initializer_list<const char*> flags, const char* why) {
    notice_idle(command, process, flags, "the layout " + layout + why);
  };
  if (layout == "folder") return;
  idle({"--classes", "--ignore-index", "--label-map", "--reduce-zero-label", "--mask-threshold",
        "--mask-dir", "--image-suffix", "--mask-suffix"},
       " finds and reads its labels in its own way");
  if (layout == "coco") return;
  idle({"--image-dir"}, " has its own folders");
  if (layout == "sbd") {
    idle({"--val-fraction"}, " has its own val split");
  } else {
    idle({"--split", "--train-split", "--val-fraction"}, " has no splits");
  }
}

/// The options for scoring some weights, with what those record of how their data was read and
/// split.
inline DataOptions as_recorded(DataOptions options, const WeightsSource& source,
                               const FbrsCard& card) {
  options.recorded = data_record_in(source.file, source.metadata);
  options.recorded_reading = card.label_reading;
  options.recorded_classes = composed_names(card.class_names);
  return options;
}

}  // namespace encoding::detail::program::interact
