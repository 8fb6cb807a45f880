#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "encoding/data/sources/data_paths.hpp"
#include "encoding/data/sources/hold_out.hpp"
#include "encoding/data/sources/source.hpp"

namespace encoding::detail {

/// The splits of a data set, as they are on disk or made from others: `trainval`, and `val` out of
/// `train`. Each is listed once.
class SplitListings {
 public:
  /// `wanted` are the splits that will be opened.
  SplitListings(DataSource source, const DataOptions& options, const Names& wanted)
      : source_(std::move(source)),
        hold_out_(choose_hold_out(options, wanted, [this] { return has("val"); })) {}

  [[nodiscard]] const DataSource& source() const { return source_; }
  [[nodiscard]] const HoldOut& hold_out() const { return hold_out_; }

  /// The samples of a split; none if there is no such split.
  std::optional<Listing> list(const std::string& split) {
    if (hold_out_.divides(split)) {
      require(!has("val"), source_.root.string(), " has a val split; drop `val_fraction`");
      const std::optional<Listing>& all = on_disk("train");
      return all ? std::optional(carve(*all, split == "val")) : std::nullopt;
    }
    std::optional<Listing> listing = on_disk(split);
    if (listing || split != "trainval") return listing;
    listing = on_disk("train");
    if (std::optional<Listing> val = on_disk("val"); listing && val) {
      append(listing->entries, std::move(val->entries));
      append(listing->problems, std::move(val->problems));
      append(listing->notices, std::move(val->notices));
    }
    return listing;
  }

  [[nodiscard]] Problem missing(const std::string& split) const {
    return {"missing split", source_.root,
            text(source_.root.string(), " has no split '", split, "' with images and labels",
                 layout_help(source_.root, source_.layout)),
            split == "val"
                ? "add it, hold a part of train out with `val_fraction = 0.1`, train with "
                  "`no_val`, or score another with `split`"
                : "add it, or name another with `train_split` or `split`"};
  }

  /// The value for `DataRecord::val_fraction`.
  std::optional<double> fraction_to_record(const DataOptions& options) {
    list_usual_splits();
    return hold_out_.to_record(options, is_public() || listings_["val"].has_value());
  }

  /// The value for `DatasetInfo::paths`.
  std::vector<std::filesystem::path> paths() {
    list_usual_splits();
    DataPaths data_paths(source_.root);
    for (const auto& path : source_.info.paths) data_paths.add(path.native());
    for_each_listed_file([&](const std::string& file) { data_paths.add(file); });
    return data_paths.paths();
  }

  /// A notice of the labelled files that neither a usual split nor an opened one has, if any.
  Names left_out_notices() {
    if (!source_.labelled_files) return {};
    list_usual_splits();
    std::set<std::string> left = source_.labelled_files();
    for_each_listed_file([&](const std::string& file) { left.erase(file); });
    if (left.empty()) return {};
    return {text("left out ", counted(std::ssize(left), "labelled file"),
                 " that no split of train, val and test has: ", listed(left, 3),
                 "; move them into one, or name theirs with `train_split` or `split`")};
  }

 private:
  const std::optional<Listing>& on_disk(const std::string& split) {
    auto found = listings_.find(split);
    if (found == listings_.end()) found = listings_.emplace(split, source_.list(split)).first;
    return found->second;
  }
  [[nodiscard]] bool is_public() const { return source_.info.benchmark || source_.is_public; }

  bool has(const std::string& split) { return on_disk(split).has_value(); }

  /// Lists train, val and test, to learn all files of the set. A public set is passed over: it is
  /// slow to list, and its folders are known.
  void list_usual_splits() {
    if (is_public()) return;
    for (const char* split : {"train", "val", "test"}) {
      try {
        on_disk(split);
      } catch (const InputError&) {
        continue;  // A fault in a split is reported when that split is opened.
      }
    }
  }

  template <class Visit>
  void for_each_listed_file(const Visit& visit) const {
    for (const auto& [name, listing] : listings_) {
      if (!listing) continue;
      visit(listing->place);
      for (const Problem& problem : listing->problems) visit(problem.file);
      for (const Entry& entry : listing->entries) {
        visit(entry.image);
        visit(entry.labels);
      }
    }
  }

  /// The part of `all` that is held out for validation, or else the rest.
  [[nodiscard]] Listing carve(Listing all, bool for_val) const {
    Names names;
    for (const Entry& entry : all.entries) names.push_back(entry.name);
    const std::vector<bool> is_held = hold_out_.select(names);
    for (std::size_t i = 0; Entry & entry : std::exchange(all.entries, {})) {
      if (is_held[i++] == for_val) all.entries.push_back(std::move(entry));
    }
    return for_val ? Listing{all.place, std::move(all.entries)} : all;
  }

  DataSource source_;
  std::map<std::string, std::optional<Listing>> listings_;
  HoldOut hold_out_;
};

}  // namespace encoding::detail
