#pragma once

#include <array>
#include <charconv>
#include <string>
#include <string_view>
#include <vector>

#include "encoding/io/atomic_file.hpp"
#include "encoding/io/outlines/outline.hpp"
#include "encoding/io/weights/metadata.hpp"

// Pieces of the JSON that outlines are written as. A whole document would not fit in memory.
namespace encoding::detail {

/// Writes `before`, and then the shortest digits that give the number back.
template <class Number>
void write_json_number(AtomicFile& file, std::string_view before, Number number) {
  std::array<char, 32> digits{};
  const char* const end = std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr;
  file.write(before);
  file.write(std::string_view(digits.data(), end - digits.data()));
}

inline void require_named_class(const Outline& outline, const std::vector<std::string>& names) {
  require(outline.label >= 0 && outline.label < std::ssize(names), "an outline has the label ",
          outline.label, ", but there are ", names.size(), " class names");
  require(!outline.rings.empty(), "an outline has no ring");
}

}  // namespace encoding::detail
