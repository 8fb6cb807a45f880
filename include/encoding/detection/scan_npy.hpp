#pragma once

// Scans that `numpy.save` wrote.

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <string_view>
#include <vector>

#include "encoding/core/words.hpp"
#include "encoding/detection/scan_values.hpp"
#include "encoding/io/text_lines.hpp"

namespace encoding::detail {

inline bool is_npy(std::string_view bytes) { return bytes.starts_with("\x93NUMPY"); }

/// What follows a key in the header, which is a Python dictionary.
inline std::string_view npy_entry(std::string_view header, std::string_view key) {
  const std::size_t start = header.find_first_not_of(": ", header.find(':', header.find(key)));
  require(start != std::string_view::npos, "its NumPy header has no ", key, "; save it again");
  return header.substr(start);
}

inline std::vector<Index> npy_shape(std::string_view header) {
  const std::string_view entry = npy_entry(header, "'shape'");
  std::vector<Index> shape;
  for (const std::string_view side : split(entry.substr(0, entry.find(')')), "(, ")) {
    if (side.empty()) continue;
    shape.push_back(parse_number(side).value_or(-1));
    require(shape.back() >= 0, "its NumPy header has a damaged shape; save it again");
  }
  return shape;
}

/// The table in a .npy file. `dimensions` serves only a flat array.
inline ScanValues npy_values(std::string_view bytes, Index dimensions) {
  constexpr const char* cut_off = "it is cut off; copy it again";
  require(bytes.size() >= 12, cut_off);
  const std::size_t header_start = bytes[6] == 1 ? 10 : 12;
  std::size_t length = 0;
  for (std::size_t i = header_start; i-- > 8;) {
    length = 256 * length + static_cast<unsigned char>(bytes[i]);
  }
  require(header_start + length <= bytes.size(), cut_off);
  const std::string_view header = bytes.substr(header_start, length);

  const std::string_view type = npy_entry(header, "'descr'");
  constexpr std::array floats{"'<f2'", "'<f4'", "'<f8'", "'>f2'", "'>f4'", "'>f8'"};
  require(std::ranges::count(floats, type.substr(0, 5)) > 0, "its values have the type ",
          printable(type.substr(0, type.find(", 'fortran"))),
          "; save an N x 4 array of float32 x, y, z and reflectance");
  const std::vector<Index> shape = npy_shape(header);
  if (shape.size() > 1) dimensions = shape.back();
  const bool by_column = shape.size() > 1 && npy_entry(header, "'fortran_order'").starts_with('T');
  require(!shape.empty() && dimensions >= min_point_dimensions &&
              dimensions <= max_point_dimensions &&
              (shape.size() > 1 || shape[0] % dimensions == 0),
          "its shape is (", listed(shape), "); save an N x 4 array of x, y, z and reflectance");

  const ScanValues values{bytes.substr(header_start + length), dimensions, type[3] - '0', by_column,
                          type[1] == '>'};
  double promised = 1;
  for (const Index side : shape) promised *= static_cast<double>(side);
  require(promised == static_cast<double>(values.count()), "its shape is (", listed(shape),
          "), but it holds ", values.count(), " values; copy it again if it is cut off");
  return values;
}

}  // namespace encoding::detail
