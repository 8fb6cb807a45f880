#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "encoding/data/digest.hpp"
#include "encoding/data/labels/recorded.hpp"

// A validation split made of a part of the training split.
namespace encoding::detail {

inline void require_val_fraction(double fraction) {
  require(fraction >= 0 && fraction < 1, "`val_fraction` is ", fraction,
          ", but must be at least 0 and below 1");
}

/// The name that a photograph shares with its augmented copies: Roboflow's NAME_jpg.rf.HASH, and
/// names that end as NAME_aug2, NAME_flip or NAME_rot90 do.
inline std::string photograph_name(std::string_view name) {
  name = name.substr(0, name.find(".rf."));
  const auto cut_word = [&](std::string_view word, std::size_t most_digits) {
    std::string_view rest = name.substr(0, name.find_last_not_of("0123456789") + 1);
    if (name.size() - rest.size() > most_digits) rest = name;
    if (rest.size() < name.size() && rest.ends_with('_')) rest.remove_suffix(1);
    if (rest.size() < word.size() + 2 || !lower_case(rest).ends_with(word)) return false;
    rest.remove_suffix(word.size());
    if (!rest.ends_with('_') && !rest.ends_with('-')) return false;
    name = rest.substr(0, rest.size() - 1);
    return true;
  };
  for (bool cut = true; cut;) {
    cut = cut_word("aug", 2) || cut_word("augmented", 2);
    for (const char* word : {"flip", "flipped", "hflip", "vflip", "rot90", "rot180", "rot270"})
      cut = cut || cut_word(word, 0);
  }
  return std::string(name);
}

/// Which samples of a set with no `val` are held out for validation.
struct HoldOut {
  double fraction = 0;
  int rules = data_rules;
  std::vector<std::string> notices{};

  [[nodiscard]] bool divides(const std::string& split) const {
    return fraction > 0 && (split == "train" || split == "val");
  }

  /// A sample's name alone decides its side, so no seed, order or added file changes it. Only if a
  /// side would be empty does the photograph with the nearest hash go there.
  [[nodiscard]] std::vector<bool> select(const std::vector<std::string>& names) const {
    if (rules == 1) return select_by_rank(names);
    std::vector<double> places;
    places.reserve(names.size());
    for (const std::string& name : names) places.push_back(place_of(name));
    std::vector<bool> is_held;
    if (places.empty()) return is_held;
    const auto [lowest, highest] = std::ranges::minmax(places);
    for (const double place : places)
      is_held.push_back(place < highest && (place < fraction || place == lowest));
    return is_held;
  }

  /// A name's hash, from 0 to 1.
  static double place_of(const std::string& name) {
    const auto bits = static_cast<std::uint64_t>(Digest().add(photograph_name(name)).value());
    return std::ldexp(static_cast<double>(bits >> 11), -53);
  }

  /// What weights record: the part that no step of theirs has seen. It is left empty for a set with
  /// its own `val`, so that such weights can be scored on any part of another set.
  [[nodiscard]] std::optional<double> to_record(const DataOptions& options, bool has_val) const {
    const double earlier =
        options.recorded && resumes(options) ? options.recorded->val_fraction.value_or(0) : 1;
    if (fraction == 0 && has_val) return std::nullopt;
    return min_of(fraction, earlier);
  }

 private:
  /// Version 1 of the rules: the names with the lowest hashes, at least one but never all.
  [[nodiscard]] std::vector<bool> select_by_rank(const std::vector<std::string>& names) const {
    std::vector<std::pair<Index, std::size_t>> order;
    for (const std::string& name : names)
      order.emplace_back(Digest().add(name).value(), order.size());
    std::ranges::sort(order);
    const Index total = std::ssize(order);
    const Index count =
        min_of(total - 1, max_of<Index>(1, std::llround(fraction * static_cast<double>(total))));
    std::vector<bool> is_held(total);
    for (Index i = 0; i < count; ++i) is_held[order[i].second] = true;
    return is_held;
  }
};

/// The hold-out for opening these splits. Weights are scored on the part that their training held
/// out, never on a larger one. `has_val()` tells whether the set has a `val` of its own.
template <std::predicate HasVal>
HoldOut choose_hold_out(const DataOptions& options, const std::vector<std::string>& splits,
                        const HasVal& has_val) {
  require_val_fraction(options.val_fraction);
  HoldOut chosen{options.val_fraction};
  const bool matters = std::ranges::any_of(
      splits, [](const std::string& split) { return split == "train" || split == "val"; });
  if (!matters && chosen.fraction > 0)
    chosen.notices.emplace_back("`val_fraction` has no effect: it divides only train and val");
  if (!options.recorded || options.weights_use == WeightsUse::fine_tune) return chosen;
  chosen.rules = options.recorded->rules;
  if (!matters || !options.recorded->val_fraction) return chosen;

  const double recorded = *options.recorded->val_fraction;
  if (chosen.fraction > recorded) {
    const std::string leak =
        text("`val_fraction` is ", chosen.fraction, ", but the weights' training held out ",
             recorded > 0 ? text("only ", recorded) : "nothing",
             ", so val has images that they were trained on");
    require(resumes(options) || has_val(), leak,
            "; drop it, or score all images with `split = trainval`");
    chosen.notices.push_back(leak);
  } else if (chosen.fraction == 0 && recorded > 0 && !resumes(options) && !has_val()) {
    chosen.fraction = recorded;
    chosen.notices.push_back(text("the images are divided as in training, by `val_fraction = ",
                                  recorded, "`; `split = trainval` takes them all"));
  }
  return chosen;
}

}  // namespace encoding::detail
