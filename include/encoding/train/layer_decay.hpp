#pragma once

// A learning rate that decays by layer, from the head down to the stem.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "encoding/train/parameter_groups.hpp"

namespace encoding {

namespace detail {

inline void require_layer_decay(float decay) {
  require(decay > 0 && decay <= 1, "`layer_decay` is ", decay,
          ", but must be above 0 and at most 1");
}

/// The numbered module that holds a tensor's layer: "layer1.0" for "layer1.0.conv1.weight", and
/// "stages.1.blocks.2" for "stages.1.blocks.2.mlp.fc1.weight". Empty if there is none.
inline std::string numbered_owner(std::string_view name) {
  std::vector<std::string_view> parts;
  for (std::size_t dot = 0; (dot = name.find('.')) != std::string_view::npos;) {
    parts.push_back(name.substr(0, dot));
    name.remove_prefix(dot + 1);
  }
  if (!parts.empty()) parts.pop_back();  // The layer itself is no block, even with a number.

  constexpr std::string_view digits = "0123456789";
  const auto is_number = [&](std::size_t i) {
    return i < parts.size() && parts[i].find_first_not_of(digits) == std::string_view::npos;
  };
  std::string owner;
  bool is_numbered = false;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const bool lists_blocks = (parts[i] == "blocks" || parts[i] == "layers") && is_number(i + 1);
    if (is_numbered && !is_number(i) && !lists_blocks) break;
    owner += text(i > 0 ? "." : "", parts[i]);
    is_numbered = parts[i].find_last_of(digits) == parts[i].size() - 1;
  }
  return is_numbered ? owner : "";
}

/// The numbered owners that hold no other one, and so are blocks and not stages.
inline std::vector<std::string> blocks_of(const Parameters& backbone, std::size_t prefix_length) {
  std::set<std::string> owners;
  for (const NamedParameter& entry : backbone) {
    const std::string owner = numbered_owner(std::string_view(entry.name).substr(prefix_length));
    if (!owner.empty()) owners.insert(entry.name.substr(0, prefix_length) + owner);
  }
  std::vector<std::string> blocks;
  for (const std::string& owner : owners) {
    const auto inner = owners.lower_bound(owner + '.');
    if (inner == owners.end() || !inner->starts_with(owner + '.')) blocks.push_back(owner);
  }
  return blocks;
}

/// The prefixes of the parameters at each depth, from the stem on.
inline std::vector<std::vector<std::string>> prefixes_by_depth(const Parameters& backbone,
                                                               std::size_t prefix_length) {
  const std::vector<std::string> blocks = blocks_of(backbone, prefix_length);
  std::vector<std::vector<std::string>> depths(1);
  std::set<std::string> placed;
  std::vector<std::string> loose;  // The parameters since the last block that are in none.
  const auto place_loose = [&] {
    depths.back().insert(depths.back().end(), loose.begin(), loose.end());
    loose.clear();
  };
  bool has_weight = false;
  for (const NamedParameter& entry : backbone) {
    const bool is_weight = entry.parameter.role() == Role::weight;
    const auto block = std::ranges::find_if(
        blocks, [&](const std::string& prefix) { return is_name_under(entry.name, prefix); });
    if (block == blocks.end()) {
      // In a backbone with no blocks, each convolution or linear layer counts as one.
      if (blocks.empty() && is_weight && has_weight) depths.emplace_back();
      loose.push_back(entry.name);
      if (blocks.empty() || depths.size() == 1) place_loose();
    } else if (placed.insert(*block).second) {
      if (!depths.front().empty()) depths.emplace_back();  // The first block may be the stem.
      loose.push_back(*block);
      place_loose();
    }
    has_weight = has_weight || is_weight;
  }
  place_loose();
  return depths;
}

}  // namespace detail

/// Groups for `Sgd` or `AdamW` that give the backbone's last block `decay` times the learning rate,
/// each block before it `decay` times that of the next, and the stem or the embeddings the least.
/// Other parameters keep the full rate. As in timm, what lies between two blocks goes with the
/// later one, and what follows the last block with that. Blocks are found by the numbers in names.
///
///     AdamW adamw(context, parameters, {.groups = layer_decay_groups(parameters, 0.75F)});
inline std::vector<ParameterGroup> layer_decay_groups(const Parameters& parameters, float decay,
                                                      const std::string& backbone = "pretrained") {
  detail::require_layer_decay(decay);
  if (decay == 1) return {};
  const std::string prefix =
      backbone.empty() || backbone.ends_with('.') ? backbone : backbone + '.';
  Parameters own = parameters;
  std::erase_if(own, [&](const NamedParameter& entry) {
    return !entry.name.starts_with(prefix) || entry.parameter.role() == Role::statistic;
  });
  detail::require(!own.empty(), "`layer_decay` needs a backbone, and no parameter's name begins ",
                  "with '", prefix, "'; give the backbone that name in the network's visit()");

  const std::vector<std::vector<std::string>> depths =
      detail::prefixes_by_depth(own, prefix.size());
  std::vector<ParameterGroup> groups;
  for (std::size_t depth = 0; depth < depths.size(); ++depth) {
    const double rate = std::pow(decay, static_cast<double>(depths.size() - depth));
    for (const std::string& name : depths[depth]) {
      groups.push_back({.prefix = name, .rate = static_cast<float>(rate)});
    }
  }
  return groups;
}

}  // namespace encoding
