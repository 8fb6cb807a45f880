#include "interact/data.hpp"

#include "common/idle_flags.hpp"
#include "encoding/data/data_record_file.hpp"

namespace interact {
namespace {

void notice_idle_data_flags(const std::string& layout, const CommandOptions& command,
                            const Process& process) {
  const auto idle = [&](std::initializer_list<const char*> flags, const char* why) {
    notice_idle(command, process, flags, "the layout " + layout + why);
  };
  if (layout == "folder") return;
  idle({"--classes", "--ignore-index", "--label-map", "--reduce-zero-label", "--mask-dir",
        "--image-suffix", "--mask-suffix"},
       " finds and reads its labels in its own way");
  if (layout == "coco") return;
  idle({"--image-dir"}, " has its own folders");
  if (layout == "sbd") {
    idle({"--val-fraction"}, " has its own val split");
  } else {
    idle({"--split", "--train-split", "--val-fraction"}, " has no splits");
  }
}

}  // namespace

DataOptions as_recorded(DataOptions options, const WeightsSource& source, const FbrsCard& card) {
  options.recorded = data_record_in(source.file, source.metadata);
  options.recorded_reading = card.label_reading;
  options.recorded_classes = card.class_names;
  return options;
}

std::vector<ObjectData> open_splits(DataOptions data, const std::vector<std::string>& splits,
                                    ObjectUse use, const CommandOptions& command,
                                    const Process& process) {
  detail::require(!data.root.empty(), "--data-root is required; see --help");
  if (!process.leads) data.progress = nullptr;
  std::vector<ObjectData> opened = open_object_splits(data, splits, use);
  notice_idle_data_flags(opened.front().layout(), command, process);
  for (const ObjectData& split : opened) process.say_notices(split.notices());
  return opened;
}

}  // namespace interact
