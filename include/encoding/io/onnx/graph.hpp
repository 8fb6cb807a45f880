#pragma once

// ONNX's messages. The numbers of the fields are those of onnx.proto.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <protozero/pbf_writer.hpp>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "encoding/autograd/onnx_builder.hpp"
#include "encoding/io/atomic_file.hpp"
#include "encoding/io/weights.hpp"

namespace encoding::detail::onnx {

/// A side of an input or an output: a fixed length, a name, or neither.
struct DeclaredAxis {
  Index length = 0;
  std::string name;
};

/// A model in the making. Equal nodes and constants are added once, and weights are fetched one by
/// one as the file is written.
class Graph final : public OnnxNodes {
 public:
  static constexpr Index opset = 17;

  /// Begins the names of the nodes that follow.
  void set_scope(std::string scope) { scope_ = std::move(scope); }

  OnnxValue add_node(const char* type, std::span<const OnnxValue> inputs,
                     std::span<const OnnxAttribute> attributes) override {
    const std::string node = node_fields(type, inputs, attributes);
    const auto [entry, is_new] = made_.emplace(node, OnnxValue());
    if (is_new) entry->second = finish_node(node, next_name(type));
    return entry->second;
  }

  struct Transpose {
    OnnxValue source;
    std::vector<Index> order;
  };
  /// A Transpose that is merged with the one that gave `x`, and is in the file only if a node reads
  /// it. So forms that work with the channels last follow each other with none between them.
  OnnxValue transposed(OnnxValue x, std::vector<Index> order) {
    if (const Transpose* inner = transpose_behind(x)) {
      require(order.size() == inner->order.size(), "a Transpose of ", order.size(),
              " axes is given a tensor of ", inner->order.size());
      for (Index& axis : order) axis = inner->order.at(axis);
      x = inner->source;
    }
    if (std::ranges::is_sorted(order)) return x;
    const OnnxAttribute attribute("perm", std::span<const Index>(order));
    const std::string node = node_fields("Transpose", {&x, 1}, {&attribute, 1});
    const auto [entry, is_new] = made_.emplace(node, OnnxValue());
    if (is_new) {
      entry->second = add_name(next_name("Transpose"));
      unread_nodes_.emplace(entry->second.number, node);
      transposes_.emplace(entry->second.number, Transpose{x, std::move(order)});
    }
    return entry->second;
  }
  /// Null unless `transposed` gave the value.
  [[nodiscard]] const Transpose* transpose_behind(OnnxValue value) const {
    const auto found = transposes_.find(value.number);
    return found == transposes_.end() ? nullptr : &found->second;
  }

  /// Adds a node whose output has this name.
  OnnxValue named(const std::string& name, const char* type, ListView<OnnxValue> inputs,
                  ListView<OnnxAttribute> attributes = {}) {
    return finish_node(node_fields(type, inputs, attributes), name);
  }

  OnnxValue add_constant(DataType type, ListView<Index> sides,
                         std::span<const std::byte> bytes) override {
    const std::string data(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    const auto [entry, is_new] =
        made_.emplace(opening("", type, sides, data.size()) + data, OnnxValue());
    if (is_new) {
      entry->second = add_name(text("/constant_", made_.size()));
      body_ += opening(names_.back(), type, sides, data.size()) + data;
    }
    return entry->second;
  }

  /// Weights, which the file holds only if a node reads them.
  OnnxValue weights(LazyArray array) {
    const auto [entry, is_new] =
        weight_values_.emplace(std::pair(array.name, array.shape), OnnxValue());
    if (is_new) {
      entry->second = add_name("");
      unread_.emplace(entry->second.number, std::move(array));
    }
    return entry->second;
  }

  OnnxValue declare_input(const std::string& name, const std::vector<DeclaredAxis>& axes,
                          onnx::DataType type = onnx::DataType::float32) {
    declare(11, name, axes, type);
    return add_name(name);
  }
  void declare_output(OnnxValue value, const std::vector<DeclaredAxis>& axes,
                      onnx::DataType type = onnx::DataType::float32) {
    declare(12, name_of(value), axes, type);
  }

  void write(const std::filesystem::path& path, const Metadata& metadata) const {
    std::string start = model_fields(metadata);
    std::string graph = body_;
    protozero::pbf_writer(graph).add_string(2, "encoding");
    std::size_t length = graph.size();
    for (const LazyArray& array : weights_) length += opening(array).size() + bytes_of(array);
    open_field(start, 7, length);
    constexpr std::size_t most = 0x7FFF'FFFF;
    require(start.size() + length <= most, "cannot write ", path.string(), ": the model takes ",
            (start.size() + length) >> 20U,
            " MiB, and an ONNX file holds less than 2 GiB; export to .safetensors or .pth");

    AtomicFile file(path);
    file.write(start);
    file.write(graph);
    for (const LazyArray& array : weights_) {
      const std::vector<float> values = array.values();
      file.write(opening(array));
      file.write(std::as_bytes(std::span(values)));
    }
    file.commit();
  }

 private:
  /// Begins a field whose `length` bytes follow.
  static void open_field(std::string& message, std::uint32_t field, std::size_t length) {
    const auto type = static_cast<std::uint32_t>(protozero::pbf_wire_type::length_delimited);
    protozero::add_varint_to_buffer(&message, field << 3U | type);
    protozero::add_varint_to_buffer(&message, length);
  }

  static std::size_t bytes_of(const LazyArray& array) {
    return static_cast<std::size_t>(count_of(array.shape)) * sizeof(float);
  }

  /// An initializer of the graph, up to its raw data.
  static std::string opening(const std::string& name, DataType type, ListView<Index> sides,
                             std::size_t bytes) {
    std::string tensor;
    protozero::pbf_writer out(tensor);
    for (const Index side : sides) out.add_int64(1, side);
    out.add_int32(2, static_cast<int>(type));
    out.add_string(8, name);
    open_field(tensor, 9, bytes);
    std::string field;
    open_field(field, 5, tensor.size() + bytes);
    return field + tensor;
  }
  static std::string opening(const LazyArray& array) {
    return opening(array.name, DataType::float32, array.shape, bytes_of(array));
  }

  /// All of a ModelProto but its graph.
  static std::string model_fields(const Metadata& metadata) {
    constexpr Index ir_version = 8;
    std::string model;
    protozero::pbf_writer out(model);
    out.add_int64(1, ir_version);
    out.add_string(2, "encoding");
    protozero::pbf_writer(out, 8).add_int64(2, opset);
    for (const auto& [key, value] : metadata) {
      protozero::pbf_writer entry(out, 14);
      entry.add_string(1, key);
      entry.add_string(2, value);
    }
    return model;
  }

  OnnxValue add_name(std::string name) {
    names_.push_back(std::move(name));
    return {std::ssize(names_) - 1};
  }

  [[nodiscard]] std::string next_name(const char* type) const {
    return text(scope_, '/', type, '_', made_.size());
  }

  const std::string& name_of(OnnxValue value) {
    if (auto node = unread_nodes_.extract(value.number)) {
      write_node(std::move(node.mapped()), names_[value.number]);
    }
    if (auto unread = unread_.extract(value.number)) {
      LazyArray& array = unread.mapped();
      while (!taken_.insert(array.name).second) array.name += '_';
      names_[value.number] = array.name;
      weights_.push_back(std::move(array));
    }
    return names_.at(value.number);
  }

  /// A NodeProto without its output.
  std::string node_fields(const char* type, std::span<const OnnxValue> inputs,
                          std::span<const OnnxAttribute> attributes) {
    using Kind = OnnxAttribute::Kind;
    std::string node;
    protozero::pbf_writer out(node);
    for (const OnnxValue input : inputs) out.add_string(1, name_of(input));
    out.add_string(4, type);
    for (const OnnxAttribute& attribute : attributes) {
      protozero::pbf_writer field(out, 5);
      field.add_string(1, attribute.name);
      if (attribute.kind == Kind::real) field.add_float(2, attribute.real);
      if (attribute.kind == Kind::integer) field.add_int64(3, attribute.integer);
      if (attribute.kind == Kind::word) field.add_string(4, attribute.word);
      for (const Index value : attribute.integers) field.add_int64(8, value);
      field.add_enum(20, static_cast<int>(attribute.kind));
    }
    return node;
  }

  void write_node(std::string node, const std::string& output) {
    protozero::pbf_writer out(node);
    out.add_string(2, output);
    out.add_string(3, output);
    protozero::pbf_writer(body_).add_message(1, node);
  }
  OnnxValue finish_node(std::string node, const std::string& output) {
    write_node(std::move(node), output);
    return add_name(output);
  }

  void declare(std::uint32_t field, const std::string& name, const std::vector<DeclaredAxis>& axes,
               DataType elements) {
    taken_.insert(name);
    protozero::pbf_writer graph(body_);
    protozero::pbf_writer info(graph, field);
    info.add_string(1, name);
    protozero::pbf_writer type(info, 2);
    protozero::pbf_writer tensor(type, 1);
    tensor.add_int32(1, static_cast<int>(elements));
    protozero::pbf_writer shape(tensor, 2);
    for (const DeclaredAxis& axis : axes) {
      std::string dimension;
      if (axis.length > 0) protozero::pbf_writer(dimension).add_int64(1, axis.length);
      if (!axis.name.empty()) protozero::pbf_writer(dimension).add_string(2, axis.name);
      shape.add_message(1, dimension);
    }
  }

  std::string scope_;
  std::string body_;                    // the GraphProto, but for its name and its weights
  std::vector<std::string> names_{""};  // of each `OnnxValue`
  std::map<std::string, OnnxValue> made_;
  std::map<Index, LazyArray> unread_;
  std::map<Index, std::string> unread_nodes_;
  std::map<Index, Transpose> transposes_;
  LazyStateDict weights_;
  std::map<std::pair<std::string, std::vector<Index>>, OnnxValue> weight_values_;
  std::set<std::string> taken_;
};

}  // namespace encoding::detail::onnx
