#pragma once

#include <algorithm>
#include <array>
#include <filesystem>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "encoding/io/safetensors.hpp"
#include "encoding/io/weights.hpp"
#include "encoding/io/weights/shards.hpp"
#include "encoding/io/weights/torch_reader.hpp"
#include "encoding/io/weights/weights_file.hpp"

namespace encoding {
namespace detail {

inline Weights read_as_stored(WeightsFile& file) {
  if (file.format() == WeightsFormat::torch_zip) return read_torch_zip(file);
  if (file.format() == WeightsFormat::torch_legacy) return read_torch_legacy(file);
  return parse_safetensors(file);
}

inline Weights read_as_stored(const std::filesystem::path& path) {
  WeightsFile file(path);
  return read_as_stored(file);
}

/// The tensors that an index lists, from the shards beside it.
inline Weights read_shards(const std::filesystem::path& index) {
  Weights all;
  for (auto& [name, wanted] : read_shard_index(index)) {
    const std::filesystem::path path = index.parent_path() / name;
    require(exists(path), index.string(), " lists the shard ", name,
            ", which is not beside it; fetch that too");
    Weights shard = read_as_stored(path);
    for (NamedArray& array : shard.state) {
      if (wanted.erase(array.name) > 0) all.state.push_back(std::move(array));
    }
    if (!wanted.empty()) {
      refuse(path.string(), " lacks ", printable(*wanted.begin()),
             ", which its index lists; fetch the index and all shards again");
    }
    all.metadata.merge(shard.metadata);
  }
  return all;
}

/// Whether a tensor only counts: a norm's batches, AveragedModel's updates, or what thop measures.
inline bool is_bookkeeping(const NamedArray& array) {
  constexpr std::array<std::string_view, 4> counters{batch_counter, "n_averaged", "total_ops",
                                                     "total_params"};
  return std::ranges::any_of(counters,
                             [&](std::string_view leaf) { return has_leaf(array.name, leaf); });
}

}  // namespace detail

/// Reads a network's weights, in fp32, from a safetensors or PyTorch file of any name, or from the
/// shards that a NAME.index.json lists. Nothing in the file is executed. A `state_dict` wrapper,
/// the names that PyTorch's own wrappers add, such as `module.`, and batch counters are removed.
///
/// Of a checkpoint that also holds an exponential moving average (EMA) of the weights, it gives the
/// set that the checkpoint's own library loads for inference.
///
/// Plain values beside a PyTorch file's weights become metadata under their dotted path, such as
/// "epoch" or "meta.CLASSES": text as it is, numbers and lists as JSON.
inline Weights read_weights(const std::filesystem::path& path) {
  Weights weights =
      detail::is_shard_index(path) ? detail::read_shards(path) : detail::read_as_stored(path);
  std::erase_if(weights.state, detail::is_bookkeeping);
  std::set<std::string_view> names;
  for (NamedArray& array : weights.state) {
    array.name = detail::unwrapped(array.name);
    if (!names.insert(array.name).second) {
      detail::refuse(path.string(), " has two tensors for ", detail::printable(array.name),
                     "; save one network's weights by themselves");
    }
  }
  return weights;
}

}  // namespace encoding
