#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "encoding/io/weights/pickle_reader.hpp"
#include "encoding/io/weights/torch_views.hpp"
#include "encoding/io/weights/weights_file.hpp"
#include "encoding/io/weights/zip_archive.hpp"

namespace encoding::detail {

/// The folder of the archive in which torch.save put its entries.
inline std::string torch_folder(const ZipArchive& archive) {
  constexpr std::string_view pickle = "data.pkl";
  for (const auto& [name, entry] : archive.entries) {
    if (name.substr(name.rfind('/') + 1) == pickle) {
      return name.substr(0, name.size() - pickle.size());
    }
  }
  refuse(archive.file.path().string(), " is a zip archive that torch.save did not write",
         archive.entries.empty() ? ""
                                 : " (it holds " + printable(archive.entries.begin()->first) + ")",
         "; unpack it, and give the weights file in it");
}

/// The format since PyTorch 1.6: an archive of the pickle and one entry for each storage.
inline Weights read_torch_zip(const WeightsFile& file) {
  const ZipArchive archive(file);
  const std::string folder = torch_folder(archive);
  require(!archive.entries.contains(folder + "constants.pkl"), file.path().string(),
          " is a TorchScript program; save its state_dict() with torch.save");
  if (archive.entries.contains(folder + "byteorder")) {
    ZipEntry order(archive, folder + "byteorder");
    require(order.read_text(order.left()) != "big", file.path().string(),
            " was saved on a big-endian machine; load and save it again on a little-endian one");
  }

  ZipEntry source(archive, folder + "data.pkl");
  const Pickle pickle = read_pickle(source);
  source.verify();
  TorchViews views(file, *pickle.root);
  for (const TorchStorage& storage : views.wanted()) {
    ZipEntry entry(archive, text(folder, "data/", storage.key));
    if (entry.left() != static_cast<std::uint64_t>(storage.count) * storage.type->size) {
      entry.damaged(entry.left(), " bytes stand for ", storage.count, " values");
    }
    views.fill(storage.key, [&](std::span<std::byte> bytes) { entry.read(bytes); });
    entry.verify();
  }
  return views.take();
}

/// The older format: five pickles in a row, then each storage behind its count of elements.
inline Weights read_torch_legacy(WeightsFile& file) {
  read_pickle(file);  // The magic number.
  if (const Index version = read_pickle(file).root->integer; version != 1001) {
    file.damaged("its format version is ", version, ", not 1001");
  }
  read_pickle(file);  // Facts about the machine, on which the format does not depend.
  const Pickle pickle = read_pickle(file);
  const Pickle order = read_pickle(file);

  TorchViews views(file, *pickle.root);
  std::map<std::string_view, TorchStorage> storages;
  for (const TorchStorage& storage : views.wanted()) storages.emplace(storage.key, storage);
  for (const Pickled& value : pickle.values) {
    if (const auto storage = TorchStorage::of(value)) storages.emplace(storage->key, *storage);
  }
  for (const Pickled* key : order.root->items) {
    const auto found = storages.find(key->text);
    if (found == storages.end()) file.damaged("storage ", printable(key->text), " has no type");
    const TorchStorage& storage = found->second;
    require(storage.type != nullptr, file.path().string(), " holds a ",
            printable(storage.type_name),
            ", which cannot be read or skipped; save it again with PyTorch 1.6 or later");
    const std::uint64_t count = file.read_uint64();
    if (count != static_cast<std::uint64_t>(storage.count)) {
      file.damaged("storage ", printable(storage.key), " has ", count, " values, not ",
                   storage.count);
    }
    file.expect(count);  // First, so that the product cannot overflow.
    file.expect(count * storage.type->size);
    const std::uint64_t end = file.position() + count * storage.type->size;
    views.fill(storage.key, [&](std::span<std::byte> bytes) { file.read(bytes); });
    file.seek(end);
  }
  return views.take();
}

}  // namespace encoding::detail
