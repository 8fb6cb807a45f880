#pragma once

// Asking a state dict what tensors it has, and renaming them.

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "encoding/core/error.hpp"
#include "encoding/core/state_dict.hpp"

namespace encoding::detail {

/// Begins the names of a backbone's tensors, as in PyTorch-Encoding.
inline constexpr std::string_view backbone_prefix = "pretrained.";

/// The start of some tensors' names in another library, and here.
struct Renaming {
  std::string_view theirs;
  std::string_view ours;
};

inline bool has_prefix(const StateDict& state, std::string_view prefix) {
  return std::ranges::any_of(
      state, [&](const NamedArray& array) { return array.name.starts_with(prefix); });
}

using NameSide = std::string_view Renaming::*;

/// The first entry of the table that fits a name counts.
inline void rename_prefixes(StateDict& state, std::span<const Renaming> table,
                            NameSide from = &Renaming::theirs, NameSide to = &Renaming::ours) {
  for (NamedArray& array : state) {
    for (const Renaming& entry : table) {
      if (!array.name.starts_with(entry.*from)) continue;
      array.name.replace(0, (entry.*from).size(), entry.*to);
      break;
    }
  }
}

inline void rename_back(StateDict& state, std::span<const Renaming> table) {
  rename_prefixes(state, table, &Renaming::ours, &Renaming::theirs);
}

/// In the names that begin with `root`, every entry of the table counts, wherever it fits first.
inline void rename_parts(StateDict& state, std::string_view root, std::span<const Renaming> table,
                         NameSide from = &Renaming::theirs, NameSide to = &Renaming::ours) {
  for (NamedArray& array : state) {
    if (!array.name.starts_with(root)) continue;
    for (const Renaming& entry : table) {
      const std::size_t place = array.name.find(entry.*from, root.size());
      if (place != std::string::npos) array.name.replace(place, (entry.*from).size(), entry.*to);
    }
  }
}

/// A later tensor replaces the first of its name, as it would when PyTorch loads the two.
inline void merge_equal_names(StateDict& state) {
  StateDict merged;
  for (NamedArray& array : state) {
    const auto earlier = std::ranges::find(merged, array.name, &NamedArray::name);
    (earlier == merged.end() ? merged.emplace_back() : *earlier) = std::move(array);
  }
  state = std::move(merged);
}

/// Lists the tensors under `prefix` again under `alias`, behind the last one under `after`.
inline void add_aliases(StateDict& state, std::string_view prefix, std::string_view alias,
                        std::string_view after) {
  StateDict copies;
  auto place = state.end();
  for (auto array = state.begin(); array != state.end(); ++array) {
    if (array->name.starts_with(after)) place = array + 1;
    if (!array->name.starts_with(prefix)) continue;
    copies.emplace_back(*array).name.replace(0, prefix.size(), alias);
  }
  state.insert(place, copies.begin(), copies.end());
}

/// One side of a tensor; 0 if there is no such tensor or axis.
inline Index side_of(const StateDict& state, std::string_view name, std::size_t axis = 0) {
  const NamedArray* const array = find_array(state, name);
  return array != nullptr && axis < array->shape.size() ? array->shape[axis] : 0;
}

/// Whether the stages `stage`FIRST, and so on, have these numbers of blocks.
template <std::size_t Stages>
bool has_blocks(const StateDict& state, std::string_view stage, std::size_t first,
                const std::array<Index, Stages>& blocks) {
  for (std::size_t i = 0; i < Stages; ++i) {
    const auto has_block = [&](Index block) {
      return has_prefix(state, text("pretrained.", stage, first + i, '.', block, '.'));
    };
    if (!has_block(blocks[i] - 1) || has_block(blocks[i])) return false;
  }
  return true;
}

}  // namespace encoding::detail
