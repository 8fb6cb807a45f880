#pragma once

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "encoding/io/weights.hpp"
#include "encoding/io/weights/pickle.hpp"
#include "encoding/io/weights/weights_file.hpp"

namespace encoding::detail {

/// The attribute of an exported state dict that holds its `Metadata`.
inline constexpr std::string_view torch_metadata_attribute = "encoding_metadata";

/// Metadata that reading adds to a checkpoint with an exponential moving average (EMA) of its
/// weights: the entry with the EMA that was read, or the entry with one that was passed over.
inline constexpr const char* ema_taken_key = "ema.taken";
inline constexpr const char* ema_unused_key = "ema.unused";

/// The name without what PyTorch's wrappers add: DataParallel's leading `module.`, and anywhere the
/// parts of `compile`, FSDP, activation checkpointing and Lightning's strategies.
inline std::string unwrapped(std::string_view name) {
  constexpr std::array<std::string_view, 6> anywhere{
      "_orig_mod.",       "_fsdp_wrapped_module.", "_fpw_module.", "_checkpoint_wrapped_module.",
      "_forward_module.", "_original_module."};
  std::string result;
  for (std::size_t dot = name.find('.'); dot != std::string_view::npos; dot = name.find('.')) {
    const std::string_view part = name.substr(0, dot + 1);
    const bool is_wrapper =
        std::ranges::count(anywhere, part) > 0 || (result.empty() && part == "module.");
    if (!is_wrapper) result += part;
    name.remove_prefix(part.size());
  }
  return result += name;
}

/// What a checkpoint's pickle holds: the network's tensors, and the plain values beside them.
class TorchContents {
 public:
  /// A tensor's name, and its arguments: (storage, offset, shape, strides, ...).
  using Tensors = std::vector<std::pair<std::string, const Pickled*>>;

  TorchContents(const WeightsFile& file, const Pickled& root) : file_(file) {
    tensors_ = weights_in(root, 0);
    require(!tensors_.empty(), file.path().string(),
            " holds no named tensors; save it with torch.save(model.state_dict(), ...)");
    note(root, "", 0);
    choose_ema(root);
  }

  [[nodiscard]] const Tensors& tensors() const { return tensors_; }
  [[nodiscard]] const Metadata& metadata() const { return metadata_; }

 private:
  using Kind = Pickled::Kind;
  using Entries = std::vector<Pickled::Entry>;

  /// Where trainers keep the weights, the likeliest first.
  static constexpr std::array wrappers{
      "state_dict", "model_state_dict", "model_state", "model", "module", "net", "network"};
  /// Entries of a checkpoint that are large and serve only the trainer that wrote them, so they are
  /// not kept as metadata.
  static constexpr std::array<std::string_view, 3> unnoted{"optimizer", "param_schedulers",
                                                           "message_hub"};

  // Values may be shared or cyclic, so that a small pickle unfolds without end. All walks pay.
  void spend(std::size_t work) {
    constexpr std::size_t budget = 1 << 26;
    spent_ += work + 16;
    if (spent_ > budget + file_.size()) {
      file_.over_limit("its names and metadata unfold to more than the limit of ", budget,
                       " bytes");
    }
  }

  Entries entries_of(const Pickled& value) {
    const Pickled& pairs = value.argument(0);  // Python 2 gave an OrderedDict a list of them.
    spend(value.entries.size() + pairs.items.size());
    Entries entries = value.entries;
    if (value.maker_name() == "collections.OrderedDict") {
      for (const Pickled* pair : pairs.items) entries.emplace_back(&pair->item(0), &pair->item(1));
    }
    return entries;
  }

  static const Pickled* tensor_in(const Pickled& value) {
    const bool parameter = value.maker_name().starts_with("torch._utils._rebuild_parameter") ||
                           value.maker_name() == "torch.nn.parameter.Parameter";
    const Pickled& data = parameter ? value.argument(0) : value;
    const bool subclass = data.maker_name() == "torch._tensor._rebuild_from_type_v2";
    const std::string_view maker = subclass ? data.argument(0).text : data.maker_name();
    if (maker != "torch._utils._rebuild_tensor_v2" && maker != "torch._utils._rebuild_tensor") {
      return nullptr;
    }
    return subclass ? &data.argument(2) : data.arguments;
  }

  // The tensors of a state dict, or those that the state dict of a whole saved model would have.
  void collect(const Pickled& holder, const std::string& prefix, int depth, Tensors& tensors) {
    if (depth > 100) file_.damaged("its model contains itself");
    const auto add = [&](const Pickled& dict, const Pickled& except) {
      for (const auto& [key, value] : entries_of(dict)) {
        const Pickled* tensor = tensor_in(*value);
        if (tensor == nullptr || key->kind != Kind::text) continue;
        spend(prefix.size() + key->text.size() + except.items.size());
        if (std::ranges::count(except.items, key->text, &Pickled::text) == 0) {
          tensors.emplace_back(prefix + key->text, tensor);
        }
      }
    };
    add(holder, {});
    if (holder.state == nullptr) return;
    spend(holder.state->entries.size());
    const Pickled& transient = holder.attribute("_non_persistent_buffers_set");
    add(holder.attribute("_parameters"), {});
    add(holder.attribute("_buffers"),
        transient.maker != nullptr ? transient.argument(0) : transient);
    for (const auto& [key, child] : entries_of(holder.attribute("_modules"))) {
      spend(prefix.size() + key->text.size());
      collect(*child, prefix + key->text + '.', depth + 1, tensors);
    }
  }

  static bool has_layer(const Tensors& tensors) {
    return std::ranges::any_of(tensors, [](const auto& tensor) {
      return has_leaf(tensor.first, "weight") && tensor.second->item(2).items.size() > 1;
    });
  }

  /// The weights under one of the usual names.
  Tensors wrapped_in(const Pickled& holder, int depth) {
    spend(holder.entries.size());
    for (const char* key : wrappers) {
      if (Tensors tensors = weights_in(holder.at(key), depth + 1); !tensors.empty()) return tensors;
    }
    return {};
  }

  Tensors weights_in(const Pickled& holder, int depth) {
    if (depth > 3 || holder.kind == Kind::none) return {};
    spend(holder.items.size());
    Tensors tensors = wrapped_in(holder, depth);
    if (!tensors.empty()) return tensors;
    collect(holder, "", 0, tensors);

    // Under a name that we do not know, the weights are what outnumbers the loose tensors, and far
    // outnumbers any other entry, such as a loss's class weights.
    struct Candidate {
      const Pickled* key;
      const Pickled* state_dict;
      Tensors tensors;
    };
    std::vector<Candidate> candidates;
    Entries children = entries_of(holder);
    for (const Pickled* item : holder.items) children.emplace_back(&holder, item);
    for (const auto& [key, child] : children) {
      Tensors inner;
      collect(*child, "", 0, inner);
      if (inner.empty() && tensors.empty()) inner = wrapped_in(*child, depth + 1);
      if (inner.size() > tensors.size()) candidates.push_back({key, child, std::move(inner)});
    }
    const Pickled* state_dict = &holder;
    const auto chosen = std::ranges::max_element(
        candidates, {}, [](const Candidate& each) { return each.tensors.size(); });
    for (const Candidate& other : candidates) {
      constexpr std::size_t margin = 8;
      const bool is_small = margin * other.tensors.size() < chosen->tensors.size();
      // A layer, such as a head that is saved apart, may be a part of the network.
      if (&other == &*chosen || (is_small && !has_layer(other.tensors))) continue;
      refuse(file_.path().string(), " holds several sets of weights ('",
             printable(chosen->key->text), "' and '", printable(other.key->text),
             "'); save the one that you want by itself");
    }
    if (chosen != candidates.end()) {
      tensors = std::move(chosen->tensors);
      state_dict = chosen->state_dict;
    }
    if (!tensors.empty()) note(state_dict->attribute(torch_metadata_attribute), "", 0);
    return tensors;
  }

  static bool has_all_names(const Tensors& tensors, const Tensors& wanted) {
    std::set<std::string> names;
    for (const auto& tensor : tensors) names.insert(unwrapped(tensor.first));
    return std::ranges::all_of(
        wanted, [&](const auto& tensor) { return names.contains(unwrapped(tensor.first)); });
  }

  // timm's loader prefers `state_dict_ema`, then `model_ema`, which is also where torchvision's
  // training script keeps the EMA that it tests. mmengine swaps the two sets as it saves: its
  // `state_dict` is the EMA, and its `ema_state_dict` the raw weights and a count of steps.
  void choose_ema(const Pickled& root) {
    for (const char* key : {"state_dict_ema", "model_ema"}) {
      Tensors averaged;
      collect(root.at(key), "", 0, averaged);
      if (!has_all_names(averaged, tensors_)) continue;
      tensors_ = std::move(averaged);
      metadata_[ema_taken_key] = key;
      return;
    }
    if (tensor_in(root.at("ema_state_dict").at("steps")) != nullptr &&
        root.at("state_dict").kind != Kind::none) {
      metadata_[ema_taken_key] = "state_dict";
      return;
    }
    for (const auto& [key, value] : entries_of(root)) {
      spend(key->text.size());
      if (text('_', lower_case(key->text), '_').find("_ema_") == std::string::npos) continue;
      Tensors averaged;
      collect(*value, "", 0, averaged);
      if (!averaged.empty() && averaged != tensors_) metadata_[ema_unused_key] = key->text;
    }
  }

  void note(const Pickled& dict, const std::string& prefix, int depth) {
    for (const auto& [key, value] : entries_of(dict)) {
      if (key->kind != Kind::text || std::ranges::count(unnoted, key->text) > 0) continue;
      spend(prefix.size() + key->text.size());
      if (const std::optional<nlohmann::json> json = plain(*value, 0)) {
        metadata_[prefix + key->text] =
            json->is_string()
                ? value->text
                : json->dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
      } else if (depth < 8 && value != &dict) {
        note(*value, prefix + key->text + '.', depth + 1);
      }
    }
  }

  // Numbers, text and lists of them. Long lists are histories, which nobody reads from here.
  std::optional<nlohmann::json> plain(const Pickled& value, int depth) {
    spend(value.text.size());
    if (value.kind == Kind::none) return nlohmann::json();
    if (value.kind == Kind::boolean) return nlohmann::json(value.integer != 0);
    if (value.kind == Kind::integer) return nlohmann::json(value.integer);
    if (value.kind == Kind::real) return nlohmann::json(value.real);
    if (value.kind == Kind::text) return nlohmann::json(value.text);
    if (value.kind != Kind::list || depth == 2 || value.items.size() > 65'535) return std::nullopt;
    nlohmann::json list = nlohmann::json::array();
    for (const Pickled* item : value.items) {
      std::optional<nlohmann::json> json = plain(*item, depth + 1);
      if (!json) return std::nullopt;
      list.push_back(std::move(*json));
    }
    return list;
  }

  const WeightsFile& file_;
  std::size_t spent_ = 0;
  Tensors tensors_;
  Metadata metadata_;
};

}  // namespace encoding::detail
