#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "encoding/io/weights.hpp"
#include "encoding/io/weights/pickle.hpp"
#include "encoding/io/weights/stored_type.hpp"
#include "encoding/io/weights/torch_contents.hpp"
#include "encoding/io/weights/weights_file.hpp"

namespace encoding::detail {

/// A block of elements in a PyTorch file. Tensors are views of these, and may share one.
struct TorchStorage {
  std::string_view key;
  std::string_view type_name;
  const StoredType* type = nullptr;  // Null for one that we cannot read, such as complex numbers.
  Index count = 0;
  Index offset = 0;  // Old files could refer to a part of a storage.

  /// From ('storage', type, key, device, count, part), or nothing for any other value.
  static std::optional<TorchStorage> of(const Pickled& value) {
    if (value.kind != Pickled::Kind::persistent || value.argument(0).text != "storage") return {};
    std::string_view name = value.argument(1).text;
    name.remove_prefix(name.rfind('.') + 1);
    return TorchStorage{.key = value.argument(2).text,
                        .type_name = name,
                        .type = find_stored_type(&StoredType::torch_name, name),
                        .count = value.argument(4).integer,
                        .offset = value.argument(5).item(1).integer};
  }
};

/// Turns a file's storages into the tensors that view them. The pickle must outlive it.
class TorchViews {
 public:
  /// Checks every view against its storage, and their total against the limit.
  TorchViews(const WeightsFile& file, const Pickled& root) : file_(file) {
    const TorchContents contents(file, root);
    weights_.metadata = contents.metadata();
    std::uint64_t total = 0;
    for (const auto& [name, arguments] : contents.tensors()) {
      const std::optional<TorchStorage> storage = TorchStorage::of(arguments->item(0));
      if (!storage) file.damaged(printable(name), " has no storage");
      if (storage->type == nullptr) continue;
      const auto [place, fresh] = wanted_.try_emplace(storage->key, Wanted{*storage, {}});
      if (place->second.storage.count != storage->count) {
        file.damaged("storage ", printable(storage->key), " has two sizes");
      }
      place->second.views.push_back(view_of(name, *arguments, *storage));
      total += static_cast<std::uint64_t>(count_of(weights_.state.back().shape));
      if (fresh) total += static_cast<std::uint64_t>(storage->count);
      file.expect_to_unfold(total * sizeof(float));
    }
  }

  /// The storages that have not been filled yet.
  [[nodiscard]] std::vector<TorchStorage> wanted() const {
    std::vector<TorchStorage> storages;
    storages.reserve(wanted_.size());
    for (const auto& [key, each] : wanted_) storages.push_back(each.storage);
    return storages;
  }

  /// If the storage is wanted, takes its elements from `read(bytes)` and fills its views.
  template <class Read>
  void fill(std::string_view key, const Read& read) {
    const auto node = wanted_.extract(key);
    if (!node) return;
    const auto& [storage, views] = node.mapped();
    std::vector<float> elements(static_cast<std::size_t>(storage.count));
    read_as_floats(*storage.type, elements, read);
    for (const View& view : views) {
      NamedArray& array = weights_.state[view.tensor];
      if (&view == &views.back() && is_all_of(storage, view, array.shape)) {
        array.values.swap(elements);
      } else {
        copy_out(elements, view, array);
      }
    }
  }

  Weights take() {
    if (!wanted_.empty())
      file_.damaged("storage ", printable(wanted_.begin()->first), " is missing");
    return std::move(weights_);
  }

 private:
  struct View {
    std::size_t tensor = 0;
    Index offset = 0;
    std::vector<Index> strides{};
  };
  struct Wanted {
    TorchStorage storage;
    std::vector<View> views;
  };

  View view_of(const std::string& name, const Pickled& arguments, const TorchStorage& storage) {
    const auto size_of = [&](const Pickled& value) {
      if (value.kind != Pickled::Kind::integer || value.integer < 0) {
        file_.damaged(printable(name), " has a size or a stride that is no count");
      }
      return value.integer;
    };
    const Pickled& sizes = arguments.item(2);
    const Pickled& strides = arguments.item(3);
    if (sizes.kind != Pickled::Kind::list || sizes.items.size() != strides.items.size() ||
        sizes.items.size() > most_dimensions) {
      file_.damaged(printable(name), " has no proper shape");
    }
    View view{.tensor = weights_.state.size()};
    std::vector<Index> shape;
    bool overflow =
        __builtin_add_overflow(size_of(arguments.item(1)), storage.offset, &view.offset);
    Index last = view.offset;
    for (std::size_t axis = 0; axis < sizes.items.size(); ++axis) {
      shape.push_back(size_of(sizes.item(axis)));
      view.strides.push_back(shape.back() > 1 ? size_of(strides.item(axis)) : 0);
      Index reach = 0;
      overflow |= __builtin_mul_overflow(shape.back() - 1, view.strides.back(), &reach);
      overflow |= __builtin_add_overflow(last, reach, &last);
    }
    const Index count = count_of(shape);
    if (count < 0 || count_of({&storage.count, 1}) < 0 ||
        (count > 0 && (overflow || storage.offset < 0 || last >= storage.count))) {
      file_.damaged(printable(name), " of shape [", printable(joined(shape)),
                    "] reaches outside its storage of ", storage.count, " values");
    }
    weights_.state.push_back({name, std::move(shape), {}});
    return view;
  }

  static bool is_all_of(const TorchStorage& storage, const View& view,
                        const std::vector<Index>& shape) {
    if (count_of(shape) != storage.count) return false;
    if (storage.count == 0) return true;
    Index dense = 1;
    for (std::size_t axis = shape.size(); axis-- > 0; dense *= shape[axis]) {
      if (shape[axis] > 1 && view.strides[axis] != dense) return false;
    }
    return true;
  }

  static void copy_out(const std::vector<float>& elements, const View& view, NamedArray& array) {
    array.values.resize(static_cast<std::size_t>(count_of(array.shape)));
    std::vector<Index> position(array.shape.size());
    Index at = view.offset;
    for (float& value : array.values) {
      value = elements[at];
      for (std::size_t axis = position.size(); axis-- > 0;) {
        if (++position[axis] < array.shape[axis]) {
          at += view.strides[axis];
          break;
        }
        at -= view.strides[axis] * (array.shape[axis] - 1);
        position[axis] = 0;
      }
    }
  }

  const WeightsFile& file_;
  Weights weights_;
  std::map<std::string_view, Wanted> wanted_;
};

}  // namespace encoding::detail
