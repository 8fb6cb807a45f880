#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "encoding/io/weights.hpp"
#include "encoding/io/weights/torch_contents.hpp"
#include "encoding/io/weights/zip_archive.hpp"

namespace encoding::detail {

// Pieces of a protocol 2 pickle, each of which leaves one value on the stack.

inline std::string pickled_integer(Index value) {
  return "\x8A\x08" + std::string(reinterpret_cast<const char*>(&value), sizeof value);
}
inline std::string pickled_text(std::string_view words) {
  const auto length = static_cast<std::uint32_t>(words.size());
  return text('X', std::string_view(reinterpret_cast<const char*>(&length), sizeof length), words);
}
inline std::string pickled_sizes(std::span<const Index> sizes) {
  std::string tuple = "(";
  for (const Index size : sizes) tuple += pickled_integer(size);
  return tuple + 't';
}
inline std::string pickled_storage(std::string_view type, std::string_view key, Index count) {
  return text('(', pickled_text("storage"), "ctorch\n", type, '\n', pickled_text(key),
              pickled_text("cpu"), pickled_integer(count), "tQ");
}
inline constexpr std::string_view pickled_ordered_dict = "ccollections\nOrderedDict\n)R";
inline std::string pickled_tensor(std::string_view storage, Index offset,
                                  std::span<const Index> shape, std::span<const Index> strides) {
  constexpr char no_gradient = '\x89';
  return text("ctorch._utils\n_rebuild_tensor_v2\n(", storage, pickled_integer(offset),
              pickled_sizes(shape), pickled_sizes(strides), no_gradient, pickled_ordered_dict,
              "tR");
}

/// Writes a plain state dict in PyTorch's zip format. The metadata, which must be UTF-8, becomes an
/// attribute of the dict: another key would fail `load_state_dict(strict=True)`.
inline void write_torch_zip(const std::filesystem::path& path, const StateDict& state,
                            const Metadata& metadata = {}) {
  std::string pickle = text("\x80\x02", pickled_ordered_dict, '(');
  ZipContents contents;
  std::deque<std::int64_t> counters;
  for (const NamedArray& array : state) {
    require_filled(array);
    const std::string key = std::to_string(contents.size());
    std::span<const std::byte> bytes = std::as_bytes(std::span(array.values));
    if (is_counter(array)) {
      bytes = std::as_bytes(
          std::span(&counters.emplace_back(static_cast<std::int64_t>(array.values.front())), 1));
    }
    contents.emplace_back("archive/data/" + key, bytes);

    std::vector<Index> strides(array.shape.size());
    for (std::size_t axis = 0; axis < strides.size(); ++axis) {
      strides[axis] = std::max<Index>(1, count_of(std::span(array.shape).subspan(axis + 1)));
    }
    const std::string storage = pickled_storage(is_counter(array) ? "LongStorage" : "FloatStorage",
                                                key, std::ssize(array.values));
    pickle += pickled_text(array.name) + pickled_tensor(storage, 0, array.shape, strides);
  }
  pickle += 'u';
  if (!metadata.empty()) {
    pickle += text('}', pickled_text(torch_metadata_attribute), "}(");
    for (const auto& [key, value] : metadata) pickle += pickled_text(key) + pickled_text(value);
    pickle += "usb";  // SETITEMS, SETITEM, BUILD
  }
  pickle += '.';
  const auto bytes_of = [](std::string_view words) { return std::as_bytes(std::span(words)); };
  contents.insert(contents.begin(), {{"archive/data.pkl", bytes_of(pickle)},
                                     {"archive/byteorder", bytes_of("little")},
                                     {"archive/version", bytes_of("3\n")}});
  write_zip(path, contents);
}

}  // namespace encoding::detail
