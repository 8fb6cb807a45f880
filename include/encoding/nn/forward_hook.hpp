#pragma once

// Reading the outputs of a model's layers, by their names in the state dict.

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <functional>
#include <optional>
#include <ostream>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "encoding/autograd/inspect.hpp"
#include "encoding/core/words.hpp"
#include "encoding/nn/layer_call.hpp"

namespace encoding {

namespace detail {

/// Learns a model's layers from a visit, and then passes on each one's output as it runs.
class OutputReader final : private LayerWatcher, public Meter {
 public:
  struct Layer {
    std::string path;  ///< Its owner's, if it has no name.
    bool has_name = false;
    std::string type{};
    std::vector<LayerId> ids{};  ///< Its own, and those of the modules that it only wraps.
  };
  using Callback = std::function<void(const Layer&, const Variable&)>;

  OutputReader(const LayerRef& model, Callback callback) : callback_(std::move(callback)) {
    layers_.push_back({});
    unwrap(model);
    model.visit(model.id.address, Visitor([](const std::string&, Parameter&) {}, this));
  }

  [[nodiscard]] std::vector<std::string> names() const {
    std::vector<std::string> all;
    for (const Layer& layer : layers_) {
      if (layer.has_name) all.push_back(layer.path);
    }
    return all;
  }

  void require_known(const std::string& name) const {
    const std::vector<std::string> known = names();
    if (std::ranges::find(known, name) != known.end()) return;
    refuse("the model has no layer '", printable(name), "'; ",
           known.empty() ? "name its layers in `visit`"
                         : "the nearest names are " + listed(nearest_paths(name, known)));
  }

  [[nodiscard]] bool reads_outputs() const override { return true; }
  void enter(LayerId layer) override { running_.push_back(find(layer)); }
  void leave() override {
    if (!running_.empty()) running_.pop_back();  // A visit leaves layers too.
  }
  void note_value(LayerId id, const Variable& output) override {
    // A wrapper and `run_module` enter a layer again. The outermost call has its output.
    const Layer* const layer = find(id);
    if (layer != nullptr && std::ranges::count(running_, layer) <= 1) callback_(*layer, output);
  }

 private:
  /// Three of the names. One that differs only by whole parts at an end counts as near.
  static std::vector<std::string> nearest_paths(const std::string& typed,
                                                std::vector<std::string> paths) {
    std::vector<std::pair<std::size_t, std::string>> ranked;
    for (std::string& path : paths) {
      const bool lacks_front = path.ends_with('.' + typed);
      const bool owns_typed = path == typed.substr(0, typed.rfind('.'));
      const std::size_t edits = edit_distance(std::string_view(typed).substr(0, 200), path);
      ranked.emplace_back(lacks_front ? 0 : (owns_typed ? 2 : edits), std::move(path));
    }
    std::ranges::sort(ranked);
    paths.resize(std::min<std::size_t>(paths.size(), 3));
    for (std::size_t i = 0; i < paths.size(); ++i) paths[i] = ranked[i].second;
    return paths;
  }

  void enter(const LayerRef& layer, std::string_view name, const std::string& path) override {
    layers_.push_back({path, !name.empty()});
    unwrap(layer);
  }
  void unwrap(const LayerRef& layer) override {
    layers_.back().ids.push_back(layer.id);
    layers_.back().type = layer.label();
  }
  [[nodiscard]] const Layer* find(LayerId id) const {
    for (const Layer& layer : layers_) {
      if (std::ranges::find(layer.ids, id) != layer.ids.end()) return &layer;
    }
    return nullptr;
  }

  Callback callback_;
  std::vector<Layer> layers_;
  std::vector<const Layer*> running_;
};

}  // namespace detail

/// The names of a model's layers, at every depth, in the order of the state dict.
template <Visitable M>
std::vector<std::string> layer_names(M& model) {
  return detail::OutputReader(detail::layer_ref(model), {}).names();
}

/// While it lives, it calls a function with the output of each named layer that runs on the
/// context. Layers then neither fuse nor fold, so each output is the layer's own. The variable is
/// on the pass's tape, and a loss may use it. A context has one hook at a time, and the model must
/// not move meanwhile.
///
///     ForwardHook hook(context, net, [&](const std::string& name, const Variable& output) {...});
template <Backend B>
class ForwardHook {
 public:
  using Callback = std::function<void(const std::string& name, const Variable& output)>;

  template <Visitable M>
  ForwardHook(Context<B>& context, M& model, Callback callback)
      : ForwardHook(context, model, layer_names(model), std::move(callback)) {}
  /// For those layers alone. Throws InputError, with the nearest names, for an unknown one.
  template <Visitable M>
  ForwardHook(Context<B>& context, M& model, std::vector<std::string> names, Callback callback)
      : names_(std::move(names)),
        callback_(std::move(callback)),
        reader_(detail::layer_ref(model),
                [this](const detail::OutputReader::Layer& layer, const Variable& output) {
                  if (layer.has_name && std::ranges::find(names_, layer.path) != names_.end()) {
                    callback_(layer.path, output);
                  }
                }),
        scope_(context, reader_) {
    detail::require(!scope_.hides_another(),
                    "ForwardHook: the context has a hook already; let that one end first, or give "
                    "it all the names");
    for (const std::string& name : names_) reader_.require_known(name);
  }

 private:
  std::vector<std::string> names_;
  Callback callback_;
  detail::OutputReader reader_;
  detail::MeterScope<B> scope_;
};

/// The output of the layer with that name in the state dict; the last, if it runs several times.
/// The pass records no gradients, and batch norms keep their running statistics. Throws InputError
/// if there is no such layer, or if it did not run.
///
///     Tensor map = layer_output(context, net, images, "pretrained.layer1.0.bn1");
template <Backend B, Visitable M>
  requires std::invocable<M&, Tape<B>&, const Variable&>
Tensor layer_output(Context<B>& context, M& model, const Variable& input, const std::string& name,
                    const TapeOptions& options = inference) {
  Tensor found;
  const ForwardHook<B> hook(
      context, model, {name},
      [&](const std::string& /*name*/, const Variable& output) { found = output.value(); });
  Tape tape(context, detail::without_effects(options));
  model(tape, input);
  detail::require(static_cast<bool>(found), "the layer ", name,
                  " gave no output in this pass; if it runs only in training, pass "
                  "{.training = true}, and if your code calls it, do that through run_module()");
  return found;
}

/// A layer whose output has a NaN or an infinity. It prints as a few lines.
struct NonFiniteLayer {
  std::string name{};  ///< Its owner's, if it has none.
  std::string type{};  ///< As in a summary; "input" if the model's input is not finite.
  /// The named layer that finished last before it. Operations between the two may be at fault.
  std::string previous{};
  TensorInfo output{};
};

/// The layer, the one before it, and its output.
inline std::ostream& operator<<(std::ostream& stream, const NonFiniteLayer& layer) {
  stream << "first not finite: " << layer.name << (layer.name.empty() ? "(" : " (") << layer.type
         << ')' << (layer.previous.empty() ? "" : ", after ") << layer.previous;
  return stream << '\n' << layer.output;
}

/// The first layer to give a value that is not finite in the pass that `pass(tape)` runs, if any.
/// The pass records no gradients, and batch norms keep their running statistics.
template <Backend B, Visitable M, std::invocable<Tape<B>&> Pass>
std::optional<NonFiniteLayer> first_non_finite(Context<B>& context, M& model, const Pass& pass,
                                               const TapeOptions& options = inference) {
  std::optional<NonFiniteLayer> first;
  std::string previous;
  const auto look = [&](const detail::OutputReader::Layer& layer, const Variable& output) {
    if (first) return;
    TensorInfo info = inspect(context, output);
    if (!info.is_finite()) first = {layer.path, layer.type, previous, std::move(info)};
    if (layer.has_name) previous = layer.path;
  };
  detail::OutputReader reader(detail::layer_ref(model), look);
  const detail::MeterScope<B> scope(context, reader);
  Tape tape(context, detail::without_effects(options));
  detail::as_layer(tape, model, [&] { return pass(tape); });
  return first;
}

/// The same for a model with one input, which is looked at first.
///
///     if (const auto layer = first_non_finite(context, net, images)) std::cout << *layer << '\n';
template <Backend B, Visitable M>
  requires std::invocable<M&, Tape<B>&, const Variable&>
std::optional<NonFiniteLayer> first_non_finite(Context<B>& context, M& model, const Variable& input,
                                               const TapeOptions& options = inference) {
  TensorInfo info = inspect(context, input);
  if (!info.is_finite()) return NonFiniteLayer{.type = "input", .output = std::move(info)};
  return first_non_finite(
      context, model, [&](Tape<B>& tape) { return model(tape, input); }, options);
}

}  // namespace encoding
