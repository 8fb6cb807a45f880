#pragma once

// ONNX's messages. The numbers of the fields are those of onnx.proto.

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <protozero/pbf_writer.hpp>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "encoding/io/atomic_file.hpp"
#include "encoding/io/weights.hpp"

namespace encoding::detail::onnx {

/// The name of a tensor in the graph. An empty one stands for an absent input.
using Name = std::string;

enum class DataType : std::uint8_t { float32 = 1, uint8 = 2, int32 = 6, int64 = 7, float64 = 11 };

/// An AttributeProto.
class Attribute {
 public:
  static Attribute real(const char* name, float value) {
    return {name, 1, [&](Writer& out) { out.add_float(2, value); }};
  }
  static Attribute integer(const char* name, Index value) {
    return {name, 2, [&](Writer& out) { out.add_int64(3, value); }};
  }
  static Attribute word(const char* name, const char* value) {
    return {name, 3, [&](Writer& out) { out.add_string(4, value); }};
  }
  static Attribute integers(const char* name, const std::vector<Index>& values) {
    return {name, 7, [&](Writer& out) {
              for (const Index value : values) out.add_int64(8, value);
            }};
  }

  [[nodiscard]] const std::string& message() const { return message_; }

 private:
  using Writer = protozero::pbf_writer;

  Attribute(const char* name, int type, const std::function<void(Writer&)>& add_value) {
    Writer out(message_);
    out.add_string(1, name);
    add_value(out);
    out.add_enum(20, type);
  }

  std::string message_;
};

/// A side of an input or an output: a fixed length, a name, or neither.
struct Axis {
  Index length = 0;
  std::string name;
};

/// A model in the making. Equal nodes and constants are added once, and weights are fetched one by
/// one as the file is written.
class Graph {
 public:
  static constexpr Index opset = 17;

  /// Begins the names of the nodes that follow.
  void set_scope(std::string scope) { scope_ = std::move(scope); }

  /// Adds a node, and gives its only output.
  Name operator()(const char* type, const std::vector<Name>& inputs,
                  const std::vector<Attribute>& attributes = {}, Name output = "") {
    std::string node;
    protozero::pbf_writer out(node);
    for (const Name& input : inputs) out.add_string(1, input);
    out.add_string(4, type);
    for (const Attribute& attribute : attributes) out.add_message(5, attribute.message());
    if (output.empty()) {
      const auto [entry, is_new] = made_.emplace(node, text(scope_, '/', type, '_', made_.size()));
      if (!is_new) return entry->second;
      output = entry->second;
    }
    out.add_string(2, output);
    out.add_string(3, output);
    protozero::pbf_writer(body_).add_message(1, node);
    return output;
  }

  Name integers(const std::vector<Index>& values) {
    return constant(DataType::int64, {std::ssize(values)}, std::as_bytes(std::span(values)));
  }
  Name reals(const std::vector<float>& values) { return reals({std::ssize(values)}, values); }
  Name reals(const std::vector<Index>& sides, const std::vector<float>& values) {
    return constant(DataType::float32, sides, std::as_bytes(std::span(values)));
  }
  Name doubles(const std::vector<double>& values) {
    return constant(DataType::float64, {std::ssize(values)}, std::as_bytes(std::span(values)));
  }
  Name integer(Index value) {
    return constant(DataType::int64, {}, std::as_bytes(std::span(&value, 1)));
  }
  Name real(float value) {
    return constant(DataType::float32, {}, std::as_bytes(std::span(&value, 1)));
  }
  Name weights(LazyArray array) {
    const auto [entry, is_new] = weight_names_.emplace(std::pair(array.name, array.shape), "");
    if (!is_new) return entry->second;
    while (!taken_.insert(array.name).second) array.name += '_';
    weights_.push_back(std::move(array));
    return entry->second = weights_.back().name;
  }

  void declare_input(const Name& name, const std::vector<Axis>& axes,
                     DataType type = DataType::float32) {
    declare(11, name, axes, type);
  }
  void declare_output(const Name& name, const std::vector<Axis>& axes,
                      DataType type = DataType::float32) {
    declare(12, name, axes, type);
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
  static std::string opening(const Name& name, DataType type, const std::vector<Index>& sides,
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

  Name constant(DataType type, const std::vector<Index>& sides, std::span<const std::byte> bytes) {
    const std::string data(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    const auto [entry, is_new] = made_.emplace(opening("", type, sides, data.size()) + data,
                                               text("/constant_", made_.size()));
    if (is_new) body_ += opening(entry->second, type, sides, data.size()) + data;
    return entry->second;
  }

  void declare(std::uint32_t field, const Name& name, const std::vector<Axis>& axes,
               DataType elements) {
    taken_.insert(name);
    protozero::pbf_writer graph(body_);
    protozero::pbf_writer info(graph, field);
    info.add_string(1, name);
    protozero::pbf_writer type(info, 2);
    protozero::pbf_writer tensor(type, 1);
    tensor.add_int32(1, static_cast<int>(elements));
    protozero::pbf_writer shape(tensor, 2);
    for (const Axis& axis : axes) {
      std::string dimension;
      if (axis.length > 0) protozero::pbf_writer(dimension).add_int64(1, axis.length);
      if (!axis.name.empty()) protozero::pbf_writer(dimension).add_string(2, axis.name);
      shape.add_message(1, dimension);
    }
  }

  std::string scope_;
  std::string body_;  // the GraphProto, but for its name and its weights
  std::map<std::string, Name> made_;
  LazyStateDict weights_;
  std::map<std::pair<std::string, std::vector<Index>>, Name> weight_names_;
  std::set<Name> taken_;
};

}  // namespace encoding::detail::onnx
