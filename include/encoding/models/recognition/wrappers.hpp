#pragma once

// Finding a network among the tensors of whatever held it, such as a LightningModule. Wrappers have
// any names, so the network is known by what is left when they are taken away.

#include <algorithm>
#include <array>
#include <cstddef>
#include <filesystem>
#include <functional>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "encoding/io/text/fields.hpp"
#include "encoding/io/weights.hpp"
#include "encoding/io/weights/metadata.hpp"
#include "encoding/models/recognition/assumption.hpp"

namespace encoding::detail {

// Metadata that `remove_wrappers` adds.
/// The entries that were left out, in words.
inline constexpr const char* wrapper_extras_key = "wrapper.extras";
/// Those of them that are layers, and so may compute with the network.
inline constexpr const char* wrapper_layers_key = "wrapper.layers";
/// Buffers with which the wrapper normalises images, as JSON lists.
inline constexpr const char* wrapper_mean_key = "wrapper.mean";
inline constexpr const char* wrapper_deviation_key = "wrapper.std";

/// How much of a network some tensors are: 0 for none. They have names and shapes, but no values.
using NetworkScore = std::function<int(StateDict)>;

/// Whether a name says that its module serves only training, as in "train_loss" or "model_ema".
inline bool is_training_aid(std::string_view name) {
  constexpr auto aids = std::to_array<std::string_view>(
      {"averaged", "avg", "criterion", "discriminator", "ema", "loss", "losses", "metric",
       "metrics", "optimizer", "perceptual", "swa"});
  const std::string lower = lower_case(name);
  return std::ranges::any_of(split(lower, "._"), [&](std::string_view word) {
    return std::ranges::count(aids, word) > 0;
  });
}

/// The tensors whose names begin with a prefix, and the wrappers that may lie inside those names.
class Subtree {
 public:
  using Words = std::set<std::string, std::less<>>;

  Subtree(const StateDict& state, std::string root) : root_(std::move(root)) {
    for (const NamedArray& array : state) {
      if (!array.name.starts_with(root_)) continue;
      const std::string& name =
          tensors_.emplace_back(NamedArray{array.name.substr(root_.size()), array.shape, {}}).name;
      for_inner_parts(name, [&](std::string_view parent, std::string_view part) {
        children_[std::string(parent)].emplace(part);
      });
    }
  }

  [[nodiscard]] const std::string& root() const { return root_; }

  /// Chooses the wrappers whose removal gives the best score, and returns that. A wrapper is the
  /// only child of its parent. So are some of a network's own parts, and those stay.
  int choose_wrappers(const NetworkScore& score) {
    const auto score_without = [&](const Words& words) {
      StateDict renamed = tensors_;
      for (NamedArray& array : renamed) array.name = without(array.name, words);
      return score(std::move(renamed));
    };
    // No network has a part of this name, and a score may not show that one block is wrapped.
    wrappers_ = {"module"};
    const int plain = score_without(wrappers_);
    const Words suspects = only_children();
    Words chosen = suspects;
    int best = suspects.empty() ? 0 : score_without(chosen);
    if (best == 0) return plain;
    // First the words come back that the network needs, and then all that do no harm.
    for (const int least_gain : {1, 0}) {
      for (const std::string& word : suspects) {
        if (wrappers_.contains(word) || chosen.erase(word) == 0) continue;
        const int restored = score_without(chosen);
        if (restored < best + least_gain) chosen.insert(word);
        best = std::max(best, restored);
      }
    }
    if (best > plain) wrappers_ = std::move(chosen);
    return std::max(best, plain);
  }

  /// The network's own name for a tensor under the root.
  [[nodiscard]] std::string own_name(std::string_view name) const {
    return without(name.substr(root_.size()), wrappers_);
  }

 private:
  /// Calls `visit(all before it, part)` for each part of a name but the first.
  static void for_inner_parts(
      std::string_view name, const std::function<void(std::string_view, std::string_view)>& visit) {
    constexpr int deepest = 32;
    std::size_t dot = name.find('.');
    for (int depth = 0; dot != std::string_view::npos && depth < deepest; ++depth) {
      const std::size_t next = name.find('.', dot + 1);
      visit(name.substr(0, dot), name.substr(dot + 1, next - dot - 1));
      dot = next;
    }
  }

  [[nodiscard]] bool is_only_child(std::string_view name, std::string_view parent,
                                   std::string_view part) const {
    const bool is_leaf = parent.size() + 1 + part.size() == name.size();
    return !is_leaf && !parse_number(part) && children_.find(parent)->second.size() == 1;
  }

  [[nodiscard]] Words only_children() const {
    constexpr std::size_t most = 32;
    Words words;
    for (const NamedArray& array : tensors_) {
      for_inner_parts(array.name, [&](std::string_view parent, std::string_view part) {
        if (words.size() < most && is_only_child(array.name, parent, part)) words.emplace(part);
      });
    }
    return words;
  }

  [[nodiscard]] std::string without(std::string_view name, const Words& words) const {
    std::string result(name);
    for_inner_parts(name, [&](std::string_view parent, std::string_view part) {
      if (!words.contains(part) || !is_only_child(name, parent, part)) return;
      result.erase(parent.size() - (name.size() - result.size()), part.size() + 1);
    });
    return result;
  }

  std::string root_;
  StateDict tensors_;
  std::map<std::string, Words, std::less<>> children_;
  Words wrappers_;
};

/// Adds the outermost networks at or under `root`.
inline void find_networks(const StateDict& state, const std::string& root,
                          const NetworkScore& score, std::vector<Subtree>& found) {
  Subtree subtree(state, root);
  if (subtree.choose_wrappers(score) > 0) {
    found.push_back(std::move(subtree));
    return;
  }
  constexpr std::ptrdiff_t deepest = 8;
  if (std::ranges::count(root, '.') == deepest) return;
  std::map<std::string, std::size_t> sizes;
  for (const NamedArray& array : state) {
    const std::size_t dot = array.name.find('.', root.size());
    if (dot != std::string::npos && array.name.starts_with(root)) {
      ++sizes[array.name.substr(0, dot + 1)];
    }
  }
  // Few parts can have such a share of the tensors, which bounds the search.
  constexpr std::size_t least_share = 16;
  for (const auto& [child, size] : sizes) {
    if (size * least_share >= state.size()) find_networks(state, child, score, found);
  }
}

/// A tensor's name up to the first part that it does not share with `root`.
inline std::string entry_of(const std::string& name, std::string_view root) {
  const auto shared = std::ranges::mismatch(name, root).in1 - name.begin();
  return name.substr(0, name.find('.', shared));
}

/// Keeps the values of buffers such as `mean` and `normalize.std`.
inline void note_normalization(const NamedArray& array, Metadata& metadata) {
  constexpr std::size_t most_channels = 1024;
  if (array.values.size() > most_channels || is_training_aid(array.name)) return;
  const std::string_view leaf = split(array.name, ".").back();
  for (const char* start : {"", "_", "pixel_", "image_", "img_"}) {
    if (leaf == text(start, "mean"))
      metadata[wrapper_mean_key] = nlohmann::json(array.values).dump();
    if (leaf == text(start, "std"))
      metadata[wrapper_deviation_key] = nlohmann::json(array.values).dump();
  }
}

/// A vision transformer's own parameters, which timm keeps beside its layers.
inline bool is_token_table(const NamedArray& array) {
  constexpr auto names =
      std::to_array<std::string_view>({"cls_token", "pos_embed", "reg_token", "register_tokens"});
  return std::ranges::count(names, split(array.name, ".").back()) > 0;
}

/// Leaves the one network's tensors, under their own names, and notes in the metadata what else
/// there was. Encoding's own files, and those in which `score` finds nothing, stay as they are.
inline void remove_wrappers(Weights& weights, const NetworkScore& score) {
  auto& [state, metadata] = weights;
  if (metadata.contains(format_key)) return;
  std::vector<Subtree> networks;
  find_networks(state, "", score, networks);
  if (networks.empty()) return;
  const auto is_aid = [](const Subtree& network) { return is_training_aid(network.root()); };
  if (!std::ranges::all_of(networks, is_aid)) std::erase_if(networks, is_aid);
  const Subtree& network = networks.front();
  const std::string& root = network.root();
  require(networks.size() == 1, "it holds several networks ('", printable(root), "' and '",
          printable(networks.back().root()), "'); save the one that you want by itself");

  std::set<std::string> layers;
  for (const NamedArray& array : state) {
    const std::string entry = entry_of(array.name, root);
    const bool is_layer = (has_leaf(array.name, "weight") && array.shape.size() > 1) ||
                          has_leaf(array.name, "bias") || is_token_table(array);
    if (is_layer && !is_training_aid(split(entry, ".").back())) layers.insert(entry);
  }
  std::size_t kept = 0;
  std::set<std::string> extras;
  std::set<std::string> outer_layers;
  for (NamedArray& array : state) {
    const std::string entry = entry_of(array.name, root);
    if (layers.contains(entry) && array.name.starts_with(root)) {
      array.name = network.own_name(array.name);
      std::swap(state[kept++], array);
      continue;
    }
    extras.insert(printable(entry));
    if (layers.contains(entry)) outer_layers.insert(printable(entry));
    note_normalization(array, metadata);
  }
  state.resize(kept);
  if (!extras.empty()) metadata[wrapper_extras_key] = listed(extras);
  if (!outer_layers.empty()) metadata[wrapper_layers_key] = listed(outer_layers);
}

/// For the use of a whole network after `remove_wrappers`: refuses it if it had layers beside it.
inline void require_no_outer_layers(const Metadata& metadata) {
  const auto layers = metadata.find(wrapper_layers_key);
  if (layers == metadata.end()) return;
  refuse("it has layers beside its network (", layers->second,
         "), which may change the result; save the network by itself, or give the file to "
         "training's `pretrained`, which takes only the backbone");
}

/// Adds what `remove_wrappers` assumed: that the extra entries are no part of the network.
inline void add_assumed_of_wrappers(const Metadata& metadata, std::vector<Assumption>& assumed) {
  const auto extras = metadata.find(wrapper_extras_key);
  if (extras != metadata.end())
    assumed.push_back({"that the network does not include " + extras->second});
}

}  // namespace encoding::detail
