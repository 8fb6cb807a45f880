#pragma once

// Reads ONNX files. With ENCODING_ONNX_CASES set to a folder, the models are left there with their
// results, for tests/scripts/check_onnx.py to run.

#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <functional>
#include <protozero/pbf_reader.hpp>
#include <set>
#include <string>
#include <vector>

#include "encoding/io/export_onnx.hpp"
#include "encoding/io/safetensors.hpp"
#include "support/backend.hpp"
#include "support/scratch.hpp"

namespace encoding::testing::onnx_files {

using Texts = std::vector<std::string>;

/// The fields of that number in a message; integers as text.
inline Texts fields(const std::string& message, unsigned number) {
  Texts found;
  for (protozero::pbf_reader reader(message); reader.next(number);) {
    const bool is_integer = reader.wire_type() == protozero::pbf_wire_type::varint;
    found.push_back(is_integer ? std::to_string(reader.get_int64()) : reader.get_string());
  }
  return found;
}
inline std::string field(std::string message, std::initializer_list<unsigned> path) {
  for (const unsigned number : path) message = fields(message, number).at(0);
  return message;
}

struct OnnxFile {
  std::string model;
  std::string graph = field(model, {7});

  /// Of the nodes, after a check that each reads only what is there, and adds a new name.
  [[nodiscard]] Texts types() const {
    std::set<std::string> names{"", field(graph, {11, 1})};
    for (const std::string& tensor : fields(graph, 5))
      CHECK(names.insert(field(tensor, {8})).second);
    Texts all;
    for (const std::string& node : fields(graph, 1)) {
      for (const std::string& input : fields(node, 1)) CHECK(names.contains(input));
      CHECK(names.insert(field(node, {2})).second);
      all.push_back(field(node, {4}));
    }
    CHECK(names.contains(field(graph, {12, 1})));
    return all;
  }
  [[nodiscard]] Index count(const std::string& type) const {
    return std::ranges::count(types(), type);
  }
  [[nodiscard]] bool has(const std::string& type) const { return count(type) > 0; }

  /// Of the input (11) or the output (12).
  [[nodiscard]] Texts axes(unsigned which) const {
    Texts all;
    for (const std::string& axis : fields(field(graph, {which, 2, 1, 2}), 1)) {
      all.push_back(axis.empty() ? "?" : field(axis, {fields(axis, 1).empty() ? 2U : 1U}));
    }
    return all;
  }

  [[nodiscard]] std::vector<float> weights(const std::string& name) const {
    for (const std::string& tensor : fields(graph, 5)) {
      if (field(tensor, {8}) != name) continue;
      const std::string bytes = field(tensor, {9});
      std::vector<float> values(bytes.size() / sizeof(float));
      std::memcpy(values.data(), bytes.data(), bytes.size());
      return values;
    }
    return {};
  }
};

/// Any function as a module, so that the export is compiled once.
struct Custom {
  std::function<Variable(TestTape&, const Variable&)> run;
  std::function<void(const Visitor&)> show = [](const Visitor&) {};

  template <Backend B>
  Variable operator()(Tape<B>& tape, const Variable& x) {
    return run(tape, x);
  }
  void visit(const Visitor& visitor) const { show(visitor); }
};

inline std::vector<float> draws(Index count, float low, float high) {
  const RandomKey key(count);
  std::vector<float> values(count);
  for (Index i = 0; float& value : values) value = low + (high - low) * key.uniform(i++);
  return values;
}

inline constexpr Index map_channels = 8;

/// Leaves a model's inputs and results, by turns, beside its file.
inline void leave_results(const std::filesystem::path& stem, TestContext& context, Custom& net,
                          std::initializer_list<Shape> shapes) {
  StateDict results;
  for (const Shape shape : shapes) {
    TestTape tape(context, inference);
    const Tensor x = context.upload(shape, draws(shape.count(), -2, 2));
    for (const Tensor& tensor : {x, net(tape, x).value()}) {
      const Shape own = tensor.shape();
      results.push_back({std::to_string(results.size()),
                         {own.batch, own.channels, own.height, own.width},
                         to_channels_first(context.download(tensor), own)});
    }
  }
  write_safetensors(stem.string() + ".safetensors", results);
}

/// How a test's model is traced, and at which sizes its files are run.
struct Trial {
  OnnxOptions options{.channels = map_channels, .small_trace = {9, 12}, .large_trace = {16, 21}};
  std::array<Size, 3> sizes{{{7, 30}, {26, 19}, {5, 4}}};
};

/// With the export's own trial sizes.
inline Trial by_default(Size first, Size second, Size third) {
  return {{.channels = map_channels}, {first, second, third}};
}

/// Gives the file for any size, and checks that those for one size compute no shapes.
inline OnnxFile exported(const std::string& name, Custom net, const Trial& trial = {}) {
  TestContext context;
  for (const auto& [label, parameter] : initialize(context, net)) {
    if (parameter.role() != Role::norm && parameter.role() != Role::statistic) continue;
    context.upload(parameter.value(),
                   draws(parameter.shape().count(), label.ends_with("mean") ? -0.5F : 0.5F, 1));
  }
  const auto images = [](Index batch, Size size) {
    return Shape{batch, size.height, size.width, map_channels};
  };
  const Scratch scratch;
  const char* const kept = std::getenv("ENCODING_ONNX_CASES");
  const std::filesystem::path folder = kept != nullptr ? kept : scratch.path();
  export_onnx(folder / (name + ".onnx"), context, net, trial.options);
  if (kept != nullptr) {
    leave_results(
        folder / name, context, net,
        {images(3, trial.sizes[0]), images(1, trial.sizes[1]), images(2, trial.sizes[2])});
  }
  for (const Size size : {trial.sizes[0], trial.sizes[1]}) {
    const std::string stem = folder / detail::text(name, '_', size);
    export_onnx(stem + ".onnx", context, net, {.channels = map_channels, .input_size = size});
    const OnnxFile file{content_of(stem + ".onnx")};
    CHECK_FALSE((file.has("Shape") || file.has("Range")));
    if (kept != nullptr) leave_results(stem, context, net, {images(1, size)});
  }
  return {content_of(folder / (name + ".onnx"))};
}

template <Module M>
OnnxFile exported_layer(const std::string& name, M layer, const Trial& trial = {}) {
  return exported(name,
                  {[&](TestTape& tape, const Variable& x) { return layer(tape, x); },
                   [&](const Visitor& visitor) { visitor("layer", layer); }},
                  trial);
}

}  // namespace encoding::testing::onnx_files
