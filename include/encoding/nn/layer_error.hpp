#pragma once

// Puts a layer's name before the errors that it throws. Nothing is tracked while a pass runs: on
// the way out, the first module with parameters learns its own path from their names.

#include <optional>
#include <string>
#include <string_view>
#include <typeinfo>
#include <utility>

#include "encoding/nn/visitor.hpp"

namespace encoding::detail {

class LayerError : public InputError {
 public:
  LayerError(const std::string& place, const std::string& cause, std::optional<LayerId> unplaced)
      : InputError(place + ": " + cause), cause_at_(place.size() + 2), unplaced_(unplaced) {}

  [[nodiscard]] const char* cause() const { return what() + cause_at_; }
  /// The layer that threw, for as long as its full path is not known.
  [[nodiscard]] const std::optional<LayerId>& unplaced() const { return unplaced_; }

 private:
  std::size_t cause_at_;
  std::optional<LayerId> unplaced_;
};

/// Looks for one layer among the parts of a module.
struct LayerFinder final : LayerWatcher {
  LayerId wanted;
  std::string label;
  std::string path;       // within the module
  bool has_name = false;  // else `path` is that of the layer's owner

  void enter(const LayerRef& layer, std::string_view name, const std::string& at) override {
    latest_path_ = at;
    latest_has_name_ = !name.empty();
    unwrap(layer);
  }
  void leave() override {}
  void unwrap(const LayerRef& layer) override {
    if (layer.id != wanted) return;
    label = layer.label();
    path = latest_path_;
    has_name = latest_has_name_;
  }

 private:
  std::string latest_path_;
  bool latest_has_name_ = false;
};

/// Throws the error again, with what `layer` knows of its place. Call it while handling the error.
[[noreturn]] ENCODING_COLD inline void rethrow_from(const LayerRef& layer,
                                                    const InputError& error) {
  const auto* const earlier = dynamic_cast<const LayerError*>(&error);
  // A user's own kind of error keeps its type.
  if (earlier != nullptr ? !earlier->unplaced() : typeid(error) != typeid(InputError)) throw;

  LayerFinder finder;
  finder.wanted = earlier != nullptr ? *earlier->unplaced() : layer.id;
  finder.label = finder.wanted.type();
  finder.unwrap(layer);
  std::optional<std::string> prefix;
  const auto learn_prefix = [&](const std::string& name, Parameter& parameter) {
    const std::string& full = parameter.name();
    if (!prefix && full.ends_with(name)) prefix = full.substr(0, full.size() - name.size());
  };
  layer.visit(layer.id.address, Visitor(learn_prefix, &finder));

  std::string path = prefix.value_or("") + finder.path;
  if (path.ends_with('.')) path.pop_back();
  const std::string& type = finder.label;
  std::string place = type;
  if (!path.empty()) {
    place = finder.has_name || finder.wanted == layer.id ? text("layer ", path, " (", type, ")")
                                                         : text(type, " in layer ", path);
  }
  throw LayerError(place, earlier != nullptr ? earlier->cause() : error.what(),
                   prefix ? std::nullopt : std::optional(finder.wanted));
}

}  // namespace encoding::detail
