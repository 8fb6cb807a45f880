#include "segment/data.hpp"

#include <utility>

#include "encoding/data/check.hpp"
#include "encoding/data/dataset.hpp"

namespace segment {

std::vector<Split> open_splits(const DataOptions& options, const std::vector<std::string>& names,
                               const Process& process) {
  DataOptions own = options;
  if (!process.leads) own.progress = nullptr;
  std::vector<Split> splits;
  for (const SegmentationData& data : open_datasets(own, names)) {
    Split split{.info = data.info(), .load = [data](Index i) { return data.load(i); }};
    for (Index i = 0; i < data.size(); ++i) {
      split.names.push_back(data.name(i));
      split.image_files.push_back(data.image_file(i));
    }
    process.say_notices(split.info.notices);
    splits.push_back(std::move(split));
  }
  return splits;
}

std::vector<Index> pixels_per_class(const DataOptions& options,
                                    const std::vector<std::string>& names) {
  const CheckReport report = check_dataset(options, names);
  if (!report.problems.empty()) throw InputError(summarize(report.problems));
  return report.splits.front().pixels_per_class;
}

}  // namespace segment
