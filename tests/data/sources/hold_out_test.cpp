#include <doctest/doctest.h>

#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include "support/data_root.hpp"

using namespace encoding;
using namespace encoding::testing;
using detail::Names;

namespace {

std::set<std::string> held_names(const Names& names, double fraction, int rules = data_rules) {
  const std::vector<bool> is_held = detail::HoldOut{fraction, rules}.select(names);
  std::set<std::string> held;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (is_held[i]) held.insert(names[i]);
  }
  return held;
}

Names numbered_names(int count) {
  Names names;
  for (int i = 0; i < count; ++i) names.push_back(detail::text("frame", i));
  return names;
}

}  // namespace

TEST_CASE("hold-out: a file's side depends on its name alone") {
  const std::set<std::string> of_all = held_names(numbered_names(2000), 0.2);
  CHECK(std::abs(std::ssize(of_all) - 400) < 54);  // three standard deviations
  for (const int count : {30, 100, 700}) {
    const Names names = numbered_names(count);
    const std::set<std::string> held = held_names(names, 0.2);
    for (const std::string& name : names) CHECK(held.contains(name) == of_all.contains(name));
  }
  CHECK(std::ranges::includes(held_names(numbered_names(2000), 0.3), of_all));
}

TEST_CASE("hold-out: neither side is empty") {
  const Names names = numbered_names(5);
  const std::string lowest = std::ranges::min(names, {}, detail::HoldOut::place_of);
  CHECK(held_names(names, 1e-9) == std::set{lowest});
  CHECK(held_names(names, 0.999999).size() == 4);
}

TEST_CASE("hold-out: copies of one photograph stay together") {
  for (const char* copy : {"p7_aug", "p7_aug3", "p7-aug_12", "p7_flip", "p7_rot90_hflip"})
    CHECK(detail::photograph_name(copy) == "p7");
  for (const char* other : {"aug_1", "site_aug_2024", "backflip", "p7_rot", "123"})
    CHECK(detail::photograph_name(other) == other);
  Names names;
  for (int i = 0; i < 120; ++i) names.push_back(detail::text("p", i / 3, "_jpg.rf.", 7919 * i));
  const std::set<std::string> held = held_names(names, 0.3);
  CHECK_FALSE(held.empty());
  for (int i = 0; i < 120; ++i) CHECK(held.contains(names[i]) == held.contains(names[i / 3 * 3]));
}

TEST_CASE("hold-out: weights are scored on what their training held out") {
  DataRoot root(2);
  for (const std::string& name : numbered_names(30)) root.add_row(name, {0, 1});
  root.options.val_fraction = 0.2;
  const Names held = root.names("val");
  const DataRecord record = root.open().info().record;
  CHECK(record.val_fraction == 0.2);

  root.options.val_fraction = 0;
  root.options.recorded = record;
  CHECK(root.names("val") == held);
  CHECK(root.open().size() == 30 - std::ssize(held));
  CHECK(root.open("trainval").size() == 30);
  root.options.val_fraction = 0.5;
  root.check_refused({"0.5", "only 0.2", "trained on"}, {"val"});
  root.options.weights_use = WeightsUse::resume;
  check_mentions(root.notices("val"), {"trained on"});
  CHECK(root.open().info().record.val_fraction == 0.2);

  root.options.weights_use = WeightsUse::score;
  root.options.recorded->val_fraction = 0;
  root.check_refused({"held out nothing"}, {"val"});
}

TEST_CASE("hold-out: a run of format 1 keeps its images") {
  DataRoot root(2);
  for (int i = 0; i < 10; ++i) root.add_row(std::to_string(i), {0, 1});
  root.options.recorded = DataRecord{.rules = 1, .val_fraction = 0.3};
  CHECK(root.names("val") == Names{"5", "6", "7"});  // As commit 8c139fb chose them.
}

TEST_CASE("check: a picture that is in train and in val is named, however it is saved") {
  DataRoot root(2);
  root.add_row("train/a", {0, 1});
  root.add_row("val/other", {0, 1, 1});
  CHECK(check_dataset(root.options).notices.empty());
  root.add_row("val/copy", {1, 0});
  root.write("images/val/copy.png",
             png_file(pixels({1, 2}, {9, 90, 200}, 3), {.interlaced = true}));
  check_mentions(check_dataset(root.options).notices.at(0),
                 {"share 1 image", "val/copy.png", "train/a.png"});
}
