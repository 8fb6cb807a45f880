#pragma once

#include <map>
#include <string>

#include "encoding/data/sources/benchmarks.hpp"
#include "encoding/data/sources/coco.hpp"
#include "encoding/data/sources/folder.hpp"

namespace encoding::detail {

/// Finds the data set that the options name.
inline DataSource find_source(DataOptions options, const Names& splits) {
  using Finder = DataSource (*)(const DataOptions&, const Names&);
  const std::map<std::string, Finder> finders{
      {"ade20k", ade20k_source},         {"citys", citys_source},
      {"cityscapes", citys_source},      {"coco", coco_source},
      {"folder", folder_source},         {"pascal_aug", pascal_aug_source},
      {"pascal_voc", pascal_voc_source}, {"pcontext", pcontext_source}};
  options.dataset = lower_case(options.dataset);
  const auto finder = finders.find(options.dataset);
  require(finder != finders.end(), "`dataset` ", options.dataset,
          " is unknown; choose folder, coco, pascal_voc, pascal_aug, pcontext, ade20k or citys");
  options.root = data_root(options);
  DataSource source = finder->second(options, splits);
  if (options.mask_threshold && source.reading) {
    source.info.notices.push_back(text("`mask_threshold` has no effect: the layout (",
                                       source.layout_name, ") fixes how its labels are read"));
  }
  append(source.info.paths, {options.classes, options.label_map});
  return source;
}

}  // namespace encoding::detail
