#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "encoding/core/portable.hpp"

namespace encoding::detail {

/// A value in a pickle. Where Python would import or call something, this only records that it
/// would have. Values may share others, and may contain themselves.
struct Pickled {
  enum class Kind : std::uint8_t {
    none,
    boolean,     // integer
    integer,     // integer
    real,        // real
    text,        // text
    list,        // items; also a tuple
    dict,        // entries
    global,      // text, as "module.name"
    object,      // what calling `maker` with `arguments` would give, then items, entries and state
    persistent,  // arguments: a reference to data outside the pickle
    opaque,      // bytes, or a number too large
  };
  using Entry = std::pair<const Pickled*, const Pickled*>;

  Kind kind = Kind::none;
  int nesting = 0;
  Index integer = 0;
  double real = 0;
  std::string text;
  std::vector<const Pickled*> items;
  std::vector<Entry> entries;
  const Pickled* maker = nullptr;
  const Pickled* arguments = nullptr;
  const Pickled* state = nullptr;

  // Each of these gives None for what is absent, so that a path through values needs one check.

  [[nodiscard]] const Pickled& item(std::size_t index) const {
    return or_none(index < items.size() ? items[index] : nullptr);
  }
  [[nodiscard]] const Pickled& argument(std::size_t index) const {
    return or_none(arguments).item(index);
  }
  [[nodiscard]] const Pickled& at(std::string_view key) const {
    const auto found =
        std::ranges::find_if(entries, [&](const Entry& entry) { return entry.first->text == key; });
    return or_none(found == entries.end() ? nullptr : found->second);
  }
  [[nodiscard]] const Pickled& attribute(std::string_view name) const {
    return or_none(state).at(name);
  }
  [[nodiscard]] std::string_view maker_name() const { return or_none(maker).text; }

 private:
  static const Pickled& or_none(const Pickled* value) {
    static const Pickled none;
    return value == nullptr ? none : *value;
  }
};

/// All the values of one pickle.
struct Pickle {
  Pickle() = default;
  // NOLINTNEXTLINE(performance-noexcept-move-constructor): moving a deque allocates
  Pickle(Pickle&&) = default;  // A copy's values would point into the original.

  std::deque<Pickled> values;
  const Pickled* root = nullptr;
};

}  // namespace encoding::detail
