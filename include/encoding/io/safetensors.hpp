#pragma once

#include <zlib.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "encoding/io/atomic_file.hpp"
#include "encoding/io/weights.hpp"
#include "encoding/io/weights/safetensors_header.hpp"
#include "encoding/io/weights/stored_type.hpp"
#include "encoding/io/weights/weights_file.hpp"

namespace encoding {

struct SafetensorsOptions {
  /// Keeps a checksum in the metadata, which reading verifies.
  bool checksum = true;
};

namespace detail {

inline constexpr const char* checksum_key = "encoding.crc32";

inline const NamedArray& fetched(const NamedArray& array) { return array; }
void fetched(NamedArray&&) = delete;
inline NamedArray fetched(const LazyArray& array) {
  return {array.name, array.shape, array.values()};
}

inline bool is_counter(const LazyArray& array) {
  return has_leaf(array.name, batch_counter) && is_counter(fetched(array));
}

template <class Array>
std::vector<const Array*> addresses_of(const std::vector<Array>& state) {
  std::vector<const Array*> arrays;
  arrays.reserve(state.size());
  for (const Array& array : state) arrays.push_back(&array);
  return arrays;
}

/// A checksum of the content and not of its layout, so that it holds when another tool reorders the
/// file.
template <class Array>
std::string checksum_of(const std::vector<Array>& state, const Metadata& metadata) {
  uLong crc = 0;
  const auto add = [&](const void* data, std::size_t bytes) {
    if (bytes > 0) crc = ::crc32_z(crc, static_cast<const Bytef*>(data), bytes);
  };
  const auto add_text = [&](const std::string& words) { add(words.c_str(), words.size() + 1); };
  for (const auto& [key, value] : metadata) {
    add_text(key);
    add_text(value);
  }
  std::vector<const Array*> arrays = addresses_of(state);
  std::ranges::sort(arrays, {}, &Array::name);
  for (const Array* entry : arrays) {
    const NamedArray& array = fetched(*entry);
    add_text(array.name);
    add_text(joined(array.shape));
    add(array.values.data(), array.values.size() * sizeof(float));
  }
  std::array<char, 17> digits{};
  std::snprintf(digits.data(), digits.size(), "%08lx", crc);
  return digits.data();
}

/// The text with U+FFFD in place of bytes that are not UTF-8, which JSON cannot hold.
inline std::string as_utf8(const std::string& bytes) {
  using Json = nlohmann::json;
  return Json::parse(Json(bytes).dump(-1, ' ', false, Json::error_handler_t::replace));
}

inline Weights parse_safetensors(WeightsFile& file) {
  SafetensorsHeader header = SafetensorsHeader::read(file);
  Weights weights{.metadata = std::move(header.metadata)};
  weights.state.reserve(header.entries.size());
  for (SafetensorsHeader::Entry& entry : header.entries) {
    std::vector<float> values(static_cast<std::size_t>(count_of(entry.shape)));
    read_as_floats(*entry.type, values, [&](std::span<std::byte> bytes) { file.read(bytes); });
    weights.state.push_back({std::move(entry.name), std::move(entry.shape), std::move(values)});
  }
  const auto checksum = weights.metadata.extract(checksum_key);
  if (checksum && checksum.mapped() != checksum_of(weights.state, weights.metadata)) {
    file.damaged("its content does not match its checksum (if you edited it, remove ", checksum_key,
                 " from its metadata)");
  }
  return weights;
}

}  // namespace detail

/// Reads a safetensors file as it is, in file order, turning every element type into fp32.
/// A checksum is verified and left out of the metadata.
inline Weights read_safetensors(const std::filesystem::path& path) {
  detail::WeightsFile file(path);
  detail::require(file.format() == detail::WeightsFormat::safetensors, path.string(),
                  " is a PyTorch file or a zip archive, but a safetensors file is needed here");
  return detail::parse_safetensors(file);
}

/// Writes a safetensors file, whole or not at all. Tensors are fp32, except that PyTorch's batch
/// counters (`num_batches_tracked`) are int64 and come first. It takes a StateDict or a lazy one.
template <class Array = NamedArray>
  requires std::same_as<Array, NamedArray> || std::same_as<Array, LazyArray>
void write_safetensors(const std::filesystem::path& path, const std::vector<Array>& state,
                       const Metadata& metadata = {}, SafetensorsOptions options = {}) {
  Metadata texts;
  for (const auto& [key, value] : metadata) texts[detail::as_utf8(key)] = detail::as_utf8(value);
  texts.erase(detail::checksum_key);
  if (options.checksum) texts.emplace(detail::checksum_key, detail::checksum_of(state, texts));
  nlohmann::json header = {{detail::safetensors_metadata_key, texts}};

  std::vector<const Array*> arrays = detail::addresses_of(state);
  std::ranges::sort(
      arrays, {}, [](const Array* array) { return std::pair(!detail::is_counter(*array), array); });
  std::size_t end = 0;
  for (const Array* array : arrays) {
    detail::require(array->name == detail::as_utf8(array->name) && !header.contains(array->name),
                    "cannot save ", array->name, ": a tensor needs a name of its own, in UTF-8");
    const bool counter = detail::is_counter(*array);
    const auto count = static_cast<std::size_t>(detail::count_of(array->shape));
    const std::size_t begin = std::exchange(end, end + count * (counter ? 8 : 4));
    header[array->name] = {{"dtype", counter ? "I64" : "F32"},
                           {"shape", array->shape},
                           {"data_offsets", {begin, end}}};
  }

  std::string json = header.dump();
  json.resize((json.size() + 7) / 8 * 8, ' ');  // Readers that map the file want aligned tensors.
  const std::uint64_t length = json.size();
  detail::require(length <= detail::SafetensorsHeader::longest, "cannot save ", path.string(),
                  ": its header would have ", length, " bytes; the limit is ",
                  detail::SafetensorsHeader::longest);
  AtomicFile file(path);
  file.write(std::as_bytes(std::span(&length, 1)));
  file.write(json);
  for (const Array* entry : arrays) {
    const NamedArray& array = detail::fetched(*entry);
    detail::require_filled(array);
    if (detail::is_counter(array)) {
      const auto count = static_cast<std::int64_t>(array.values.front());
      file.write(std::as_bytes(std::span(&count, 1)));
    } else {
      file.write(std::as_bytes(std::span(array.values)));
    }
  }
  file.commit();
}

}  // namespace encoding
