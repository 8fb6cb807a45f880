#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

#include "encoding/io/safetensors.hpp"
#include "encoding/io/weights.hpp"
#include "encoding/io/weights/torch_writer.hpp"

namespace encoding {
namespace detail {

/// Puts a batch counter of 0 after each running variance that has none.
inline void add_batch_counters(StateDict& state) {
  constexpr std::string_view variance = "running_var";
  for (auto array = state.begin(); array != state.end(); ++array) {
    if (!has_leaf(array->name, variance)) continue;
    std::string name =
        text(array->name.substr(0, array->name.size() - variance.size()), batch_counter);
    if (find_array(state, name) == nullptr)
      array = state.insert(array + 1, {std::move(name), {}, {0}});
  }
}

}  // namespace detail

/// Writes weights that PyTorch loads with `strict=True`, whole or not at all. The extension chooses
/// the format: `.safetensors`, or `.pth` or `.pt` for a plain state dict. `read_weights` gives the
/// metadata back from either, less a run's flags, which hold its owner's paths.
inline void export_weights(const std::filesystem::path& path, StateDict state,
                           Metadata metadata = {}) {
  detail::add_batch_counters(state);
  metadata.erase("encoding.flags");
  if (path.extension() == ".safetensors") {
    metadata.emplace("format", "pt");  // Hugging Face's loaders ask for it.
    write_safetensors(path, state, metadata);
  } else {
    detail::require(path.extension() == ".pth" || path.extension() == ".pt",
                    "cannot tell a format from the name ", path.string(),
                    "; end it in .pth or .safetensors");
    Metadata texts;  // Python refuses a pickle whose text is not UTF-8.
    for (const auto& [key, value] : metadata) texts[detail::as_utf8(key)] = detail::as_utf8(value);
    detail::write_torch_zip(path, state, texts);
  }
}

}  // namespace encoding
