#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "encoding/io/safetensors.hpp"
#include "encoding/io/weights.hpp"
#include "encoding/io/weights/torch_reader.hpp"
#include "encoding/io/weights/weights_file.hpp"

namespace encoding {
namespace detail {

inline Weights read_as_stored(WeightsFile& file) {
  if (file.format() == WeightsFormat::torch_zip) return read_torch_zip(file);
  if (file.format() == WeightsFormat::torch_legacy) return read_torch_legacy(file);
  return parse_safetensors(file);
}

}  // namespace detail

/// Reads a network's weights, in fp32, from a safetensors or PyTorch file of any name. Nothing in
/// the file is executed. A `state_dict` wrapper, `module.` prefixes and batch counters are removed.
///
/// Of a checkpoint that also holds an exponential moving average (EMA) of the weights, it gives the
/// set that the checkpoint's own library loads for inference.
///
/// Plain values beside a PyTorch file's weights become metadata under their dotted path, such as
/// "epoch" or "meta.CLASSES": text as it is, numbers and lists as JSON.
inline Weights read_weights(const std::filesystem::path& path) {
  detail::WeightsFile file(path);
  Weights weights = detail::read_as_stored(file);
  std::erase_if(weights.state, [](const NamedArray& array) {
    // PyTorch's AveragedModel counts its updates in `n_averaged`.
    return detail::has_leaf(array.name, detail::batch_counter) || array.name == "n_averaged";
  });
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
