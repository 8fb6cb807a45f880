#pragma once

// A model as a tree, with each layer's output, parameters and floating-point operations.

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdio>
#include <optional>
#include <ostream>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "encoding/nn/layer_call.hpp"

namespace encoding {

/// A module and its parts. The counts include those of the parts. It prints as a table.
struct ModelSummary {
  std::string name{};  ///< in its owner; empty for a layer such as a ReLU
  std::string path{};  ///< in the state dict; its owner's, if it has no name
  std::string type{};  ///< the module's `description()` if it has one, else the name of its type
  std::optional<Shape> output{};
  Index parameters = 0;  ///< frozen or not, without running statistics
  double flop = 0;       ///< of convolutions and matrix products; a multiply-add is two
  std::vector<ModelSummary> parts{};

  /// The first part with that path, at any depth; null if there is none.
  [[nodiscard]] const ModelSummary* find(std::string_view wanted) const {
    if (path == wanted) return this;
    for (const ModelSummary& part : parts) {
      if (const ModelSummary* const found = part.find(wanted)) return found;
    }
    return nullptr;
  }
  /// The same counts, with only so many levels of parts.
  [[nodiscard]] ModelSummary to_depth(int levels) const {
    ModelSummary top{name, path, type, output, parameters, flop, {}};
    if (levels <= 0) return top;
    for (const ModelSummary& part : parts) top.parts.push_back(part.to_depth(levels - 1));
    return top;
  }
};

namespace detail {

/// Learns a model's modules from a visit, and then their work from a pass.
class SummaryBuilder final : private LayerWatcher, public Meter {
 public:
  explicit SummaryBuilder(const LayerRef& model) : nodes_(1), open_{0} {
    unwrap(model);
    const auto add = [this](const std::string&, Parameter& parameter) {
      const auto is_same = [&](const auto& owned) { return owned.first == &parameter; };
      if (parameter.role() == Role::statistic || std::ranges::any_of(owners_, is_same)) return;
      owners_.emplace_back(&parameter, open_.back());
      nodes_[open_.back()].own.parameters += parameter.shape().count();
    };
    model.visit(model.id.address, Visitor(add, this));
  }

  void enter(LayerId layer) override { open_.push_back(node_of(layer).value_or(open_.back())); }
  void leave() override { open_.pop_back(); }
  void note_output(LayerId layer, Shape shape) override {
    if (const auto node = node_of(layer)) nodes_[*node].own.output = shape;
  }
  void count(double flop, const float* weights) override {
    const auto owned = std::ranges::find_if(owners_, [&](const auto& entry) {
      return weights != nullptr && entry.first->value().data() == weights;
    });
    nodes_[owned != owners_.end() ? owned->second : open_.back()].own.flop += flop;
  }

  /// As in the state dict, the parts of a module without a name count as its owner's.
  [[nodiscard]] ModelSummary result(std::size_t node = 0) const {
    ModelSummary whole = nodes_[node].own;
    for (const std::size_t child : nodes_[node].children) {
      ModelSummary part = result(child);
      whole.parameters += part.parameters;
      whole.flop += part.flop;
      if (part.name.empty() && !part.parts.empty()) {
        for (ModelSummary& inner : part.parts) whole.parts.push_back(std::move(inner));
      } else if (part.type != "Identity") {
        whole.parts.push_back(std::move(part));
      }
    }
    return whole;
  }

 private:
  struct Node {
    ModelSummary own;
    std::vector<std::size_t> children{};
  };

  void enter(const LayerRef& layer, std::string_view name, const std::string& path) override {
    nodes_[open_.back()].children.push_back(nodes_.size());
    open_.push_back(nodes_.size());
    nodes_.push_back({.own = {.name = std::string(name), .path = path}});
    unwrap(layer);
  }
  void unwrap(const LayerRef& layer) override {
    layers_.emplace_back(layer.id, open_.back());
    nodes_[open_.back()].own.type = layer.label();
  }
  [[nodiscard]] std::optional<std::size_t> node_of(LayerId layer) const {
    for (const auto& [id, node] : layers_) {
      if (id == layer) return node;
    }
    return std::nullopt;
  }

  std::vector<Node> nodes_;
  std::vector<std::size_t> open_;  // the nodes from the model down to the one at work
  std::vector<std::pair<LayerId, std::size_t>> layers_;
  std::vector<std::pair<const Parameter*, std::size_t>> owners_;
};

/// 25,557,032
inline std::string grouped_digits(Index count) {
  std::string digits = std::to_string(count);
  for (Index at = std::ssize(digits) - 3; at > 0; at -= 3) {
    digits.insert(static_cast<std::size_t>(at), ",");
  }
  return digits;
}

/// 8.18 G
inline std::string with_si_prefix(double value) {
  constexpr std::string_view prefixes = " kMGTP";
  std::size_t power = 0;
  for (; value >= 999.995 && power + 1 < prefixes.size(); ++power) value /= 1000;
  std::array<char, 32> digits{};
  std::snprintf(digits.data(), digits.size(), "%.*f %c", power > 0 ? 2 : 0, value, prefixes[power]);
  return digits.data();
}

using SummaryRow = std::array<std::string, 4>;

inline void add_summary_rows(const ModelSummary& layer, std::size_t depth,
                             std::vector<SummaryRow>& rows) {
  const std::optional<Shape>& out = layer.output;
  rows.push_back(
      {text(std::string(2 * depth, ' '), layer.name, layer.name.empty() ? "" : ": ", layer.type),
       out ? text(out->batch, 'x', out->height, 'x', out->width, 'x', out->channels) : "",
       layer.parameters > 0 ? grouped_digits(layer.parameters) : "",
       layer.flop > 0 ? with_si_prefix(layer.flop) : ""});
  for (const ModelSummary& part : layer.parts) add_summary_rows(part, depth + 1, rows);
}

}  // namespace detail

/// A line for each layer. Columns that no layer fills are left out.
inline std::ostream& operator<<(std::ostream& stream, const ModelSummary& summary) {
  std::vector<detail::SummaryRow> rows{{"layer", "output NxHxWxC", "parameters", "FLOP"}};
  detail::add_summary_rows(summary, 0, rows);
  std::array<std::size_t, 4> widths{};
  for (std::size_t column = 0; column < widths.size(); ++column) {
    for (std::size_t row = 1; row < rows.size(); ++row) {
      widths[column] = std::max(widths[column], rows[row][column].size());
    }
    if (widths[column] > 0) widths[column] = std::max(widths[column], rows[0][column].size());
  }
  for (const detail::SummaryRow& row : rows) {
    std::string line = row[0] + std::string(widths[0] - row[0].size(), ' ');
    for (std::size_t column = 1; column < widths.size(); ++column) {
      if (widths[column] == 0) continue;
      line.append(widths[column] + 2 - row[column].size(), ' ').append(row[column]);
    }
    stream << line.erase(line.find_last_not_of(' ') + 1) << '\n';
  }
  return stream;
}

/// The tree and its parameters. The model need not be initialised.
template <Visitable M>
ModelSummary summary_of(M& model) {
  return detail::SummaryBuilder(detail::layer_ref(model)).result();
}

/// Also the outputs and the operations of the forward pass that `pass(tape)` runs, for a model with
/// any inputs. It records no gradients, and batch norms keep their running statistics.
template <Backend B, Visitable M, std::invocable<Tape<B>&> Pass>
ModelSummary summary_of(Context<B>& context, M& model, const Pass& pass,
                        const TapeOptions& options = inference) {
  detail::SummaryBuilder builder(detail::layer_ref(model));
  const detail::MeterScope<B> scope(context, builder);
  Tape tape(context, detail::without_effects(options));
  detail::as_layer(tape, model, [&] { return pass(tape); });
  return builder.result();
}

/// Also the outputs and the operations for images of that shape, from one pass over zeros.
///
///     std::cout << summary_of(context, net, {2, 480, 480, 3}).to_depth(2);
template <Backend B, Visitable M>
  requires std::invocable<M&, Tape<B>&, const Variable&>
ModelSummary summary_of(Context<B>& context, M& model, Shape images,
                        const TapeOptions& options = inference) {
  const Variable zeros = context.zeros(images, context.activation_type());
  return summary_of(context, model, [&](Tape<B>& tape) { return model(tape, zeros); }, options);
}

}  // namespace encoding
