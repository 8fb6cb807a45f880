#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "encoding/data/cache.hpp"
#include "encoding/data/hold_out.hpp"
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
  const auto finder = finders.find(lower_case(options.dataset));
  require(finder != finders.end(), "--dataset ", options.dataset,
          " is unknown; choose folder, coco, pascal_voc, pascal_aug, pcontext, ade20k or citys");
  require_val_fraction(options.val_fraction);
  options.root = data_root(options);
  return finder->second(options, splits);
}

/// The part of `all` that is held out for validation, or else the rest.
inline Listing carve(Listing all, double fraction, bool for_val) {
  Names names;
  for (const Entry& entry : all.entries) names.push_back(entry.name);
  const std::vector<bool> is_held = held_out(names, fraction);
  for (std::size_t i = 0; Entry & entry : std::exchange(all.entries, {})) {
    if (is_held[i++] == for_val) all.entries.push_back(std::move(entry));
  }
  return for_val ? Listing{all.place, std::move(all.entries)} : all;
}

/// A split as it is on disk, or made from others: `trainval`, and `val` out of `train`.
inline std::optional<Listing> list_split(const DataSource& source, const std::string& split,
                                         double val_fraction) {
  if (val_fraction > 0 && (split == "train" || split == "val")) {
    require(!source.list("val"), source.root.string(), " has a val split; drop --val-fraction");
    std::optional<Listing> all = source.list("train");
    if (!all) return std::nullopt;
    return carve(std::move(*all), val_fraction, split == "val");
  }
  std::optional<Listing> listing = source.list(split);
  if (listing || split != "trainval") return listing;
  listing = source.list("train");
  if (std::optional<Listing> val = source.list("val"); listing && val) {
    append(listing->entries, std::move(val->entries));
    append(listing->problems, std::move(val->problems));
    append(listing->notices, std::move(val->notices));
  }
  return listing;
}

inline Problem missing_split(const DataSource& source, const std::string& split) {
  return {"missing split", source.root,
          text(source.root.string(), " has no split '", split, "' with images and labels",
               layout_help(source.root, source.layout)),
          split == "val" ? "add it, hold a part of train out with --val-fraction 0.1, train with "
                           "--no-val, or score another with --split"
                         : "add it, or name another with --train-split or --split"};
}

}  // namespace encoding::detail
